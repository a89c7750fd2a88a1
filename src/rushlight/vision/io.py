"""Decode PNG and JPEG files to tensors."""

import enum
import os
from io import BytesIO
from pathlib import Path

import numpy as np

from rushlight import _lazy, dtypes
from rushlight.errors import suggestion
from rushlight.io import FormatError, _image
from rushlight.tensor import Tensor, dispatch, exchange

__all__ = ["ImageReadMode", "decode_image", "read_file", "read_image"]
__getattr__ = _lazy.submodules(__name__)


class ImageReadMode(enum.Enum):
    """The channels to give, whichever the file has."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


def read_file(path: str | os.PathLike[str]) -> Tensor:
    """A file's bytes, as a uint8 vector."""
    try:
        return exchange.adopted(np.frombuffer(Path(path).read_bytes(), np.uint8).copy())
    except OSError as error:
        raise RuntimeError(f"read_file: {error}") from None


def decode_image(
    input: Tensor | str | os.PathLike[str],
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The image at a path, or in a vector of bytes, with shape (channels, height, width).

    Unless `mode` asks for colours, a PNG with a palette gives its indices, as masks need.
    """
    if isinstance(mode, str):
        if mode.upper() not in (names := ImageReadMode.__members__):
            raise ValueError(f"decode_image: unknown mode {mode!r}{suggestion(mode, names)}")
        mode = ImageReadMode[mode.upper()]
    source = "the data" if isinstance(input, Tensor) else input
    data = input if isinstance(input, Tensor) else read_file(input)
    if data.dtype is not dtypes.uint8 or data.ndim != 1:
        raise RuntimeError(f"decode_image: needs a uint8 vector, not {data.dtype} {data._shape}")
    content = dispatch.peek(data).tobytes()
    if content.startswith(b"GIF8") or content[8:12] == b"WEBP":
        raise NotImplementedError(
            f"decode_image: {source}: GIF and WebP are not built; use PIL.Image.open"
        )
    try:
        pixels = _image.decoded(
            BytesIO(content),
            (None, *_image.MODES)[mode.value],
            upright=apply_exif_orientation,
            indexed=True,
        )
    except FormatError as error:
        raise RuntimeError(f"decode_image: {source}: {error}") from None
    return exchange.adopted(pixels)


def read_image(
    path: str | os.PathLike[str],
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The older name of `decode_image`."""
    return decode_image(path, mode, apply_exif_orientation)
