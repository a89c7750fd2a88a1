"""Transforms that move whole pixels: cropping, padding, flipping and erasing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image as Pillow

from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch
from rushlight.vision import _pixels
from rushlight.vision._pixels import Pixels
from rushlight.vision.transforms.functional._images import (
    AnyImage,
    Fill,
    Size,
    dimensions,
    extent,
    pil_colour,
)

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def crop(img: AnyImage, top: int, left: int, height: int, width: int) -> AnyImage:
    """A rectangle, with zeros where it leaves the image. One inside a tensor is a view."""
    _, rows, columns = dimensions("crop", img)
    if height < 0 or width < 0:
        raise ValueError(f"crop: cannot take {height}×{width} pixels")
    if not isinstance(img, Tensor):
        return img.crop((left, top, left + width, top + height))
    if 0 <= top <= rows - height and 0 <= left <= columns - width:
        return img[..., top : top + height, left : left + width]
    return _pixels.computed(_framed, img, top, left, height, width, None)


def _framed(
    pixels: Pixels, top: int, left: int, height: int, width: int, fill: Array | None
) -> Pixels:
    result = _pixels.blank(pixels, (*pixels.shape[:-2], height, width))
    if fill is not None:
        result[...] = _pixels.beside(pixels, fill)
    seen = pixels[..., max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    down, across = max(-top, 0), max(-left, 0)
    result[..., down : down + seen.shape[-2], across : across + seen.shape[-1]] = seen
    return result


def center_crop(img: AnyImage, output_size: Size) -> AnyImage:
    """The middle of the image, with zeros around it if it is too small."""
    _, rows, columns = dimensions("center_crop", img)
    height, width = extent("center_crop", output_size)
    return crop(img, _centred(rows - height), _centred(columns - width), height, width)


def _centred(spare: int) -> int:
    return round(spare / 2) if spare >= 0 else -(-spare // 2)


def margins(name: str, padding: Size, mode: str) -> tuple[int, int, int, int]:
    """Left, top, right and bottom."""
    if mode not in _PADDING_MODES:
        raise ValueError(
            f"{name}: padding_mode is one of {', '.join(_PADDING_MODES)}, not {mode!r}"
        )
    given = list(padding) if isinstance(padding, Sequence) else [padding]
    if len(given) not in (1, 2, 4):
        raise ValueError(f"{name}: padding must be 1, 2 or 4 integers, not {padding!r}")
    if not all(isinstance(each, int | np.integer) for each in given):
        raise TypeError(f"{name}: padding must be integers, not {padding!r}")
    left, top, right, bottom = given * (4 // len(given))
    return left, top, right, bottom


def pad(img: AnyImage, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> AnyImage:
    """Add a border: one width, (sides, top and bottom), or (left, top, right, bottom).

    A negative width crops. `padding_mode` is "constant", "edge", "reflect" or "symmetric".
    """
    _, rows, columns = dimensions("pad", img)
    left, top, right, bottom = margins("pad", padding, padding_mode)
    height, width = top + rows + bottom, left + columns + right
    if height < 0 or width < 0:
        raise ValueError(f"pad: {padding} takes more than there is of {rows}×{columns} pixels")
    if padding_mode == "constant":
        if isinstance(img, Tensor):
            colour = _pixels.per_channel("pad", "fill", fill, img) if fill else None
            return _pixels.computed(_framed, img, -top, -left, height, width, colour)
        result = img.crop((-left, -top, width - left, height - top))  # which keeps the palette
        if fill:
            result.paste(pil_colour("pad", fill, img), (0, 0, width, height))
            result.paste(img, (left, top))
        return result
    down = extended(rows, top, bottom, padding_mode)
    across = extended(columns, left, right, padding_mode)
    if isinstance(img, Tensor):
        return _pixels.computed(picked, img, down, across)
    array, result = np.asarray(img).take(down, 0).take(across, 1), img.crop((0, 0, width, height))
    result.frombytes(Pillow.fromarray(array).tobytes())
    return result


def extended(length: int, before: int, after: int, mode: Any) -> Array:
    """For each position on a padded axis, the one that it copies."""
    kept = np.arange(max(-before, 0), length + min(after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)


def picked(pixels: Pixels, rows: Array, columns: Array) -> Pixels:
    return _pixels.taken(_pixels.taken(pixels, rows, -2), columns, -1)


def hflip(img: AnyImage) -> AnyImage:
    """Swap left and right."""
    dimensions("hflip", img)
    if isinstance(img, Tensor):
        return _pixels.pointwise(_flipped, img, -1)
    return img.transpose(Pillow.Transpose.FLIP_LEFT_RIGHT)


def vflip(img: AnyImage) -> AnyImage:
    """Swap top and bottom."""
    dimensions("vflip", img)
    if isinstance(img, Tensor):
        return _pixels.pointwise(_flipped, img, -2)
    return img.transpose(Pillow.Transpose.FLIP_TOP_BOTTOM)


def _flipped(pixels: Pixels, axis: int) -> Pixels:
    return _pixels.library(pixels).flip(pixels, (axis,))


def erase(
    img: Tensor, i: int, j: int, h: int, w: int, v: Tensor | float, inplace: bool = False
) -> Tensor:
    """Put `v` in the rectangle of `h` rows from `i` and `w` columns from `j`."""
    if not isinstance(img, Tensor):
        raise TypeError(f"erase: needs a tensor, not {type(img).__name__}")
    region = (..., slice(i, i + h), slice(j, j + w))
    if isinstance(v, Tensor) and not (_pixels.is_at_hand(v) and _pixels.is_at_hand(img)):
        result: Tensor = _overwritten(img, region, v.to(img.device))
    else:
        value = dispatch.peek(v) if isinstance(v, Tensor) else v
        result = _pixels.pointwise(_overwritten, img, region, value)
    return dispatch.assign("erase", img, result) if inplace else result


def _overwritten(pixels: Pixels, region: tuple[Any, ...], value: Any) -> Any:
    result = _pixels.copied(pixels)
    result[region] = value
    return result
