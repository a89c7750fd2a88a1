"""Where a value lies: a buffer, and strides into it. A view changes only the strides."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rushlight import dtypes
from rushlight.graph import shapes
from rushlight.graph.primitive import Shape
from rushlight.graph.shapes import picked, replaced


class Space(enum.Enum):
    """How an element is found from its offset."""

    MEMORY = "memory"  # loaded
    LITERAL = "literal"  # the same everywhere, and compiled in
    SCALAR = "scalar"  # the same everywhere: an input of the program, or a loop's counter
    EXTENT = "extent"  # the same everywhere, and computed from shapes
    IOTA = "iota"  # the offset itself
    TILE = "tile"  # loaded from the block that a product has just left in scratch memory


@dataclass(eq=False)
class Buffer:
    dtype: dtypes.dtype
    size: int = 0
    space: Space = Space.MEMORY
    #: The number of a literal or an extent.
    value: Any = None
    #: Its position among the program's inputs, if it is one.
    input: int | None = None
    #: An input that may be overwritten.
    donated: bool = False
    #: It is read after the tasks around it have ended, so it must be stored.
    kept: bool = False
    #: How many loops enclose the task that makes it.
    depth: int = 0
    #: How often it has been changed in place.
    version: int = 0
    #: The part of another buffer that it occupies, if it has no memory of its own.
    home: Ref | None = None

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Ref(NamedTuple):
    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0
    #: Run-time terms of the offset: each scalar times its factor.
    shifts: tuple[tuple[Buffer, int], ...] = ()

    @property
    def dtype(self) -> dtypes.dtype:
        return self.buffer.dtype

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> Shape:
        return shapes.memory_order(self.shape, self.strides)

    @property
    def is_dense(self) -> bool:
        return self.buffer.space is Space.MEMORY and shapes.is_dense(self.shape, self.strides)

    @property
    def is_row_major(self) -> bool:
        in_order = shapes.has_order(self.shape, self.strides, range(len(self.shape)))
        return self.buffer.space is Space.MEMORY and in_order

    @property
    def is_whole(self) -> bool:
        """Whether it covers its buffer exactly once."""
        return self.is_dense and not self.shifts and self.numel == self.buffer.size

    def restride(self, shape: Sequence[int], strides: Sequence[int]) -> Ref:
        return Ref(self.buffer, tuple(shape), tuple(strides), self.offset, self.shifts)

    def permute(self, order: Sequence[int]) -> Ref:
        return self.restride(picked(self.shape, order), picked(self.strides, order))

    def reshape(self, shape: Shape) -> Ref | None:
        strides = shapes.reshaped_strides(self.shape, self.strides, shape)
        return None if strides is None else self.restride(shape, strides)

    def expand(self, shape: Shape) -> Ref:
        own = [0 if size == 1 else s for size, s in zip(self.shape, self.strides, strict=True)]
        return self.restride(shape, [0] * (len(shape) - len(own)) + own)

    def slice(self, axis: int, start: int, length: int, step: int = 1) -> Ref:
        stride = self.strides[axis]
        part = self._replace(offset=self.offset + start * stride)
        shape = replaced(self.shape, axis, length)
        return part.restride(shape, replaced(self.strides, axis, stride * step))

    def drop(self, axis: int) -> Ref:
        """The first position along an axis, without that axis."""
        return self.restride(replaced(self.shape, axis), replaced(self.strides, axis))

    def shift(self, scalar: Buffer, factor: int) -> Ref:
        return self._replace(shifts=(*self.shifts, (scalar, factor)))

    def same_elements(self, other: Ref) -> bool:
        """Whether two references of one shape name the same element at every position."""
        return (
            self.buffer is other.buffer
            and self.offset == other.offset
            and self.shifts == other.shifts
            and self.same_strides(other)
        )

    def same_strides(self, other: Ref) -> bool:
        pairs = zip(self.shape, self.strides, other.strides, strict=True)
        return all(a is b or size == 1 or a == b for size, a, b in pairs)

    def resolved(self) -> Ref:
        """The same elements in the buffer that really holds them."""
        home = self.buffer.home
        if home is None:
            return self
        offset, shifts = home.offset + self.offset, home.shifts + self.shifts
        return Ref(home.buffer, self.shape, self.strides, offset, shifts).resolved()


def literal(dtype: dtypes.dtype, number: dtypes.Number) -> Ref:
    return Ref(Buffer(dtype, space=Space.LITERAL, value=number), (), ())
