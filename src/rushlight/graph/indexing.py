"""Primitives that read or change the positions that another value names.

Index and data have the same rank, and broadcast against each other on all axes but the indexed
one, which is the attribute. Callers check the range beforehand; an index that is out of range
all the same is clamped, so that no kernel can leave its buffers.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rushlight.graph.elementwise import copy, where
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, Shape, TensorType, like
from rushlight.graph.shapes import broadcast, replaced
from rushlight.graph.value import Value
from rushlight.ir import arithmetic
from rushlight.ir.builder import Expr


def gather(x: Value, axis: int, index: Value) -> Value:
    return GATHER(x, index, attrs=axis)


def scatter_add(base: Value, axis: int, index: Value, new: Value) -> Value:
    return SCATTER_ADD(base, index, new, attrs=axis)


def _selector(axis: int, shape: Shape, index: Array) -> tuple[Any, ...]:
    index = np.minimum(np.maximum(index, 0), shape[axis] - 1)
    if index.size == index.shape[axis]:
        return (*(slice(None),) * axis, index.reshape(-1))
    return replaced(np.indices(replaced(shape, axis, 1), sparse=True), axis, index)


def _gather_type(axis: int, x: TensorType, index: TensorType) -> TensorType:
    return TensorType(broadcast("gather", replaced(x.shape, axis, 1), index.shape), x.dtype)


def _gather_gradient(call: Call, g: Value) -> Gradients:
    axis, shape = call.attrs, call.types[0].shape
    zeros = g.zeros(replaced(g.shape, axis, shape[axis]))
    return [scatter_add(zeros, axis, call.saved[0], g), None]


GATHER = Primitive(
    "gather",
    _gather_type,
    reference=lambda axis, x, index: x[_selector(axis, x.shape, index)],
    gradient=_gather_gradient,
    saves=(1,),
    work=lambda axis, x, index: _gather_type(axis, x, index).numel,
)


def _scatter(axis: int, base: Array, index: Array, new: Array) -> Array:
    base[_selector(axis, base.shape, index)] = new
    return base


def _combine(function: np.ufunc, axis: int, base: Array, index: Array, new: Array) -> Array:
    if index.size == 1 and base.size:  # nothing can repeat, and `at` is slow
        at = min(max(index.item(), 0), base.shape[axis] - 1)
        region = base[(*(slice(None),) * axis, slice(at, at + 1))]
        function(region, new, out=region)
    else:
        function.at(base, _selector(axis, base.shape, index), new)
    return base


def _scatter_gradient(call: Call, g: Value) -> Gradients:
    (index,) = call.saved
    cleared = SCATTER(g, index, g.zeros(call.types[2].shape), attrs=call.attrs)
    return [cleared, None, gather(g, call.attrs, index)]


#: Operands: base, index, and new values with the base's shape off the axis. The last write wins.
SCATTER = Primitive(
    "scatter",
    like(0),
    reference=_scatter,
    gradient=_scatter_gradient,
    saves=(1,),
    work=lambda _, base, index, new: new.numel,
    is_update=True,
)


def _combining(name: str, function: np.ufunc, gradient: Any, **saves: Any) -> Primitive:
    """A scatter that combines old and new values in the order of the index."""
    reference = functools.partial(_combine, function)
    return Primitive(
        name, like(0), reference, gradient=gradient, work=SCATTER.work, is_update=True, **saves
    )


def _extremum_gradient(call: Call, g: Value) -> Gradients:
    (base, index, new, result), axis = call.saved, call.attrs
    old_wins = base.equals(result).cast(g.dtype)
    new_wins = new.equals(gather(result, axis, index)).cast(g.dtype)
    share = g / scatter_add(old_wins, axis, index, new_wins)
    return [share * old_wins, None, gather(share, axis, index) * new_wins]


def _product_gradient(call: Call, g: Value) -> Gradients:
    """The product of the other factors, found without dividing by a zero."""
    (base, index, new), axis = call.saved, call.attrs

    def apart(x: Value) -> tuple[Value, Value, Value]:
        is_zero = x.equals(0)
        return where(is_zero, 1, x), where(is_zero, x, 0), is_zero.cast(x.dtype)

    def others(totals: Sequence[Value], own: Sequence[Value]) -> Value:
        product, zero, count = totals[0] / own[0], totals[1] - own[1], totals[2] - own[2]
        # One zero among the others stays a factor, for the sake of the second derivative.
        return where(count.equals(0), product, where(count.equals(1), product * zero, 0))

    old, added = apart(base), apart(new)
    steps = zip((SCATTER_PROD, SCATTER_ADD, SCATTER_ADD), old, added, strict=True)
    totals = [op(x, index, y, attrs=axis) for op, x, y in steps]
    sent, *gathered = (gather(each, axis, index) for each in (g, *totals))
    return [g * others(totals, old), None, sent * others(gathered, added)]


SCATTER_ADD = _combining(
    "scatter_add", np.add, lambda call, g: [g, None, gather(g, call.attrs, *call.saved)], saves=(1,)
)
SCATTER_PROD = _combining("scatter_prod", np.multiply, _product_gradient, saves=(0, 1, 2))
SCATTER_MAX, SCATTER_MIN = (
    _combining(name, function, _extremum_gradient, saves=(0, 1, 2), saves_results=(0,))
    for name, function in (("scatter_amax", np.maximum), ("scatter_amin", np.minimum))
)

#: For each scatter, how a kernel makes one value of the old and the new.
SCATTERS: dict[Primitive, Callable[[Expr, Expr], Expr]] = {
    SCATTER: lambda _, new: new,
    SCATTER_ADD: lambda old, new: old | new if new.type.kind == "bool" else old + new,
    SCATTER_PROD: Expr.__mul__,
    SCATTER_MAX: arithmetic.maximum,
    SCATTER_MIN: arithmetic.minimum,
}


def _embedding_gradient(call: Call, g: Value) -> Gradients:
    ids, rows = lookup_gradient(call, g)
    table = g.zeros(call.types[0].shape)
    return [scatter_add(table, 0, ids.reshape((ids.numel, 1)), rows), None]


#: The first operand as it is, with its gradient divided by the second.
DIVIDE_GRADIENT = Primitive(
    "divide_gradient",
    like(0),
    decomposition=lambda _, x, divisor: copy(x),
    gradient=lambda call, g: [g / call.saved[0], None],
    saves=(1,),
)


def lookup_gradient(call: Call, g: Value) -> tuple[Value, Value]:
    """The gradient of an embedding's table, as a vector of row numbers and a matrix of rows."""
    ids, rows = call.saved[0].reshape((call.types[1].numel,)), g.rows()
    if call.attrs is not None:
        rows = where(ids.reshape((ids.numel, 1)).equals(call.attrs), 0, rows)
    return ids, rows


def _rows(table: Array, ids: Array) -> Array:
    if table.flags.c_contiguous:  # or `take` would copy all of it
        return table.take(ids, 0, mode="clip")
    return table[ids.clip(0, len(table) - 1), ...].copy()


def _embedding(_: int | None, table: Value, ids: Value) -> Value:
    return gather(table, 0, ids.reshape((ids.numel, 1))).reshape((*ids.shape, table.shape[1]))


#: Rows of a table. Attributes: the row that gets no gradient, or None.
EMBEDDING = Primitive(
    "embedding",
    lambda _, table, ids: TensorType((*ids.shape, table.shape[1]), table.dtype),
    reference=lambda _, table, ids: _rows(table, ids),
    decomposition=_embedding,
    gradient=_embedding_gradient,
    saves=(1,),
    work=lambda _, table, ids: ids.numel * table.shape[1],
)
