"""Primitives whose result at one place depends on the order of elements along an axis."""

from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, TensorType, like
from rushlight.graph.value import Value


def flip(x: Value, axis: int) -> Value:
    return x.slice(axis, x.shape[axis] - 1, x.shape[axis], -1)


def sum_from_here(x: Value, axis: int) -> Value:
    """The cumulative sum, taken from the end."""
    return flip(CUMSUM(flip(x, axis), attrs=axis), axis)


def _cumsum_gradient(call: Call, g: Value) -> Gradients:
    return [sum_from_here(g, call.attrs)]


def _cumsum(axis: int, x: Array) -> Any:
    return np.cumsum(x, axis, np.float64 if x.dtype.kind == "f" else x.dtype).astype(x.dtype)


#: Attributes: the axis.
CUMSUM = Primitive("cumsum", like(0), reference=_cumsum, gradient=_cumsum_gradient)


def _argsort(attrs: tuple[int, bool], x: Array) -> Any:
    axis, descending = attrs
    if not descending:
        return np.argsort(x, axis, kind="stable").astype(np.int64, copy=False)
    # Sorting the mirror image keeps equal elements in order, and needs no negation.
    return x.shape[axis] - 1 - np.flip(_argsort((axis, False), np.flip(x, axis)), axis)


#: A stable order in which NaN is greatest. Attributes: the axis, and whether it descends.
ARGSORT = Primitive("argsort", lambda _, x: TensorType(x.shape, dtypes.int64), reference=_argsort)


def _first_occurrence(_: None, ids: Array) -> Any:
    _values, first, which = np.unique(ids, return_index=True, return_inverse=True)
    return first[which].astype(np.int64, copy=False)


#: For each of a vector of integers, the position at which its value first appears.
FIRST_OCCURRENCE = Primitive("first_occurrence", like(0), reference=_first_occurrence)
