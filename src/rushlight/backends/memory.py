"""Blocks of host memory that hold computed values."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Hashable
from sys import getrefcount
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.backends import charges
from rushlight.backends.references import IN_ONE_ATTRIBUTE
from rushlight.graph.primitive import Array, Shape, TensorType
from rushlight.graph.program import Signature, layout, row_major

ALIGNMENT = 64
#: Freed blocks wait for reuse, up to this much: a training step frees what the next one needs.
_MOST_SPARE_BYTES = 64 << 20
_BLOCK_OVERHEAD = 512


class Block:
    """An array, with what plans need to know of it at hand."""

    __slots__ = ("__weakref__", "_address", "array", "derived", "layout", "reusable")

    def __init__(self, array: Array, of: Signature | None = None, address: int = 0) -> None:
        self.reusable = False
        self.array = array
        #: What a back end has computed from the contents. Whoever overwrites them resets this.
        self.derived: dict[Hashable, Any] | None = None
        self._address = address
        self.layout = of or _layout_of(array.dtype, array.shape, array.strides)

    @property
    def address(self) -> int:
        if not self._address:
            self._address = self.array.__array_interface__["data"][0]
        return self._address

    def is_private(self) -> bool:
        """Whether the memory can be written, and no other array sees any of it."""
        if getrefcount(self.array) > IN_ONE_ATTRIBUTE:
            return False
        if self.reusable or self.array.base is None:
            return self.array.base is None or getrefcount(self.array.base) <= IN_ONE_ATTRIBUTE
        return (
            self.array.flags.writeable
            and isinstance(self.array.base, np.ndarray)
            and self.array.base.base is None
            and getrefcount(self.array.base) <= IN_ONE_ATTRIBUTE
        )

    def __del__(self) -> None:
        if self.reusable and _spares is not None:
            _spares.lent -= self.array.nbytes
            if self.is_private():
                _spares.keep(self)


@functools.lru_cache(maxsize=1024)
def _layout_of(dtype: np.dtype[Any], shape: Shape, in_bytes: Shape) -> Signature:
    strides = tuple([stride // dtype.itemsize for stride in in_bytes])
    return layout(dtypes.from_numpy(dtype), shape, strides)


class _Spares:
    def __init__(self) -> None:
        self.by_layout: defaultdict[Signature, list[tuple[Array, int]]] = defaultdict(list)
        self.nbytes = 0
        self.most = _MOST_SPARE_BYTES
        #: The bytes of the blocks that `allocate` has given, and that have not come back.
        self.lent = 0
        #: The most that they and the arena have come to.
        self.peak = 0

    def keep(self, block: Block) -> None:
        if charges.outstanding:
            charges.release(id(owner_of(block.array)))
        nbytes = block.array.nbytes + _BLOCK_OVERHEAD
        if self.nbytes + nbytes > self.most:
            self.clear()
        if nbytes <= self.most:
            self.nbytes += nbytes
            self.by_layout[block.layout].append((block.array, block.address))

    def clear(self) -> None:
        self.by_layout.clear()
        self.nbytes = 0


_spares = _Spares()


def in_use() -> int:
    """The bytes that values take, apart from memory that is shared with NumPy."""
    return _spares.lent


def peak() -> int:
    """The most bytes that values have taken during a plan, those in its arena included."""
    return max(_spares.peak, _spares.lent)


def note_peak(arena_bytes: int) -> None:
    _spares.peak = max(_spares.peak, _spares.lent + arena_bytes)


def keep_ready(nbytes: int) -> None:
    """Let so many more bytes of freed blocks wait for reuse, or fewer if it is negative."""
    _spares.most += nbytes
    if _spares.nbytes > _spares.most:
        _spares.clear()


def owner_of(array: Array) -> object:
    """What holds the memory that an array may be only a view of."""
    owner: Any = array
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    return owner


def raw(nbytes: int) -> tuple[Array, int]:
    """Uninitialised bytes that start on a cache line, and their address."""
    try:
        memory = np.empty(nbytes + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        _spares.clear()
        raise RuntimeError(f"out of memory: could not allocate {nbytes:,} bytes") from None
    address = memory.__array_interface__["data"][0]
    skipped = -address % ALIGNMENT
    return memory[skipped : skipped + nbytes], address + skipped


def is_available(nbytes: int) -> bool:
    try:
        raw(nbytes)
    except RuntimeError:
        return False
    return True


def over(memory: Array, of: Signature, offset: int = 0) -> Array:
    """An array with the given layout on contiguous memory."""
    dtype, shape, strides = of.attrs
    steps = [stride * dtype.itemsize for stride in strides]
    return np.ndarray(shape, dtype.numpy, memory, offset, steps)


def allocate(of: Signature) -> Block:
    """An uninitialised block with a layout that has no gaps."""
    spare = _spares.by_layout.get(of)
    if spare:
        array, address = spare.pop()
        _spares.nbytes -= array.nbytes + _BLOCK_OVERHEAD
    else:
        memory, address = raw(math.prod(of.shape) * of.dtype.itemsize)
        array = over(memory, of)
    block = Block(array, of, address)
    block.reusable = True
    _spares.lent += array.nbytes
    return block


def copied(array: Array) -> Block:
    """A row-major block with an array's values."""
    block = allocate(row_major(TensorType(array.shape, dtypes.from_numpy(array.dtype))))
    np.copyto(block.array, array)
    return block
