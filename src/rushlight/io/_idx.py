"""IDX, the format in which MNIST and its relatives are published.

A file is two zero bytes, an element type, the number of axes, a 32-bit size for each axis, and then
the elements in row-major order. Everything is big-endian.
"""

import math
import os
import struct
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.io import _gzip, _raw
from rushlight.io._errors import FormatError

_ELEMENT_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}

# torchvision downloads into <root>/FashionMNIST/raw, and people point at any of the three levels.
_SUBFOLDERS = (".", "raw", "FashionMNIST/raw", "MNIST/raw")


class IdxError(FormatError):
    """An IDX file is missing or cannot be read. The message is one line that names the cause."""


def read(file: BufferedReader, *, limit: int = _raw.UNPACKED_BYTES) -> Array:
    """Memory is taken only once the file is known to hold just what its header says."""
    with _gzip.unpacked(file) as stream:
        element, shape = _read_header(stream)
        start, claimed = stream.tell(), math.prod(shape) * element.itemsize
        if stream is file:
            held = _raw.bytes_left(file)
        else:
            _raw.require_within(limit, claimed)
            # This unpacks in small pieces and checks the CRC. The length in gzip's trailer would be
            # quicker, but is no more to be trusted than the header.
            held = stream.seek(start + claimed + 1) - start
            if held > claimed:
                raise FormatError(f"longer than its header says: shape {shape}, then more")
        _raw.require_size(shape, element.itemsize, held)
        stream.seek(start)
        return _raw.decoded(_raw.read_bytes(stream, held), element, shape)


def write(file: IO[bytes], array: Array) -> None:
    codes = {np.dtype(element).name: code for code, element in _ELEMENT_TYPES.items()}
    if array.dtype.name not in codes:
        raise TypeError(f"write: IDX holds {', '.join(codes)}, but not {array.dtype}")
    if max(array.shape, default=0) >= 1 << 32:
        raise ValueError(f"write: IDX cannot hold shape {array.shape}, as its sizes have 32 bits")
    code = codes[array.dtype.name]
    file.write(struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape))
    _raw.write_elements(file, array.astype(_ELEMENT_TYPES[code], copy=False))


def read_idx(path: str | os.PathLike[str]) -> Array:
    """The array in an IDX file, with every failure as an `IdxError`."""
    try:
        with Path(path).open("rb") as file:
            return read(file)
    except OSError as error:
        raise IdxError(f"{path}: {error.strerror or error}") from None
    except FormatError as error:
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


def holds_idx_files(folder: Path, names: Sequence[str]) -> bool:
    """Whether `find_idx_files` would find any of them."""
    return any(_find_file(folder / place, name) for place in _SUBFOLDERS for name in names)


def _find_file(folder: Path, name: str) -> Path | None:
    spellings = (name, name.replace("-idx", ".idx"))
    # Some archive tools unpack each file into a folder named after it.
    for parent in (folder, folder / name):
        for path in (parent / (stem + suffix) for stem in spellings for suffix in ("", ".gz")):
            if path.is_file():
                return path
    return None


def _read_header(stream: IO[bytes]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    magic = stream.read(4)
    if not magic:
        raise FormatError("the file is empty")
    if magic.startswith(_gzip.MAGIC):
        raise FormatError("compressed twice: unpack it once with gunzip")
    if any(magic[:2]):
        raise FormatError(f"not an IDX file: it starts with {magic!r}, not with two zero bytes")
    if len(magic) < 4:
        raise FormatError("truncated inside the header")
    type_code, rank = magic[2:]
    if type_code not in _ELEMENT_TYPES:
        raise FormatError(f"not an IDX file: unknown element type 0x{type_code:02x}")
    sizes = stream.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise FormatError("truncated inside the header")
    return np.dtype(_ELEMENT_TYPES[type_code]), _raw.checked_shape(
        struct.unpack(f">{rank}I", sizes)
    )
