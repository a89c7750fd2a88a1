"""Primitives that assemble a larger value from parts."""

import itertools
from typing import NamedTuple

import numpy as np

from rushlight.dtypes import Number
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, Shape, Sizes, TensorType
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value


def _concatenate_type(axis: int, *parts: TensorType) -> TensorType:
    first = parts[0]
    for number, part in enumerate(parts):
        same_rank = len(part.shape) == len(first.shape)
        if not same_rank or replaced(part.shape, axis) != replaced(first.shape, axis):
            raise RuntimeError(
                f"cat: tensor {number} has shape {part.shape} and tensor 0 has {first.shape}: "
                f"sizes must match except in dimension {axis}"
            )
    length = sum(part.shape[axis] for part in parts)
    return TensorType(replaced(first.shape, axis, length), first.dtype)


def _concatenate_gradient(call: Call, g: Value) -> Gradients:
    lengths = [part.shape[call.attrs] for part in call.types]
    starts = itertools.accumulate(lengths, initial=0)
    return [g.slice(call.attrs, start, n) for start, n in zip(starts, lengths, strict=False)]


#: Attributes: the axis.
CONCATENATE = Primitive(
    "cat",
    _concatenate_type,
    reference=lambda axis, *parts: np.concatenate(parts, axis),
    gradient=_concatenate_gradient,
)


class Padding(NamedTuple):
    before: Sizes
    after: Sizes
    fill: Number

    def around(self, shape: Shape) -> Shape:
        return tuple(map(sum, zip(self.before, shape, self.after, strict=True)))


def pad(x: Value, before: tuple[int, ...], after: tuple[int, ...], fill: Number = 0) -> Value:
    if all(width == 0 for width in before + after):
        return x
    return PAD(x, attrs=Padding(Sizes(before), Sizes(after), fill))


def _pad_type(attrs: Padding, x: TensorType) -> TensorType:
    return TensorType(attrs.around(x.shape), x.dtype)


def _pad(attrs: Padding, x: Array) -> Array:
    padded = np.full(attrs.around(x.shape), attrs.fill, x.dtype)
    padded[tuple(slice(at, at + n) for at, n in zip(attrs.before, x.shape, strict=True))] = x
    return padded


def _pad_gradient(call: Call, g: Value) -> Gradients:
    for axis, (start, size) in enumerate(zip(call.attrs.before, call.types[0].shape, strict=True)):
        g = g.slice(axis, start, size) if size != g.shape[axis] else g
    return [g]


PAD = Primitive("pad", _pad_type, reference=_pad, gradient=_pad_gradient)
