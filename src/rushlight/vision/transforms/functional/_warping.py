"""Rotations and other affine maps.

A map is a 2×3 matrix that takes a point (x, y, 1) of the result to the place that it shows. The
corner of an image is (0, 0), so its first pixel is centred on (0.5, 0.5).
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL.Image import Transform

from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor
from rushlight.vision import _pixels
from rushlight.vision._pixels import Pixels
from rushlight.vision.transforms.functional._images import (
    FILTERS,
    AnyImage,
    Fill,
    Interpolation,
    InterpolationMode,
    dimensions,
    interpolation_mode,
    pil_colour,
)

Point = Sequence[float]


def rotate(
    img: AnyImage,
    angle: float,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Point | None = None,
    fill: Fill = None,
) -> AnyImage:
    """Turn anticlockwise by so many degrees about (x, y), by default the middle.

    `expand` makes the result large enough to hold an image that is turned about its middle.
    """
    _, height, width = dimensions("rotate", img)
    mode = interpolation_mode("rotate", interpolation)
    x, y = _point("rotate", "center", (width / 2, height / 2) if center is None else center)
    if not isinstance(img, Tensor):
        colour, about = pil_colour("rotate", fill, img), None if center is None else (x, y)
        return img.rotate(angle, FILTERS[mode], expand, about, fillcolor=colour)
    matrix = _inverse(-angle, (0, 0), 1, (0, 0), (x, y))
    size = np.array([width, height])
    if expand:
        corners = np.round(matrix @ [[0, 0, width, width], [0, height, 0, height], [1] * 4], 4)
        size = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int)
        matrix[:, 2] -= matrix[:, :2] @ (size - [width, height]) / 2
    return _warp("rotate", img, matrix, (int(size[1]), int(size[0])), mode, fill)


def affine(
    img: AnyImage,
    angle: float,
    translate: Point,
    scale: float,
    shear: float | Point,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    fill: Fill = None,
    center: Point | None = None,
) -> AnyImage:
    """Shear, scale and turn clockwise about `center`, then move. Pairs are (x, y)."""
    _, height, width = dimensions("affine", img)
    mode = interpolation_mode("affine", interpolation)
    if not scale > 0:
        raise ValueError(f"affine: scale must be positive, not {scale}")
    slant: Point = shear if isinstance(shear, Sequence) else (shear, 0)
    matrix = _inverse(
        angle,
        _point("affine", "translate", translate),
        scale,
        _point("affine", "shear", [*slant] * 2 if len(slant) == 1 else slant),
        _point("affine", "center", (width / 2, height / 2) if center is None else center),
    )
    if isinstance(img, Tensor):
        return _warp("affine", img, matrix, (height, width), mode, fill)
    colour, terms = pil_colour("affine", fill, img), matrix.ravel().tolist()
    return img.transform(img.size, Transform.AFFINE, terms, FILTERS[mode], fillcolor=colour)


def _point(name: str, what: str, given: Point) -> tuple[float, float]:
    if not isinstance(given, Sequence):
        raise TypeError(f"{name}: {what} must be a pair (x, y), not {given!r}")
    if len(given) != 2:
        raise ValueError(f"{name}: {what} must be a pair (x, y), not {given!r}")
    return float(given[0]), float(given[1])


def _inverse(angle: float, shift: Point, scale: float, shear: Point, centre: Point) -> Array:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    across, down = (math.tan(math.radians(each)) for each in shear)
    unsheared = np.array([[1 + across * down, across], [down, 1]])
    matrix = np.empty((2, 3))
    matrix[:, :2] = linear = unsheared @ [[cos, sin], [-sin, cos]] / scale
    matrix[:, 2] = centre - linear @ np.add(centre, shift)
    return matrix


def _warp(
    name: str,
    img: Tensor,
    matrix: Array,
    size: tuple[int, int],
    mode: InterpolationMode,
    fill: Fill,
) -> Tensor:
    if mode not in (InterpolationMode.NEAREST, InterpolationMode.BILINEAR):
        raise ValueError(
            f"{name}: a tensor needs nearest or bilinear interpolation, not {mode.value}"
        )
    colour = None if fill is None else _pixels.per_channel(name, "fill", fill, img)
    down, across = np.arange(size[0])[:, np.newaxis] + 0.5, np.arange(size[1]) + 0.5
    x, y = (a * across + (b * down + (c - 0.5)) for a, b, c in matrix)
    sample = _nearest if mode is InterpolationMode.NEAREST else _bilinear
    return _pixels.computed(sample, img, x, y, colour)


def _at(pixels: Pixels, x: Array, y: Array, fill: Array) -> tuple[Pixels, Array]:
    """The pixels at whole coordinates, and which of those are inside the image."""
    *outer, height, width = pixels.shape
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    flat = np.where(inside, y * width + x, 0).astype(np.int64)
    found = _pixels.taken(pixels.reshape(*outer, height * width), flat, -1)
    operands = _pixels.beside(pixels, inside), found, _pixels.beside(pixels, fill)
    return _pixels.library(pixels).where(*operands), inside


def _nearest(pixels: Pixels, x: Array, y: Array, fill: Array | None) -> Pixels:
    # Ties go up, whatever the error in cos(90°), so that a quarter turn repeats no row.
    x, y = (np.floor(each + 0.5 + 1e-9) for each in (x, y))
    return _at(pixels, x, y, np.zeros(()) if fill is None else fill)[0]


def _bilinear(pixels: Pixels, x: Array, y: Array, fill: Array | None) -> Pixels:
    floats, left, top = _pixels.as_floats(pixels), np.floor(x), np.floor(y)
    total, covered = 0, np.zeros(x.shape)
    for column, row in ((left, top), (left + 1, top), (left, top + 1), (left + 1, top + 1)):
        found, inside = _at(floats, column, row, np.zeros(()))
        weight = (1 - abs(x - column)) * (1 - abs(y - row))
        total += found * _pixels.beside(floats, weight)
        covered += weight * inside
    if fill is not None:  # torchvision fades the rim a second time as it blends in the fill
        total = total * _pixels.beside(floats, covered) + _pixels.beside(
            floats, (1 - covered) * fill
        )
    return _pixels.rounded(total, _pixels.dtype_of(pixels))
