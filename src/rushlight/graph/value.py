"""The protocol that decompositions and gradient rules are written against.

A value has a type and can `apply` a primitive. What that does is up to its class: the engine
records a node, the compiler adds a term, the interpreter computes an array.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.graph import elementwise, reductions, sources, views
from rushlight.graph.primitive import Primitive, Shape, Sizes, TensorType
from rushlight.graph.shapes import replaced


class Value:
    __slots__ = ("dtype", "shape")

    shape: Shape
    dtype: dtypes.dtype

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        """Apply `op` in the world that this value belongs to. It need not be among the operands."""
        raise NotImplementedError

    @property
    def type(self) -> TensorType:
        return TensorType(self.shape, self.dtype)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    # Values that depend on no data

    def literal(self, number: Number, dtype: dtypes.dtype | None = None) -> Value:
        """A constant that is compiled into kernels. It has this value's dtype by default."""
        result: Value = self.apply(sources.LITERAL, (), (dtype or self.dtype, number))
        return result

    def extent(self, size: int, dtype: dtypes.dtype | None = None) -> Value:
        """A number that was computed from shapes, and so is passed to kernels at run time."""
        result: Value = self.apply(sources.EXTENT, (), (dtype or self.dtype, Sizes((size,))))
        return result

    def iota(self, size: int, trailing: int = 0, dtype: dtypes.dtype = dtypes.int64) -> Value:
        """0, 1, ... `size` - 1, followed by `trailing` axes of size 1."""
        result: Value = self.apply(sources.IOTA, (), (dtype, Sizes((size,))))
        return result.reshape((size,) + (1,) * trailing)

    def zeros(self, shape: Shape) -> Value:
        return self.literal(0).expand(shape)

    # Elementwise

    def __add__(self, other: Value | Number) -> Value:
        return elementwise.add(self, other)

    def __radd__(self, other: Number) -> Value:
        return elementwise.add(other, self)

    def __sub__(self, other: Value | Number) -> Value:
        return elementwise.sub(self, other)

    def __rsub__(self, other: Number) -> Value:
        return elementwise.sub(other, self)

    def __mul__(self, other: Value | Number) -> Value:
        return elementwise.mul(self, other)

    def __rmul__(self, other: Number) -> Value:
        return elementwise.mul(other, self)

    def __truediv__(self, other: Value | Number) -> Value:
        return elementwise.div(self, other)

    def __rtruediv__(self, other: Number) -> Value:
        return elementwise.div(other, self)

    def __neg__(self) -> Value:
        return elementwise.neg(self)

    def __and__(self, other: Value) -> Value:
        return elementwise.bitwise_and(self, other)

    def __or__(self, other: Value) -> Value:
        return elementwise.bitwise_or(self, other)

    def __invert__(self) -> Value:
        return elementwise.bitwise_not(self)

    def __lt__(self, other: Value | Number) -> Value:
        return elementwise.lt(self, other)

    def __le__(self, other: Value | Number) -> Value:
        return elementwise.le(self, other)

    def __gt__(self, other: Value | Number) -> Value:
        return elementwise.lt(other, self)

    def __ge__(self, other: Value | Number) -> Value:
        return elementwise.le(other, self)

    def equals(self, other: Value | Number) -> Value:
        return elementwise.eq(self, other)

    def differs(self, other: Value | Number) -> Value:
        return elementwise.ne(self, other)

    def cast(self, dtype: dtypes.dtype) -> Value:
        return self if dtype is self.dtype else elementwise.cast(self, attrs=dtype)

    # Views

    def reshape(self, shape: Sequence[int]) -> Value:
        sizes = Sizes(shape)
        return self if sizes == self.shape else views.RESHAPE(self, attrs=sizes)

    def expand(self, shape: Sequence[int]) -> Value:
        sizes = Sizes(shape)
        return self if sizes == self.shape else views.EXPAND(self, attrs=sizes)

    def permute(self, *order: int) -> Value:
        unchanged = order == tuple(range(len(order)))
        return self if unchanged else views.PERMUTE(self, attrs=order)

    def move(self, source: int, destination: int) -> Value:
        """Move one axis, keeping the order of the others."""
        order = list(range(len(self.shape)))
        order.insert(destination % len(self.shape), order.pop(source))
        return self.permute(*order)

    @property
    def mT(self) -> Value:
        return views.PERMUTE(self, attrs=(1, 0)) if len(self.shape) == 2 else self.move(-1, -2)

    def slice(self, axis: int, start: int, length: int, step: int = 1) -> Value:
        return views.SLICE(self, attrs=views.Slice(axis, step, Sizes((start, length))))

    def select(self, axis: int, position: int) -> Value:
        return self.slice(axis, position, 1).reshape(replaced(self.shape, axis))

    def rows(self) -> Value:
        """As a matrix that keeps the last axis."""
        shape = self.shape
        return self if len(shape) == 2 else self.reshape((math.prod(shape[:-1]), shape[-1]))

    # Reductions, which keep their axes with size 1

    def sum(self, *axes: int) -> Value:
        return reductions.SUM(self, attrs=axes)

    def mean(self, axis: int) -> Value:
        return self.sum(axis) / self.extent(self.shape[axis])

    def max(self, *axes: int) -> Value:
        return reductions.MAX(self, attrs=axes)

    def min(self, *axes: int) -> Value:
        return reductions.MIN(self, attrs=axes)

    def sum_to(self, shape: Shape) -> Value:
        """Undo a broadcast from `shape` by summing."""
        padded = (1,) * (len(self.shape) - len(shape)) + tuple(shape)
        axes = [axis for axis, size in enumerate(padded) if size != self.shape[axis]]
        return (self.sum(*axes) if axes else self).reshape(shape)
