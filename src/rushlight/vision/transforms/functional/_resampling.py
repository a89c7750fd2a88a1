"""Resizing and blurring: along each axis in turn, a pixel becomes a weighted sum of a few."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.nn.functional import _taps
from rushlight.tensor import Tensor
from rushlight.vision import _pixels
from rushlight.vision._pixels import Pixels
from rushlight.vision.transforms.functional._conversion import pil_to_tensor, to_pil_image
from rushlight.vision.transforms.functional._framing import crop, extended, picked
from rushlight.vision.transforms.functional._images import (
    FILTERS,
    AnyImage,
    Interpolation,
    InterpolationMode,
    Size,
    dimensions,
    extent,
    interpolation_mode,
    pair,
)


class _Taps(NamedTuple):
    """Both have a row for each term of the sum, and a column for each new position."""

    positions: Array
    weights: Array


def _filtered(pixels: Pixels, down: _Taps, across: _Taps) -> Pixels:
    floats = _pixels.as_floats(pixels)
    rows = _pixels.taken(floats, down.positions, -2)
    floats = (rows * _pixels.beside(floats, down.weights[..., np.newaxis])).sum(-3)
    columns = _pixels.taken(floats, across.positions, -1)
    floats = (columns * _pixels.beside(floats, across.weights)).sum(-2)
    return _pixels.rounded(floats, _pixels.dtype_of(pixels))


def resize(
    img: AnyImage,
    size: Size | None,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> AnyImage:
    """Scale to (height, width), or so that the shorter side has one given length.

    The longer side is then kept within `max_size`. PIL images are always antialiased.
    """
    _, rows, columns = dimensions("resize", img)
    mode = interpolation_mode("resize", interpolation)
    if not rows or not columns:
        raise ValueError(f"resize: the image has {rows}×{columns} pixels")
    height, width = _new_size(rows, columns, size, max_size)
    if (height, width) == (rows, columns):
        return img
    if not isinstance(img, Tensor):
        return img.resize((width, height), FILTERS[mode])
    if mode in (InterpolationMode.NEAREST, InterpolationMode.NEAREST_EXACT):
        axes = _taps.Stretch(rows, height), _taps.Stretch(columns, width)
        nearest = (_taps.nearest(each, mode is InterpolationMode.NEAREST_EXACT) for each in axes)
        return _pixels.computed(picked, img, *nearest)
    if mode not in (InterpolationMode.BILINEAR, InterpolationMode.BICUBIC):
        raise NotImplementedError(f"resize: interpolation={mode.value} needs a PIL image")
    options = mode is InterpolationMode.BICUBIC, bool(antialias)
    taps = _scaling(rows, height, *options), _scaling(columns, width, *options)
    return _pixels.computed(_filtered, img, *taps)


def _new_size(rows: int, columns: int, size: Size | None, most: int | None) -> tuple[int, int]:
    short, long = sorted((rows, columns))
    if size is None:
        if most is None:
            raise ValueError("resize: needs a size or a max_size")
        short, long = int(most * short / long), most
    elif np.size(size) > 1:
        if most is not None:
            raise ValueError(f"resize: max_size needs a size of one number, not {size}")
        return extent("resize", size)
    else:
        wanted, _ = extent("resize", size)
        if most is not None and most <= wanted:
            raise ValueError(f"resize: max_size {most} must be greater than size {wanted}")
        short, long = wanted, int(wanted * long / short)
        if most is not None and long > most:
            short, long = int(most * short / long), most
    return extent("resize", (short, long) if rows < columns else (long, short))


@functools.lru_cache(maxsize=256)
def _scaling(old: int, new: int, is_cubic: bool, antialias: bool) -> _Taps:
    """Antialiasing widens the filter when shrinking, and leaves out what lies past the edge."""
    if old == new:
        return _Taps(np.arange(old)[np.newaxis], np.ones((1, old)))
    stretch = max(old / new, 1) if antialias else 1
    reach, centres = stretch * (2 if is_cubic else 1), (np.arange(new) + 0.5) * (old / new) - 0.5
    first = np.floor(centres - reach).astype(np.int64) + 1
    positions = first + np.arange(math.ceil(2 * reach))[:, np.newaxis]
    x = np.abs(positions - centres) / stretch
    weights = _cubic(x, -0.5 if antialias else -0.75) if is_cubic else np.maximum(1 - x, 0)
    if antialias:
        weights *= (positions >= 0) & (positions < old)
    # A term without weight must not bring in a NaN from outside the window.
    positions = np.where(weights == 0, np.rint(centres).astype(np.int64), positions)
    return _Taps(positions.clip(0, old - 1), weights / weights.sum(0))


def _cubic(x: Array, slope: float) -> Array:
    """Keys's kernel, with the given slope at 1."""
    near, far = (x - 1) * ((slope + 2) * x * x - x - 1), slope * (x - 1) * (x - 2) ** 2
    weights: Array = np.where(x < 1, near, far * (x < 2))
    return weights


def resized_crop(
    img: AnyImage,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> AnyImage:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def window(name: str, kernel_size: Size) -> tuple[int, int]:
    sizes = pair(name, "kernel_size", kernel_size)
    if any(size < 1 or size % 2 != 1 for size in sizes):
        raise ValueError(f"{name}: kernel_size must be odd and positive, not {kernel_size}")
    return sizes


def gaussian_blur(
    img: AnyImage, kernel_size: Size, sigma: float | Sequence[float] | None = None
) -> AnyImage:
    """Blur, reflecting at the edges. Pairs are (across, down). The default `sigma` fits."""
    _, rows, columns = dimensions("gaussian_blur", img)
    if not isinstance(img, Tensor):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    wide, tall = window("gaussian_blur", kernel_size)
    if sigma is None:
        sigma = (0.15 * wide + 0.35, 0.15 * tall + 0.35)
    across, down = pair("gaussian_blur", "sigma", sigma)
    if not (across > 0 and down > 0):
        raise ValueError(f"gaussian_blur: sigma must be positive, not {sigma}")
    if tall // 2 >= rows or wide // 2 >= columns:
        raise RuntimeError(
            f"gaussian_blur: {rows}×{columns} pixels are too few for kernel_size {kernel_size}"
        )
    return _pixels.computed(_filtered, img, _bell(rows, tall, down), _bell(columns, wide, across))


def _bell(length: int, size: int, sigma: float) -> _Taps:
    terms = np.arange(size)[:, np.newaxis]
    weights = np.exp(-0.5 * ((terms - size // 2) / sigma) ** 2)
    mirrored = extended(length, size // 2, size // 2, "reflect")
    return _Taps(mirrored[terms + np.arange(length)], weights / weights.sum())
