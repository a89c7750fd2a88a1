"""The sizes and strides that a chain of views leads to, worked out once for each chain.

Where a slice starts is no part of this, so that a loop over `x[i]` finds every move in a cache.
"""

from __future__ import annotations

import functools

from rushlight import dtypes
from rushlight.graph import views
from rushlight.graph.primitive import Primitive, Shape, Sizes, TensorType
from rushlight.graph.shapes import dense_strides, picked, replaced, reshaped_strides
from rushlight.graph.views import Step
from rushlight.tensor.strides import Strides, abridged, spelt

Steps = tuple[Step, ...]

_remembered = functools.lru_cache(maxsize=4096)


class Geometry:
    """Immutable, and hashed by identity."""

    __slots__ = ("dtype", "layout", "shape", "steps", "strides")

    def __init__(self, shape: Shape, strides: Shape, dtype: dtypes.dtype, steps: Steps) -> None:
        self.shape, self.strides, self.dtype, self.steps = shape, strides, dtype, steps
        self.layout = abridged(shape, strides)

    def then(self, step: Step | None, shape: Shape, strides: Shape) -> Geometry:
        steps = self.steps if step is None else merged(self.steps, (step,))
        return Geometry(shape, strides, self.dtype, steps)


def merged(first: Steps, second: Steps) -> Steps:
    """One chain after another, with two reshapes or two permutations that meet made one."""
    if first and second and (a := first[-1]).op is (b := second[0]).op:
        if a.op is views.RESHAPE:
            return first[:-1] + second
        if a.op is views.PERMUTE:
            return (*first[:-1], Step(a.op, picked(a.attrs, b.attrs)), *second[1:])
    return first + second


@_remembered
def start(shape: Shape, layout: Strides, dtype: dtypes.dtype) -> Geometry:
    return Geometry(shape, spelt(shape, layout), dtype, ())


@_remembered
def sliced(at: Geometry, axis: int, length: int, step: int) -> Geometry:
    """Unless the length stays the same, this adds a step that takes an offset."""
    span = views.Slice(axis, step if length > 1 else 1, Sizes((0, length)))
    cut = None if length == at.shape[axis] else Step(views.SLICE, span, 1)
    strides = replaced(at.strides, axis, at.strides[axis] * step)
    return at.then(cut, replaced(at.shape, axis, length), strides)


@_remembered
def selected(at: Geometry, axis: int) -> Geometry:
    shape, strides = replaced(at.shape, axis), replaced(at.strides, axis)
    return resized(sliced(at, axis, 1, 1), views.RESHAPE, shape, strides)


@_remembered
def unsqueezed(at: Geometry, axis: int) -> Geometry:
    stride = at.shape[axis] * at.strides[axis] if axis < len(at.shape) else 1
    shape = (*at.shape[:axis], 1, *at.shape[axis:])
    return resized(at, views.RESHAPE, shape, (*at.strides[:axis], stride, *at.strides[axis:]))


@_remembered
def viewed(at: Geometry, shape: Shape) -> Geometry | None:
    """The same elements in another shape, or None if no strides show them so."""
    is_plain = at.layout is None
    strides = dense_strides(shape) if is_plain else reshaped_strides(at.shape, at.strides, shape)
    return None if strides is None else resized(at, views.RESHAPE, shape, strides)


@_remembered
def resized(at: Geometry, op: Primitive, shape: Shape, strides: Shape) -> Geometry:
    """After a reshape or an expansion."""
    return at.then(None if shape == at.shape else Step(op, Sizes(shape)), shape, strides)


@_remembered
def permuted(at: Geometry, order: Shape) -> Geometry:
    return at.then(Step(views.PERMUTE, order), picked(at.shape, order), picked(at.strides, order))


def retyped(at: Geometry, op: Primitive, strides: Shape) -> Geometry:
    """From complex numbers to pairs of real ones, or back."""
    shape, dtype = (step := Step(op, None)).after(TensorType(at.shape, at.dtype))
    return Geometry(shape, strides, dtype, (*at.steps, step))


def windowed(at: Geometry, axis: int, size: int, step: int) -> Geometry:
    """With an axis replaced by the positions of a sliding window, and those within it."""
    length, stride = at.shape[axis], at.strides[axis]
    windows = views.Windows(axis, size, min(step, length + 1), 1)
    shape = replaced(at.shape, axis, windows.along(length), size)
    strides = replaced(at.strides, axis, stride * step, stride)
    return at.then(Step(views.WINDOWS, windows), shape, strides)


def diagonal(at: Geometry) -> Geometry:
    """With the last two axes, which have one size, replaced by their diagonal."""
    *outer, row, column = at.strides
    return at.then(Step(views.DIAGONAL, None), at.shape[:-1], (*outer, row + column))


@_remembered
def operand_types(shape: Shape, dtype: dtypes.dtype, steps: Steps) -> list[tuple[TensorType]]:
    """For each step, the type of what it looks at."""
    types = [TensorType(shape, dtype)]
    for step in steps[:-1]:
        types.append(step.after(types[-1]))
    return [(each,) for each in types]
