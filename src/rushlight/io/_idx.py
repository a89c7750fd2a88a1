"""Reads IDX files, the format in which MNIST and its relatives are published.

A file is two zero bytes, an element type, the number of axes, a 32-bit size for each axis, and then
the elements in row-major order. Everything is big-endian.
"""

import gzip
import math
import os
import struct
import zlib
from collections.abc import Sequence
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ELEMENT_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20

# torchvision downloads into <root>/FashionMNIST/raw, and people point at any of the three levels.
_SUBFOLDERS = (".", "raw", "FashionMNIST/raw")


class IdxError(ValueError):
    """An IDX file is missing or cannot be read. The message is one line that names the cause."""


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """Return the array in an IDX file, in native byte order.

    Compression is recognised by content, since browsers unpack downloads without renaming them.
    Memory is taken only once the file is known to hold just what its header says.
    """
    try:
        with Path(path).open("rb") as file:
            if not file.peek(2).startswith(_GZIP_MAGIC):
                return _read_array(file)
            with gzip.GzipFile(fileobj=file) as unpacked:
                return _read_array(unpacked)
    except EOFError:
        raise IdxError(f"{path}: truncated: the gzip stream ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise IdxError(f"{path}: damaged gzip data: {error}") from None
    except OSError as error:
        raise IdxError(f"{path}: {error.strerror or error}") from None
    except IdxError as error:
        raise IdxError(f"{path}: {error}") from None


def find_idx_files(folder: Path, names: Sequence[str]) -> list[Path]:
    """Locate files named like `train-images-idx3-ubyte` under any of their usual spellings.

    All come from one folder, so that two data sets with the same file names are never mixed.
    """
    try:
        if not folder.is_dir():
            raise IdxError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
        for place in (folder / subfolder for subfolder in _SUBFOLDERS):
            found = {name: path for name in names if (path := _find_file(place, name))}
            if found:
                break
        else:
            place = folder
    except OSError as error:
        raise IdxError(f"{folder}: {error.strerror or error}") from None
    if missing := [name for name in names if name not in found]:
        raise IdxError(f"{place}: missing {', '.join(missing)} (with or without .gz)")
    return [found[name] for name in names]


def _find_file(folder: Path, name: str) -> Path | None:
    spellings = (name, name.replace("-idx", ".idx"))
    # Some archive tools unpack each file into a folder named after it.
    for parent in (folder, folder / name):
        for path in (parent / (stem + suffix) for stem in spellings for suffix in ("", ".gz")):
            if path.is_file():
                return path
    return None


def _read_array(stream: BufferedIOBase) -> NDArray[Any]:
    dtype, shape = _read_header(stream)
    claimed = math.prod(shape) * dtype.itemsize
    # On gzip this unpacks everything in small pieces and checks the CRC. The length in its trailer
    # would be quicker, but is no more to be trusted than the header.
    start = stream.tell()
    held = stream.seek(0, os.SEEK_END) - start
    if held != claimed:
        problem = "truncated" if held < claimed else "longer than its header says"
        raise IdxError(f"{problem}: shape {shape} takes {claimed} bytes, but {held} follow")

    try:
        array = np.empty(shape, dtype)
    except (MemoryError, ValueError):
        raise IdxError(f"shape {shape} is too large to hold in memory") from None
    stream.seek(start)
    raw = array.reshape(-1).view(np.uint8).data
    if sum(stream.readinto(raw[i : i + _CHUNK_BYTES]) for i in range(0, held, _CHUNK_BYTES)) < held:
        raise IdxError("truncated while it was being read")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _read_header(stream: BufferedIOBase) -> tuple[np.dtype[Any], tuple[int, ...]]:
    magic = stream.read(4)
    if not magic:
        raise IdxError("the file is empty")
    if magic.startswith(_GZIP_MAGIC):
        raise IdxError("compressed twice: unpack it once with gunzip")
    if any(magic[:2]):
        raise IdxError(f"not an IDX file: it starts with {magic!r}, not with two zero bytes")
    if len(magic) < 4:
        raise IdxError("truncated inside the header")
    type_code, rank = magic[2:]
    if type_code not in _ELEMENT_TYPES:
        raise IdxError(f"not an IDX file: unknown element type 0x{type_code:02x}")
    sizes = stream.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise IdxError("truncated inside the header")
    return np.dtype(_ELEMENT_TYPES[type_code]), struct.unpack(f">{rank}I", sizes)
