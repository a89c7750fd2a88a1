"""Primitives that look at a value in another way, and the write through a chain of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rushlight import dtypes
from rushlight.graph.primitive import (
    EVERY_OPERAND,
    Array,
    Call,
    Gradients,
    Primitive,
    Sizes,
    TensorType,
    like,
)
from rushlight.graph.shapes import inverse, picked, replaced

if TYPE_CHECKING:
    from rushlight.graph.value import Value

_Value = TypeVar("_Value", bound="Value")
_WHOLE = (slice(None),)
_OFFSET = TensorType((), dtypes.int64)
#: The gradient of wider windows is one scatter, rather than a write for each of their elements.
_MOST_TAPS = 32


def _reshape_type(shape: Sizes, x: TensorType) -> TensorType:
    assert math.prod(shape) == x.numel, f"cannot reshape {x.shape} to {shape}"
    return TensorType(tuple(shape), x.dtype)


RESHAPE = Primitive(
    "reshape",
    _reshape_type,
    reference=lambda shape, x: x.reshape(shape),
    gradient=lambda call, g: [g.reshape(call.types[0].shape)],
    is_view=True,
)

PERMUTE = Primitive(
    "permute",
    lambda order, x: TensorType(picked(x.shape, order), x.dtype),
    reference=lambda order, x: x.transpose(order),
    gradient=lambda call, g: [g.permute(*inverse(call.attrs))],
    is_view=True,
)


def _expand(shape: Sizes, x: Array) -> Array:
    if x.ndim or x.dtype.isbuiltin != 1:
        return np.broadcast_to(x, shape)
    # The usual case, for which that function is five times slower.
    filled: Array = np.ndarray(shape, x.dtype, x, 0, (0,) * len(shape))
    filled.setflags(write=False)
    return filled


EXPAND = Primitive(
    "expand",
    lambda shape, x: TensorType(tuple(shape), x.dtype),
    reference=_expand,
    gradient=lambda call, g: [g],
    is_view=True,
)

#: The identity, and a hint that the value is best stored in the order of its axes.
ROW_MAJOR = Primitive(
    "row_major", like(0), reference=lambda _, x: x, gradient=lambda call, g: [g], is_view=True
)


class Slice(NamedTuple):
    axis: int
    step: int
    #: The first position and the length. An optional second operand adds to the first position.
    span: Sizes


def _slice(attrs: Slice, x: Array, shift: Array | int = 0) -> Array:
    axis, step, (start, length) = attrs
    start += int(shift)
    stop = start + length * step
    span = slice(start, stop if stop >= 0 else None, step) if length else slice(0)
    return x[(*_WHOLE * axis, span) if axis else span]


def _slice_gradient(call: Call, g: Value) -> Gradients:
    step = Step(SLICE, call.attrs, len(call.saved))
    return [write(g.zeros(call.types[0].shape), (step,), call.saved, g), None]


SLICE = Primitive(
    "slice",
    lambda attrs, x, *_: TensorType(replaced(x.shape, attrs.axis, attrs.span[1]), x.dtype),
    reference=_slice,
    gradient=_slice_gradient,
    saves=(1,),
    is_view=True,
)


class Windows(NamedTuple):
    axis: int
    size: int
    step: int
    dilation: int

    def along(self, length: int) -> int:
        """How many whole windows fit in an axis of this length."""
        return (length - (self.size - 1) * self.dilation - 1) // self.step + 1


def _windows_type(attrs: Windows, x: TensorType) -> TensorType:
    count = attrs.along(x.shape[attrs.axis])
    return TensorType(replaced(x.shape, attrs.axis, count, attrs.size), x.dtype)


def _windows(attrs: Windows, x: Array) -> Array:
    stride = x.strides[attrs.axis]
    shape = replaced(x.shape, attrs.axis, attrs.along(x.shape[attrs.axis]), attrs.size)
    strides = replaced(x.strides, attrs.axis, stride * attrs.step, stride * attrs.dilation)
    return as_strided(x, shape, strides, writeable=False)


def _scatter_add(base: Value, axis: int, index: Value, new: Value) -> Value:
    from rushlight.graph.indexing import scatter_add  # which is built on views

    return scatter_add(base, axis, index, new)


def _windows_gradient(call: Call, g: Value) -> Gradients:
    axis, size, step, dilation = call.attrs
    shape, count = call.types[0].shape, g.shape[axis]
    if dilation == 1 and step == size and count * size == shape[axis]:
        return [g.reshape(shape)]
    total = g.zeros(shape)
    if size > _MOST_TAPS:
        positions = g.iota(count, 1) * step + g.iota(size) * dilation
        line = positions.reshape(replaced((1,) * len(shape), axis, count * size))
        return [_scatter_add(total, axis, line, g.reshape(replaced(shape, axis, count * size)))]
    for tap in range(size):
        path = (Step(SLICE, Slice(axis, step, Sizes((tap * dilation, count)))),)
        total = write(total, path, (), follow(total, path, ()) + g.select(axis + 1, tap))
    return [total]


#: Replaces an axis by two: the position of a sliding window, and the position within it.
WINDOWS = Primitive(
    "windows", _windows_type, reference=_windows, gradient=_windows_gradient, is_view=True
)


def _diagonal(_: None, x: Array) -> Array:
    return as_strided(x, x.shape[:-1], (*x.strides[:-2], x.strides[-2] + x.strides[-1]))


def _diagonal_gradient(call: Call, g: Value) -> Gradients:
    return [write(g.zeros(call.types[0].shape), (Step(DIAGONAL, None),), (), g)]


#: Replaces the last two axes, which have one size, by their diagonal.
DIAGONAL = Primitive(
    "diagonal",
    lambda _, x: TensorType(x.shape[:-1], x.dtype),
    reference=_diagonal,
    gradient=_diagonal_gradient,
    is_view=True,
)


class Strided(NamedTuple):
    shape: Sizes
    strides: Sizes


def _strided(attrs: Strided, x: Array, offset: Array) -> Array:
    flat = np.ascontiguousarray(x).reshape(-1)[int(offset) :]
    strides = [stride * x.itemsize for stride in attrs.strides]
    return as_strided(flat, attrs.shape, strides, writeable=False)


def _gathered_back(g: Value, attrs: Strided, offset: Value, length: int) -> Value:
    """A vector in which each element has the sum of `g` over the positions that show it."""
    positions = offset
    for axis, (size, stride) in enumerate(zip(*attrs, strict=True)):
        steps = g.iota(size, len(g.shape) - axis - 1)
        positions = positions + steps * steps.extent(stride)
    flat = (g.numel,)
    return _scatter_add(g.zeros((length,)), 0, positions.reshape(flat), g.reshape(flat))


def _strided_gradient(call: Call, g: Value) -> Gradients:
    source = call.types[0]
    return [_gathered_back(g, call.attrs, call.saved[0], source.numel).reshape(source.shape), None]


#: Any strides over the elements in row-major order, from an offset that is the second operand.
STRIDED = Primitive(
    "as_strided",
    lambda attrs, x, _: TensorType(tuple(attrs.shape), x.dtype),
    reference=_strided,
    gradient=_strided_gradient,
    saves=(1,),
    is_view=True,
)


class Underlying(NamedTuple):
    """Where a value's elements lie in a vector of some length."""

    place: Strided
    length: int
    may_overlap: bool

    def spread(self, g: Value, offset: Value) -> Value:
        """The vector's gradient, given the value's."""
        return _gathered_back(g, self.place, offset, self.length)

    def shares(self, g: Value, offset: Value) -> Value:
        """The value's gradient, given the vector's."""
        own = STRIDED(g, offset, attrs=self.place)
        if not self.may_overlap:
            return own
        counts = self.spread(g.literal(1).expand(own.shape), offset)
        return own / STRIDED(counts, offset, attrs=self.place)


#: Only ever on the tape: from a view to the whole storage that it is a part of. Positions that
#: show one element share its gradient, and the rest of the storage counts as constant.
UNDERLYING = Primitive(
    "underlying",
    lambda attrs, x, _: TensorType((attrs.length,), x.dtype),
    gradient=lambda call, g: [call.attrs.shares(g, *call.saved), None],
    saves=(1,),
)


class Step(NamedTuple):
    """One view in a path, with the number of run-time offsets that it takes."""

    op: Primitive
    attrs: Any
    offsets: int = 0

    def after(self, before: TensorType) -> TensorType:
        """The view's type, given that of what it looks at."""
        result = self.op.infer(self.attrs, before, *[_OFFSET] * self.offsets)
        assert isinstance(result, TensorType)
        return result


def walk(path: Sequence[Step], offsets: Sequence[Any]) -> list[tuple[Step, Sequence[Any]]]:
    """Pair each step of a path with its own offsets."""
    remaining = iter(offsets)
    return [(step, [next(remaining) for _ in range(step.offsets)]) for step in path]


def follow(base: _Value, path: Sequence[Step], offsets: Sequence[Value]) -> _Value:
    for op, attrs, count in path:
        if count:
            base, offsets = base.apply(op, (base, *offsets[:count]), attrs), offsets[count:]
        else:
            base = base.apply(op, (base,), attrs)
    return base


def follow_array(base: Array, path: Sequence[Step], offsets: Sequence[Any]) -> Array:
    for op, attrs, count in path:
        assert op.reference is not None
        base, offsets = op.reference(attrs, base, *offsets[:count]), offsets[count:]
    return base


def writable(view: Array, base: Array) -> Array:
    """A view as writable as its base: NumPy withholds that from all that once overlapped."""
    if view.flags.writeable or not base.flags.writeable:
        return view
    # Setting the flag is refused once `as_strided` has had a hand in the view.
    interface = view.__array_interface__
    unlocked = {**interface, "data": (interface["data"][0], False)}
    return np.asarray(SimpleNamespace(__array_interface__=unlocked, base=view)).view(view.dtype)


def write(base: Value, path: tuple[Step, ...], offsets: Sequence[Value], new: Value) -> Value:
    """`base` with the region at the end of `path` replaced by `new`, which has its shape."""
    return WRITE(base, new, *offsets, attrs=path)


def _write(path: tuple[Step, ...], base: Array, new: Array, *offsets: Array) -> Array:
    if not base.flags.c_contiguous and any(step.op in (RESHAPE, STRIDED) for step in path):
        base = base.copy()
    writable(follow_array(base, path, offsets), base)[...] = new
    return base


def _write_gradient(call: Call, g: Value) -> Gradients:
    region = follow(g, call.attrs, call.saved)
    return [write(g, call.attrs, call.saved, region.zeros(region.shape)), region]


#: The path must need no copy when it starts from a row-major base, and must not overlap itself.
WRITE = Primitive(
    "write",
    like(0),
    reference=_write,
    gradient=_write_gradient,
    saves=EVERY_OPERAND[2:],
    work=lambda _, base, new, *rest: new.numel,
    is_update=True,
)
