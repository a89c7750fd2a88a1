"""PNG and JPEG through Pillow, as arrays of shape (channels, height, width).

Pillow takes memory for the size that a header states, and fills in what is missing, so each file
is first checked for holding an image of that size.
"""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from rushlight.graph.primitive import Array
from rushlight.graph.shapes import ceil_div
from rushlight.io import _raw
from rushlight.io._errors import FormatError

MODES = ("L", "LA", "RGB", "RGBA")
_OTHER_FORMATS = ("BMP", "GIF", "PPM", "TIFF", "WEBP")
#: Pillow takes up to this much for a pixel, whatever its channels.
_PIXEL_BYTES = 4
_PNG_MAGIC, _JPEG_MAGIC, _JPEG_END = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"\xff\xd9"
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
#: The passes of an interlaced PNG: first column, first row, and the steps across and down.
_ADAM7 = (
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
)


def read(file: IO[bytes], *, mode: str | None = None, limit: int = _raw.UNPACKED_BYTES) -> Array:
    """The format is told by content, since images are often saved under the other suffix."""
    if mode not in (None, *MODES):
        raise ValueError(f"read: mode must be one of {', '.join(MODES)}, not {mode!r}")
    return decoded(file, mode, limit, upright=True, indexed=False)


def read_any(file: IO[bytes], mode: str) -> Array:
    """As `read`, but of the other usual formats too. Of an animation, it is the first frame."""
    is_own = file.read(len(_PNG_MAGIC)).startswith((_PNG_MAGIC, _JPEG_MAGIC))
    file.seek(0)
    if is_own:
        return read(file, mode=mode)
    try:
        image = Image.open(file, formats=_OTHER_FORMATS)
        return _pixels(ImageOps.exif_transpose(image), mode)
    except UnidentifiedImageError:
        raise FormatError(f"not an image in PNG, JPEG, {', '.join(_OTHER_FORMATS)}") from None
    except Exception as error:  # Pillow's parsers raise many kinds
        raise FormatError(f"truncated or damaged: {error}") from None


def decoded(
    file: IO[bytes],
    mode: str | None,
    limit: int = _raw.UNPACKED_BYTES,
    *,
    upright: bool,
    indexed: bool,
) -> Array:
    """`upright` obeys the EXIF orientation. With `indexed` and no mode, no palette is applied."""
    content = file.read(len(_PNG_MAGIC))
    if not content.startswith((_PNG_MAGIC, _JPEG_MAGIC)):
        raise FormatError(f"not a PNG or JPEG file: it starts with {content!r}")
    content += file.read()
    stream, is_png = BytesIO(content), content.startswith(_PNG_MAGIC)
    try:
        image = PngImageFile(stream) if is_png else JpegImageFile(stream)
        _raw.require_within(limit, image.width * image.height * _PIXEL_BYTES)
        if is_png:
            _require_whole_png(content)
        else:
            _require_whole_jpeg(content[stream.tell() :], image.width, image.height)
        shown = ImageOps.exif_transpose(image) if upright else image
        if indexed and mode is None and shown.mode == "P":
            return np.array(shown)[np.newaxis]
        return _pixels(shown, mode)
    except FormatError:
        raise
    except Exception as error:  # Pillow's parsers raise many kinds
        raise FormatError(f"truncated or damaged: {error}") from None


def _pixels(image: Image.Image, mode: str | None) -> Array:
    if image.mode.startswith("I"):  # 16 bits of grey, which Pillow's conversions would clip
        deep = np.asarray(image)
        if mode is None:
            return deep.astype(np.int32)[np.newaxis]
        image = Image.fromarray((deep >> 8).astype(np.uint8))
    if image.mode not in MODES:
        coloured = "RGBA" if image.has_transparency_data else "RGB"
        image = image.convert("L" if image.mode == "1" else coloured)
    if mode not in (None, image.mode):
        image = image.convert(mode)
    return np.atleast_3d(np.array(image)).transpose(2, 0, 1).copy()


def _chunks(png: bytes) -> Iterator[tuple[bytes, memoryview]]:
    position, kind = len(_PNG_MAGIC), b""
    while kind != b"IEND":
        end = position + 8 + int.from_bytes(png[position : position + 4])
        if end + 4 > len(png):
            raise FormatError(f"truncated: the chunk at byte {position} runs past the end")
        chunk = memoryview(png)[position + 4 : end]
        if zlib.crc32(chunk) != int.from_bytes(png[end : end + 4]):
            raise FormatError(f"damaged: the chunk at byte {position} has a wrong checksum")
        yield (kind := bytes(chunk[:4])), chunk[4:]
        position = end + 4


def _require_whole_png(png: bytes) -> None:
    inflater, held, claimed = zlib.decompressobj(), 0, 0
    for kind, data in _chunks(png):
        if kind == b"IHDR":
            claimed = _unpacked_size(data)
        elif kind == b"IDAT":
            for start in range(0, len(data), 1024):  # which inflate to a megabyte at most
                if held < claimed and not inflater.eof:
                    held += len(inflater.decompress(data[start : start + 1024]))
    if held < claimed:
        raise FormatError(f"truncated: its pixels take {claimed} bytes, but it holds {held}")


def _unpacked_size(header: memoryview) -> int:
    """What a PNG's pixels inflate to: whole bytes for each row, and one that names its filter."""
    width, height, depth, colours, is_interlaced = struct.unpack(">IIBB2x?", header)
    total = 0
    for left, top, across, down in _ADAM7 if is_interlaced else ((0, 0, 1, 1),):
        if pixels := ceil_div(width - left, across):
            row = 1 + ceil_div(pixels * depth * _PNG_CHANNELS[colours], 8)
            total += row * ceil_div(height - top, down)
    return total


def _require_whole_jpeg(scans: bytes, width: int, height: int) -> None:
    if (held := scans.rfind(_JPEG_END)) < 0:
        raise FormatError("truncated: the marker for the end of the image is missing")
    if ceil_div(width, 8) * ceil_div(height, 8) > 8 * held:  # a block takes at least a bit
        raise FormatError(f"truncated: {held} bytes cannot hold {width}×{height} pixels")


def _image(format: str, array: Array, channels: tuple[int, ...]) -> Image.Image:
    planes = array[np.newaxis] if array.ndim == 2 else array
    if planes.ndim != 3 or len(planes) not in channels or not planes.size:
        raise ValueError(
            f"write: {format} needs shape (height, width), or (channels, height, width) with "
            f"{' or '.join(map(str, channels))} channels, not {array.shape}"
        )
    if format == "PNG" and planes.dtype == np.int32 and len(planes) == 1:
        if planes.min() < 0 or planes.max() > 0xFFFF:
            raise ValueError("write: a 16-bit PNG holds values from 0 to 65535")
        return Image.fromarray(planes[0].astype(np.uint16))
    if planes.dtype != np.uint8:
        raise TypeError(
            f"write: {format} needs uint8, not {array.dtype}; for values from 0 to 1, pass "
            "(image * 255).round().clamp(0, 255).byte()"
        )
    return Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))


def write_png(file: IO[bytes], array: Array) -> None:
    _image("PNG", array, (1, 2, 3, 4)).save(file, "PNG")


def write_jpeg(file: IO[bytes], array: Array, *, quality: int = 75) -> None:
    if not 1 <= quality <= 100:
        raise ValueError(f"write: quality must be from 1 to 100, not {quality}")
    _image("JPEG", array, (1, 3)).save(file, "JPEG", quality=quality)
