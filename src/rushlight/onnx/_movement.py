"""Translations of the primitives that move elements: views, writes, joins and indexing."""

from __future__ import annotations

from typing import Any

from rushlight import dtypes
from rushlight.graph import elementwise as ew, indexing, views
from rushlight.graph.joining import CONCATENATE, PAD, Padding
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value
from rushlight.onnx._arithmetic import number_in, widened
from rushlight.onnx._graph import Graph, Rule, Term
from rushlight.onnx._sizes import Size

_BEFORE_ALL = -(1 << 63)


def _reshape(g: Graph, shape: Shape, x: Term) -> Any:
    if x.origin[0] is views.RESHAPE:
        return x.origin[2][0].reshape(shape)
    if 0 in shape:  # to ONNX a zero would mean the operand's size
        return x.zeros(shape)
    if sum(isinstance(each, Size) for each in shape) == 1:
        shape = tuple(-1 if isinstance(each, Size) else each for each in shape)
    return g.emit("Reshape", x, g.integers(shape))


def _slice(g: Graph, attrs: views.Slice, x: Term, *shift: Term) -> Any:
    if not shift and (x.name, attrs) in g.slices:
        return g.slices[x.name, attrs]
    axis, step, (start, length) = attrs
    if shift and (offset := number_in(shift[0])) is None:
        places = x.iota(length) * step + shift[0] + shift[0].extent(start)
        return g.emit("Gather", x, places, axis=axis)
    start += offset if shift else 0
    stop = start + (length - 1) * step + (1 if step > 0 else -1)
    if step < 0:  # a stop of -1 would count from the end
        stop = _BEFORE_ALL if stop == -1 else stop - x.shape[axis]
    if length == 0:
        start, stop, step = 0, 0, 1
    return g.emit("Slice", x, *(g.integers([each]) for each in (start, stop, axis, step)))


def _windows(g: Graph, attrs: views.Windows, x: Term) -> str:
    starts = x.iota(attrs.along(x.shape[attrs.axis]), 1) * attrs.step
    return g.emit("Gather", x, starts + x.iota(attrs.size) * attrs.dilation, axis=attrs.axis)


def _diagonal(g: Graph, _: None, x: Term) -> str:
    *rest, size, _size = x.shape
    places = x.iota(size) * x.extent(size + 1, dtypes.int64)
    return g.emit("Gather", x.reshape((*rest, size * size)), places, axis=len(rest))


def _strided(g: Graph, attrs: views.Strided, x: Term, offset: Value) -> str:
    for axis, (size, stride) in enumerate(zip(*attrs, strict=True)):
        offset = offset + x.iota(size, len(attrs.shape) - axis - 1) * offset.extent(stride)
    return g.emit("Gather", x.reshape((x.numel,)), offset)


def _write(g: Graph, path: tuple[views.Step, ...], base: Term, new: Term, *offsets: Term) -> Value:
    """The same path through the elements' numbers says where the new values go."""
    if new.numel == 0:
        return base
    places = views.follow(base.iota(base.numel).reshape(base.shape), path, offsets)
    flat = base.reshape((base.numel,)), places.reshape((new.numel,)), new.reshape((new.numel,))
    return indexing.SCATTER(*flat, attrs=0).reshape(base.shape)


def _pad(g: Graph, attrs: Padding, x: Term) -> str:
    widths = [*attrs.before, *attrs.after]
    if g.opset < 11:
        return g.emit("Pad", x, pads=list(map(int, widths)), value=float(attrs.fill))
    return g.emit("Pad", x, g.integers(widths), g.number(attrs.fill, x.dtype))


def _gather(g: Graph, axis: int, x: Term, index: Value) -> Any:
    if any(each.decomposition for each in g.calls):
        # Those rely on clamping. A wrong index of the model's own stays an error.
        index = ew.minimum(ew.maximum(index, 0), index.extent(x.shape[axis] - 1))
    if all(size == 1 for size in replaced(index.shape, axis)):
        return g.emit("Gather", x, index.reshape((index.shape[axis],)), axis=axis)
    shape = indexing.GATHER.infer(axis, x.type, index.type).shape  # type: ignore[union-attr]
    whole = x.expand(replaced(shape, axis, x.shape[axis]))
    return g.emit("GatherElements", whole, index.expand(shape), axis=axis)


def _scatter(**reduction: str) -> Rule:
    def translate(g: Graph, axis: int, base: Term, index: Term, new: Term) -> Any:
        if new.numel == 0:
            return base
        spread = index.expand(new.shape)
        return g.emit("ScatterElements", base, spread, new, axis=axis, **reduction)

    return translate


_COMBINING = {
    indexing.SCATTER_ADD: "add",
    indexing.SCATTER_PROD: "mul",
    indexing.SCATTER_MAX: "max",
    indexing.SCATTER_MIN: "min",
}

RULES: dict[Primitive, Rule] = {
    views.RESHAPE: _reshape,
    views.PERMUTE: lambda g, order, x: g.emit("Transpose", x, perm=list(order)) if order else x,
    views.EXPAND: lambda g, shape, x: g.emit("Expand", x, g.integers(shape)),
    views.ROW_MAJOR: lambda g, _, x: x,
    views.SLICE: _slice,
    views.WINDOWS: _windows,
    views.DIAGONAL: _diagonal,
    views.STRIDED: _strided,
    views.WRITE: _write,
    CONCATENATE: lambda g, axis, *parts: g.emit("Concat", *parts, axis=axis),
    PAD: widened(PAD, _pad),
    indexing.GATHER: _gather,
    indexing.EMBEDDING: lambda g, _, table, ids: g.emit("Gather", table, ids),
    indexing.SCATTER: _scatter(),
    **{op: widened(op, _scatter(reduction=name)) for op, name in _COMBINING.items()},
}
