"""Between PIL images, arrays and tensors, and between the ranges of their types."""

import numpy as np
from PIL.Image import Image, frombytes

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch, exchange, metadata, strides
from rushlight.vision._pixels import Pixels, cast, dtype_of, pointwise

#: The modes that can hold so many channels of a type. The first is the default.
_MODES = {
    ("u1", 1): ("L",),
    ("u1", 2): ("LA",),
    ("u1", 3): ("RGB", "YCbCr", "HSV"),
    ("u1", 4): ("RGBA", "CMYK", "RGBX"),
    ("i2", 1): ("I;16",),
    ("i4", 1): ("I",),
    ("f4", 1): ("F",),
}


def planes(name: str, pic: Image | Array) -> Array:
    """A view of shape (channels, height, width)."""
    if isinstance(pic, Image):
        array = np.asarray(pic)
        if array.itemsize == 2:  # unsigned, which no tensor is
            array = array.astype(np.int32)
        elif array.dtype.kind == "b":  # Pillow spells truth as 255
            array = array.view(np.uint8) != 0
    elif isinstance(pic, np.ndarray):
        array = pic
    else:
        raise TypeError(f"{name}: needs a PIL image or an array, not {type(pic).__name__}")
    if array.ndim not in (2, 3):
        raise ValueError(f"{name}: needs shape (height, width[, channels]), not {array.shape}")
    return array[np.newaxis] if array.ndim == 2 else array.transpose(2, 0, 1)


def to_tensor(pic: Image | Array) -> Tensor:
    """Channels first. Bytes become floats from 0 to 1, and other types stay as they are."""
    array = planes("to_tensor", pic)
    if array.dtype == np.uint8:
        result = array.astype(metadata.get_default_dtype().numpy, order="C")
        result /= 255
        return exchange.adopted(result)
    is_bilevel = isinstance(pic, Image) and pic.mode == "1"
    kept = metadata.get_default_dtype().numpy if is_bilevel else None
    return exchange.adopted(np.array(array, kept, order="C"))


def pil_to_tensor(pic: Image) -> Tensor:
    """Channels first, in the image's own type."""
    if not isinstance(pic, Image):
        raise TypeError(f"pil_to_tensor: needs a PIL image, not {type(pic).__name__}")
    array = planes("pil_to_tensor", pic)
    channels, _, width = array.shape
    interleaved = strides.abridged(array.shape, (1, width * channels, channels))
    return exchange.adopted(array.copy(), interleaved)


def to_pil_image(pic: Tensor | Array, mode: str | None = None) -> Image:
    """From a tensor with channels first or an array with channels last.

    Floats from 0 to 1 become bytes, unless `mode` is "F".
    """
    if not isinstance(pic, Tensor | np.ndarray):
        raise TypeError(f"to_pil_image: needs a tensor or an array, not {type(pic).__name__}")
    if pic.ndim not in (2, 3):
        raise ValueError(f"to_pil_image: needs 2 or 3 dimensions, not shape {tuple(pic.shape)}")
    if isinstance(pic, Tensor):
        pic = dispatch.peek(pic.float() if pic.dtype is dtypes.bfloat16 else pic)
        pic = pic.transpose(1, 2, 0) if pic.ndim == 3 else pic
    if pic.dtype.kind == "f" and mode != "F":
        with np.errstate(invalid="ignore"):
            pic = (pic * 255).astype(np.uint8)
    channels = pic.shape[2] if pic.ndim == 3 else 1
    if not 1 <= channels <= 4:
        raise ValueError(f"to_pil_image: an image has 1 to 4 channels, not {channels}")
    modes = _MODES.get((pic.dtype.str[1:], channels)) if pic.dtype.isnative else None
    if modes is None:
        raise TypeError(f"to_pil_image: no mode holds {channels} channels of {pic.dtype}")
    if mode is not None and mode not in modes:
        raise ValueError(
            f"to_pil_image: {channels} channels of {pic.dtype} need mode {' or '.join(modes)}, "
            f"not {mode!r}"
        )
    return frombytes(mode or modes[0], (pic.shape[1], pic.shape[0]), pic.tobytes())


def white(dtype: dtypes.dtype) -> int:
    """The value of full intensity."""
    if dtype.is_floating_point or dtype is dtypes.bool:
        return 1
    return (1 << 8 * dtype.itemsize - dtype.is_signed) - 1


def convert_image_dtype(image: Tensor, dtype: dtypes.dtype = dtypes.float32) -> Tensor:
    """Change the type and scale the values: white is 1 in floats and the greatest integer."""
    if not isinstance(image, Tensor):
        raise TypeError(f"convert_image_dtype: needs a tensor, not {type(image).__name__}")
    old = image.dtype
    if old.is_floating_point and not dtype.is_floating_point and dtype.itemsize >= old.itemsize > 2:
        raise RuntimeError(f"convert_image_dtype: {old} has too few digits to scale to {dtype}")
    return image if old is dtype else pointwise(rescaled, image, dtype)


def rescaled(pixels: Pixels, new: dtypes.dtype) -> Pixels:
    old = dtype_of(pixels)
    if new.is_floating_point:
        return (
            cast(pixels, new)
            if old.is_floating_point
            else cast(cast(pixels, new) / white(old), new)
        )
    if old.is_floating_point:
        # Every integer gets an equal share of the range, and 1 falls just short of overflow.
        wide = cast(pixels, old.computed_as)
        return cast(wide * (white(new) + 1 - 1e-3), new)
    if white(old) > white(new):
        return cast(pixels // ((white(old) + 1) // (white(new) + 1)), new)
    return cast(pixels, new) * ((white(new) + 1) // (white(old) + 1))
