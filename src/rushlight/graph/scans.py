"""Running products, extrema and log-sums along an axis, which is the attribute.

The CPU runs each as NumPy's loop. Other devices take the form in `BY_DOUBLING`.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.graph import elementwise as ew
from rushlight.graph.elementary import logaddexp
from rushlight.graph.elementwise import where
from rushlight.graph.indexing import gather
from rushlight.graph.ordering import CUMSUM, flip, sum_from_here
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, like
from rushlight.graph.value import Value


def _accumulate(function: np.ufunc) -> Callable[[int, Array], Any]:
    def reference(axis: int, x: Array) -> Any:
        wide = np.result_type(x.dtype, np.float64) if x.dtype.kind in "fc" else x.dtype
        return function.accumulate(x, axis, wide).astype(x.dtype)

    return reference


def _earlier(x: Value, axis: int) -> Iterator[tuple[Value, Value]]:
    """For distances of 1, 2, 4 and so on: the positions that far back, and whether they exist."""
    size, distance = x.shape[axis], 1
    positions = x.iota(size, len(x.shape) - axis - 1).reshape(
        [size if each == axis else 1 for each in range(len(x.shape))]
    )
    while distance < size:
        back = positions - positions.extent(distance)
        yield ew.maximum(back, 0), back >= 0
        distance *= 2


def _by_doubling(combine: Primitive, axis: int, x: Value) -> Value:
    """Each element covers a window that ends at it, and each step doubles the windows."""
    x = ew.copy(x)
    for back, exists in _earlier(x, axis):
        x = where(exists, combine(gather(x, axis, back), x), x)
    return x


def _product_by_doubling(axis: int, x: Value) -> Value:
    if not x.dtype.is_floating_point:
        return _by_doubling(ew.mul, axis, x)
    # A window after a zero could overflow, and the product of the two would be NaN.
    is_spent = CUMSUM(x.equals(0).cast(dtypes.int64), attrs=axis) > 0
    return _by_doubling(ew.mul, axis, where(is_spent, x * 0, x))


def _product_gradient(call: Call, g: Value) -> Gradients:
    (x, products), axis = call.saved, call.attrs
    is_zero = x.equals(0)
    result = sum_from_here(g * products, axis) / where(is_zero, 1, x)
    # A zero cannot be divided out, so the products are taken again without it. Past the first
    # the gradient is zero, but the second still has a derivative with respect to the first.
    zeros = CUMSUM(is_zero.cast(dtypes.int64), attrs=axis)
    for ordinal in (1, 2):
        chosen = is_zero & zeros.equals(ordinal)
        without = CUMPROD(where(chosen, 1, x), attrs=axis)
        result = where(chosen, sum_from_here(g * without, axis), result)
    return [result]


def _log_sum_gradient(call: Call, g: Value) -> Gradients:
    # The sum over later k of g[k] exp(x - out[k]), in steps whose factors never exceed 1.
    (x, out), axis = call.saved, call.attrs
    totals, level = flip(g, axis), flip(out, axis)
    for back, exists in _earlier(x, axis):
        fall = where(exists, level - gather(level, axis, back), -math.inf)
        totals = totals + where(exists, ew.exp(fall) * gather(totals, axis, back), 0)
    return [ew.exp(x - out) * flip(totals, axis)]


CUMPROD: Primitive = Primitive(
    "cumprod",
    like(0),
    reference=_accumulate(np.multiply),
    gradient=_product_gradient,
    saves=(0,),
    saves_results=(0,),
)
LOGCUMSUMEXP = Primitive(
    "logcumsumexp",
    like(0),
    reference=_accumulate(np.logaddexp),
    gradient=_log_sum_gradient,
    saves=(0,),
    saves_results=(0,),
)
# These two have no gradient. They serve to find positions.
CUMMAX = Primitive("cummax", like(0), reference=lambda axis, x: np.maximum.accumulate(x, axis))
CUMMIN = Primitive("cummin", like(0), reference=lambda axis, x: np.minimum.accumulate(x, axis))

BY_DOUBLING: dict[Primitive, Callable[..., Value]] = {
    CUMPROD: _product_by_doubling,
    LOGCUMSUMEXP: partial(_by_doubling, logaddexp),
    CUMMAX: partial(_by_doubling, ew.maximum),
    CUMMIN: partial(_by_doubling, ew.minimum),
}
