"""Primitives that a back end's author is spared, written in terms of the basic ones."""

from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.backends.stepwise.strided import STRIDED_WRITE, Region
from rushlight.graph import control, elementwise as ew, formulas, joining, ordering, scans
from rushlight.graph.elementwise import where
from rushlight.graph.indexing import SCATTER, gather, scatter_add
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.shapes import dense_strides, replaced
from rushlight.graph.unrolling import unrolled
from rushlight.graph.value import Value

_MOST_PARTS = 8


def derive(op: Primitive, attrs: Any, operands: Sequence[Value]) -> Any:
    """A primitive's result or results, or None if it has no rule here."""
    match op, operands:
        case ew.copy, [x]:
            return x
        case ew.at_least, [x, y]:
            return ew.maximum(x, y)
        case ew.at_most, [x, y]:
            return ew.minimum(x, y)
        case ew.relu, [x]:
            return where(x < 0, 0, x)
        case ew.relu_backward, [g, y]:
            return where(y <= 0, 0, g)
        case ew.sign, [x]:
            return (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype)
        case ew.trunc_divide, [x, y]:
            return ew.trunc(x / y)
        case ew.sigmoid, [x]:
            return 1 / (1 + ew.exp(-x))
        case ew.copysign, [x, y]:
            return where((y < 0) | (1 / y < 0), -ew.absolute(x), ew.absolute(x))
        case ew.shift_left | ew.shift_right, [x, count]:
            return _shifted(x, count, leftward=op is ew.shift_left)
        case ew.gcd, [x, y]:
            return _gcd(x, y)
        case formulas.CHEBYSHEV, [x]:
            return formulas.clenshaw(x, attrs, 8 * x.dtype.itemsize)
        case _, [x] if op in scans.BY_DOUBLING:
            return scans.BY_DOUBLING[op](attrs, x)
        case ordering.ARGSORT, [x] if attrs[1]:
            return _descending_order(x, attrs[0])
        case ordering.FIRST_OCCURRENCE, [ids]:
            return _first_occurrence(ids)
        case joining.PAD, [x]:
            return _placed(x, x.literal(attrs.fill).expand(attrs.around(x.shape)), attrs.before)
        case joining.CONCATENATE, _:
            return _concatenated(operands, attrs)
        case control.LOOP, _:
            return unrolled(attrs, operands, lambda rows: _concatenated(rows, 0))
    return None


def _shifted(x: Value, count: Value, *, leftward: bool) -> Value:
    width = 8 * x.dtype.itemsize
    count = where((count < 0) | (count > width), width, count)
    # In three steps, each of whose powers of two fits the type.
    third = ew.floor_divide(count, 3)
    for step in (third, third, count - 2 * third):
        x = x * ew.power(2, step) if leftward else ew.floor_divide(x, ew.power(2, step))
    return x


def _gcd(x: Value, y: Value) -> Value:
    # Euclid's algorithm takes fewer than one and a half steps for each bit.
    for _ in range(12 * x.dtype.itemsize + 2):
        is_done = y.equals(0)
        x, y = where(is_done, x, y), ew.fmod(x, where(is_done, 1, y))
    return ew.absolute(x)


def _descending_order(x: Value, axis: int) -> Value:
    # Sorting the mirror image keeps equal elements in order.
    mirrored = ordering.ARGSORT(ordering.flip(x, axis), attrs=(axis, False))
    return x.shape[axis] - 1 - ordering.flip(mirrored, axis)


def _first_occurrence(ids: Value) -> Value:
    # Equal ids form a run once sorted, and a stable sort puts the first of them at its head.
    order = ordering.ARGSORT(ids, attrs=(0, False))
    ranked = gather(ids, 0, order)
    is_head = ranked.differs(gather(ranked, 0, ew.maximum(ids.iota(ids.numel) - 1, 0)))
    run = ordering.CUMSUM(is_head.cast(dtypes.int64), attrs=0)
    heads = where(is_head | ids.iota(ids.numel).equals(0), order, 0)
    first = scatter_add(order.zeros(ids.shape), 0, run, heads)
    return SCATTER(order, order, gather(first, 0, run), attrs=0)


def _placed(part: Value, base: Value, corner: Shape) -> Value:
    strides = dense_strides(base.shape)
    offset = sum(at * stride for at, stride in zip(corner, strides, strict=True))
    return STRIDED_WRITE(base, part, attrs=Region(part.shape, strides, offset))


def _concatenated(parts: Sequence[Value], axis: int) -> Value:
    # Each write copies the whole result, so halving keeps many parts from costing their square.
    if len(parts) > _MOST_PARTS:
        half = len(parts) // 2
        parts = [_concatenated(parts[:half], axis), _concatenated(parts[half:], axis)]
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    result, start = parts[0].zeros(shape), 0
    for part in parts:
        result = _placed(part, result, replaced((0,) * len(shape), axis, start))
        start += part.shape[axis]
    return result
