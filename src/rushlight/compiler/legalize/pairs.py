"""Complex arithmetic on pairs of real values."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.graph import (
    complex as cx,
    convolution,
    elementary,
    elementwise as ew,
    indexing,
    joining,
    ordering,
    overlapping,
    products,
    reductions,
    sources,
    views,
)
from rushlight.graph.elementwise import where
from rushlight.graph.placement import PLACE
from rushlight.graph.primitive import Array, Primitive, TensorType
from rushlight.graph.shapes import broadcast
from rushlight.graph.value import Value

#: These act on each part alone. So do views.
_PARTWISE = (
    *(ew.copy, ew.where, ew.neg, ew.add, ew.sub, PLACE, views.WRITE, joining.CONCATENATE),
    *(indexing.GATHER, indexing.SCATTER, indexing.SCATTER_ADD, reductions.SUM, ordering.CUMSUM),
)
#: Their decompositions hold for complex numbers too.
_DECOMPOSED = (
    *(products.LINEAR, products.ROW_PRODUCT, products.CONTRACT, indexing.EMBEDDING),
    *(convolution.CONV2D, convolution.CONV2D_INPUT_GRADIENT, convolution.CONV2D_WEIGHT_GRADIENT),
    *(convolution.CORRELATE_3X3, convolution.CORRELATE_3X3_GRADIENT),
    *(convolution.DEPTHWISE, convolution.DEPTHWISE_GRADIENT),
    overlapping.OVERLAP_ADD,
)
#: Their references do, with the branch cuts and special values of C.
_ON_HOST = (
    *(ew.sqrt, ew.log, ew.log1p, ew.expm1, ew.sin, ew.cos, ew.tanh, ew.sigmoid, ew.power),
    *elementary.ANALYTIC,
    reductions.PROD,
)
_RETYPING = cx.AS_REAL, cx.AS_COMPLEX


class Pair(Value):
    __slots__ = ("im", "re")

    def __init__(self, re: Value, im: Value) -> None:
        self.shape, self.dtype = broadcast("complex", re.shape, im.shape), re.dtype.to_complex()
        self.re, self.im = re.expand(self.shape), im.expand(self.shape)

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        return self.re.apply(op, operands, attrs)

    def packed(self) -> Value:
        parts = [each.reshape((*self.shape, 1)) for each in (self.re, self.im)]
        return joining.CONCATENATE(*parts, attrs=len(self.shape))


def unpacked(packed: Value) -> Pair:
    last = len(packed.shape) - 1
    return Pair(packed.select(last, 0), packed.select(last, 1))


def is_involved(op: Primitive, attrs: Any, types: Sequence[dtypes.dtype]) -> bool:
    """Whether a step has to do with complex numbers, given its operands' and results' types."""
    return any(each.is_complex for each in types) or (op is views.WRITE and _retypes(attrs))


def _retypes(path: Sequence[views.Step]) -> bool:
    return any(step.op in _RETYPING for step in path)


def apply(world: Value, op: Primitive, operands: Sequence[Any], attrs: Any) -> Any:
    match op, operands:
        case sources.LITERAL, _:
            real = attrs[0].to_real()
            return Pair(world.literal(attrs[1].real, real), world.literal(attrs[1].imag, real))
        case sources.EXTENT, _:
            return world.extent(attrs[1][0], attrs[0].to_real()).cast(attrs[0])
        case cx.COMPLEX, [re, im]:
            return Pair(re, im)
        case cx.PART, [z]:
            return (z.re, z.im)[attrs]
        case cx.CONJ, [z]:
            return Pair(z.re, -z.im)
        case cx.AS_REAL, [z]:
            return z.packed()
        case cx.AS_COMPLEX, [packed]:
            return unpacked(packed)
        case ew.cast, [x]:
            return _cast(x, attrs)
        case ew.eq, [a, b]:
            return a.re.equals(b.re) & a.im.equals(b.im)
        case ew.ne, [a, b]:
            return ~a.equals(b)
        case ((ew.mul | products.MATMUL), [a, b]):
            return Pair(op(a.re, b.re) - op(a.im, b.im), op(a.re, b.im) + op(a.im, b.re))
        case ew.div, [a, b]:
            return _quotient(a, b)
        case ew.exp, [z]:
            size = ew.exp(z.re)
            return Pair(size * ew.cos(z.im), where(z.im.equals(0), z.im, size * ew.sin(z.im)))
        case joining.PAD, [z]:
            fills = (z.re, attrs.fill.real), (z.im, attrs.fill.imag)
            return Pair(*(op(part, attrs=attrs._replace(fill=fill)) for part, fill in fills))
        case views.WRITE, [base, new, *offsets] if _retypes(attrs):
            return _write_across(attrs, base, new, offsets)
    if op.is_view or op in _PARTWISE:
        re, im = ([getattr(x, part, x) for x in operands] for part in ("re", "im"))
        return Pair(world.apply(op, tuple(re), attrs), world.apply(op, tuple(im), attrs))
    if op in _DECOMPOSED or op.name == indexing.EMBEDDING.name:
        assert op.decomposition is not None
        return op.decomposition(attrs, *operands)
    is_host_step = type(op) is Primitive and op.reference and not op.decomposition
    if op in _ON_HOST or (is_host_step and op is not ordering.ARGSORT):
        return _on_host(world, op, operands, attrs)
    raise NotImplementedError


def _cast(x: Any, dtype: dtypes.dtype) -> Value:
    if not dtype.is_complex:
        result: Value = x.differs(0) if dtype is dtypes.bool else x.re.cast(dtype)
        return result
    re = cx.real(x).cast(dtype.to_real())
    return Pair(re, x.im.cast(re.dtype) if x.dtype.is_complex else re.literal(0))


def _quotient(a: Pair, b: Pair) -> Pair:
    """Smith's method: dividing through by the larger part of `b` keeps its square in range."""
    is_flat = ew.absolute(b.re) >= ew.absolute(b.im)
    large, small = where(is_flat, b.re, b.im), where(is_flat, b.im, b.re)
    ratio = where(small.equals(0), small, small / large)
    first, second = where(is_flat, a.re, a.im), where(is_flat, a.im, a.re)
    scale = large + small * ratio
    im = (second - first * ratio) / scale
    return Pair((first + second * ratio) / scale, where(is_flat, im, -im))


def _write_across(path: Sequence[views.Step], base: Value, new: Value, offsets: list[Any]) -> Value:
    """Change the whole of the last view that has another type, and write that back."""
    last = max(position for position, step in enumerate(path) if step.op in _RETYPING)
    outer, inner = tuple(path[:last]), path[last + 1 :]
    used = sum(step.offsets for step in outer)
    seen = path[last].op(views.follow(base, outer, offsets))
    places = views.follow(base.iota(seen.numel).reshape(seen.shape), inner, offsets[used:])
    flat = [each.reshape((each.numel,)) for each in (seen, places, new.expand(places.shape))]
    changed = indexing.SCATTER(*flat, attrs=0).reshape(seen.shape)
    changed = (cx.AS_COMPLEX if path[last].op is cx.AS_REAL else cx.AS_REAL)(changed)
    return views.write(base, outer, offsets[:used], changed) if outer else changed


def _on_host(world: Value, op: Primitive, operands: Sequence[Any], attrs: Any) -> Any:
    inferred = op.infer(attrs, *(each.type for each in operands))
    packed = tuple(x.packed() if isinstance(x, Pair) else x for x in operands)
    found = world.apply(_packed_form(op), packed, (attrs, tuple(x.dtype for x in operands)))
    if not isinstance(inferred, list):
        return unpacked(found) if inferred.dtype.is_complex else found
    return tuple(
        unpacked(x) if of.dtype.is_complex else x for x, of in zip(found, inferred, strict=True)
    )


@functools.cache
def _packed_form(op: Primitive) -> Primitive:
    """A host step on real values. Attributes: those of `op`, and its operands' dtypes."""
    function = op.reference
    assert function is not None

    def packed_type(of: TensorType) -> Any:
        return cx.AS_REAL.infer(None, of) if of.dtype.is_complex else of

    def infer(attrs: Any, *given: TensorType) -> Any:
        shapes = [
            x.shape[:-1] if own.is_complex else x.shape
            for x, own in zip(given, attrs[1], strict=True)
        ]
        result = op.infer(attrs[0], *map(TensorType, shapes, attrs[1]))
        return list(map(packed_type, result)) if isinstance(result, list) else packed_type(result)

    def packed_array(array: Any) -> Any:
        return cx.real_view(np.asarray(array)) if np.iscomplexobj(array) else array

    def reference(attrs: Any, *given: Array) -> Any:
        arrays = [
            cx.complex_view(x) if own.is_complex else x
            for x, own in zip(given, attrs[1], strict=True)
        ]
        result = function(attrs[0], *arrays)
        return (
            tuple(map(packed_array, result)) if isinstance(result, tuple) else packed_array(result)
        )

    return Primitive(op.name, infer, reference=reference)
