"""Transforms that change the values of pixels and leave them where they are."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image as Pillow, ImageEnhance

import rushlight as rl
from rushlight import dtypes
from rushlight.graph.primitive import Array, Shape
from rushlight.tensor import Tensor, dispatch
from rushlight.vision import _pixels
from rushlight.vision._pixels import Pixels
from rushlight.vision.transforms.functional._conversion import rescaled, white
from rushlight.vision.transforms.functional._images import AnyImage, dimensions

Statistic = float | Sequence[float] | Array | Tensor


def normalize(tensor: Tensor, mean: Statistic, std: Statistic, inplace: bool = False) -> Tensor:
    """`(tensor - mean) / std`, with one number, one for each channel, or a whole image."""
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"normalize: needs a tensor, not {type(tensor).__name__}; use ToTensor first"
        )
    if not tensor.dtype.is_floating_point:
        raise TypeError(f"normalize: needs floats, not {tensor.dtype}; use ConvertImageDtype first")
    if len(shape := tensor._shape) < 3:
        raise ValueError(f"normalize: needs shape (..., channels, height, width), not {shape}")
    if isinstance(mean, (tuple, list)) and isinstance(std, (tuple, list)):
        numbers = tuple(map(float, mean)), tuple(map(float, std))
        centre, width = _listed_statistics(*numbers, shape, tensor.dtype)
    else:
        centre, width = _statistics(mean, std, shape, tensor.dtype)
    if isinstance(centre, Tensor) or isinstance(width, Tensor):
        centre, width = (rl.as_tensor(each, device=tensor.device) for each in (centre, width))
        result = (tensor - centre) / width
    else:
        result = _pixels.pointwise(_standardised, tensor, centre, width)
    return dispatch.assign("normalize", tensor, result) if inplace else result


def _statistics(mean: Any, std: Any, shape: Shape, dtype: dtypes.dtype) -> tuple[Pixels, Pixels]:
    centre, width = _statistic("mean", mean, shape, dtype), _statistic("std", std, shape, dtype)
    if isinstance(width, np.ndarray) and np.count_nonzero(width) < width.size:
        raise ValueError(f"normalize: std {std} has a zero in {dtype}")
    return centre, width


_listed_statistics = functools.lru_cache(maxsize=64)(_statistics)


def _statistic(what: str, given: Any, shape: Shape, dtype: dtypes.dtype) -> Pixels:
    """In the image's type, and in a shape that broadcasts over it."""
    if isinstance(given, tuple | list):
        values = np.array([float(each) for each in given], dtype.numpy)
    elif isinstance(given, Tensor) and not _pixels.is_at_hand(given):
        values = _pixels.cast(given, dtype)
    else:
        held = dispatch.peek(given) if isinstance(given, Tensor) else given
        values = np.array(held, dtype.numpy)
    values = values.reshape(-1, 1, 1) if values.ndim == 1 else values
    if not _fits(tuple(values.shape), shape):
        raise RuntimeError(
            f"normalize: a {what} of shape {tuple(values.shape)} does not fit an image of shape "
            f"{shape}; give one number for each channel"
        )
    return values


def _fits(part: Shape, whole: Shape) -> bool:
    pairs = zip(reversed(part), reversed(whole), strict=False)
    return len(part) <= len(whole) and all(size in (1, full) for size, full in pairs)


def _standardised(pixels: Pixels, mean: Array, std: Array) -> Pixels:
    if isinstance(pixels, Tensor):
        mean, std = _pixels.beside(pixels, mean), _pixels.beside(pixels, std)
    return (pixels - mean) / std


def _is_grey(name: str, img: Tensor) -> bool:
    if (channels := dimensions(name, img)[0]) not in (1, 3):
        raise TypeError(f"{name}: needs 1 or 3 channels, not shape {img._shape}")
    return channels == 1


def _luma(pixels: Pixels) -> Pixels:
    if pixels.ndim < 3 or pixels.shape[-3] == 1:
        return _pixels.copied(pixels)
    floats = _pixels.as_floats(pixels)
    red, green, blue = (floats[..., i : i + 1, :, :] for i in range(3))
    return _pixels.cast(0.2989 * red + 0.587 * green + 0.114 * blue, _pixels.dtype_of(pixels))


def rgb_to_grayscale(img: AnyImage, num_output_channels: int = 1) -> AnyImage:
    """The brightness that the eye sees, in one channel or in three that are equal."""
    dimensions("rgb_to_grayscale", img)
    if num_output_channels not in (1, 3):
        raise ValueError(f"rgb_to_grayscale: gives 1 or 3 channels, not {num_output_channels}")
    if not isinstance(img, Tensor):
        return img.convert("L").convert("RGB") if num_output_channels == 3 else img.convert("L")
    _is_grey("rgb_to_grayscale", img)
    grey = _pixels.computed(_luma, img)
    return grey.expand(*img._shape[:-3], 3, *img._shape[-2:]) if num_output_channels == 3 else grey


to_grayscale = rgb_to_grayscale


def _factor(name: str, img: object, factor: float) -> float:
    dimensions(name, img)
    if not factor >= 0:
        raise ValueError(f"{name}: the factor must not be negative, but is {factor}")
    return float(factor)


def _blended(pixels: Pixels, other: Pixels, factor: float) -> Pixels:
    dtype = _pixels.dtype_of(pixels)
    mixed = factor * _pixels.as_floats(pixels) + (1 - factor) * other
    return _pixels.cast(mixed.clip(0, float(white(dtype))), dtype)


def adjust_brightness(img: AnyImage, brightness_factor: float) -> AnyImage:
    """A factor of 0 gives black, and 1 the image as it is."""
    factor = _factor("adjust_brightness", img, brightness_factor)
    if not isinstance(img, Tensor):
        return ImageEnhance.Brightness(img).enhance(factor)
    _is_grey("adjust_brightness", img)
    return _pixels.pointwise(_blended, img, 0.0, factor)


def adjust_contrast(img: AnyImage, contrast_factor: float) -> AnyImage:
    """A factor of 0 gives the image's mean grey, and 1 the image as it is."""
    factor = _factor("adjust_contrast", img, contrast_factor)
    if not isinstance(img, Tensor):
        return ImageEnhance.Contrast(img).enhance(factor)
    _is_grey("adjust_contrast", img)
    return _pixels.pointwise(_contrasted, img, factor)


def _contrasted(pixels: Pixels, factor: float) -> Pixels:
    mean = _pixels.as_floats(_luma(pixels)).mean((-2, -1))
    return _blended(pixels, mean[..., None, None], factor)


def adjust_saturation(img: AnyImage, saturation_factor: float) -> AnyImage:
    """A factor of 0 gives a grey image, and 1 the image as it is."""
    factor = _factor("adjust_saturation", img, saturation_factor)
    if not isinstance(img, Tensor):
        return ImageEnhance.Color(img).enhance(factor)
    return img if _is_grey("adjust_saturation", img) else _pixels.pointwise(_saturated, img, factor)


def _saturated(pixels: Pixels, factor: float) -> Pixels:
    return _blended(pixels, _pixels.as_floats(_luma(pixels)), factor)


def adjust_hue(img: AnyImage, hue_factor: float) -> AnyImage:
    """Move each colour by a fraction of the colour wheel, from -0.5 to 0.5."""
    channels, _, _ = dimensions("adjust_hue", img)
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: the factor must be from -0.5 to 0.5, not {hue_factor}")
    if isinstance(img, Tensor):
        is_grey = _is_grey("adjust_hue", img)
        return img if is_grey else _pixels.computed(_turned, img, float(hue_factor))
    if channels == 1 and img.mode != "P":
        return img
    hue, *others = img.convert("HSV").split()
    turned = Pillow.fromarray(np.asarray(hue) + np.uint8(int(hue_factor * 255) % 256))
    return Pillow.merge("HSV", (turned, *others)).convert(img.mode)


def _turned(pixels: Pixels, fraction: float) -> Pixels:
    dtype, xp = _pixels.dtype_of(pixels), _pixels.library(pixels)
    floats = _pixels.as_floats(pixels) if dtype.is_inexact else rescaled(pixels, dtypes.float32)
    red, green, blue = (floats[..., i : i + 1, :, :] for i in range(3))
    most = xp.maximum(xp.maximum(red, green), blue)
    chroma = most - xp.minimum(xp.minimum(red, green), blue)
    # The hue, in sixths of the wheel: red is at 0, green at 2 and blue at 4.
    unless_red = xp.where(green == most, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = xp.where(red == most, green - blue, unless_red) / xp.where(chroma == 0, 1.0, chroma)
    # A channel is full within a sixth of its own hue, and has lost all the chroma at two sixths.
    own = _pixels.beside(floats, np.array([0.0, 2.0, 4.0]).reshape(3, 1, 1))
    distance = abs((hue + 6 * fraction - own + 3) % 6 - 3)
    return rescaled(most - chroma * (distance - 1).clip(0, 1), dtype)
