"""Primitives that combine elements along axes, which stay in the result with size 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.graph.elementwise import copy, where
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, Shape, TensorType, like
from rushlight.ir import arithmetic
from rushlight.ir.builder import Expr

if TYPE_CHECKING:
    from rushlight.graph.value import Value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduction(Primitive):
    """Its attributes are the axes, in rising order."""

    combine: Callable[[Expr, Expr], Expr]
    identity: Callable[[dtypes.dtype], Number]
    #: Rounding errors add up, so floats are accumulated in float64.
    widens: bool = False

    def accumulator(self, dtype: dtypes.dtype) -> dtypes.dtype:
        return dtypes.float64 if self.widens and dtype.is_floating_point else dtype


def _reduced(axes: Shape, x: TensorType) -> TensorType:
    return TensorType(tuple(1 if i in axes else size for i, size in enumerate(x.shape)), x.dtype)


def _accumulate(function: np.ufunc) -> Callable[[Shape, Array], Any]:
    def reference(axes: Shape, x: Array) -> Any:
        wide = x.astype(np.float64 if x.dtype.kind == "f" else x.dtype, order="C")
        return function.reduce(wide, axes, wide.dtype, keepdims=True).astype(x.dtype)

    return reference


def _extremum_gradient(call: Call, g: Value) -> Gradients:
    x, extremum = call.saved
    chosen = x.equals(extremum).cast(g.dtype)
    return [g / chosen.sum(*call.attrs) * chosen]


def _product_gradient(call: Call, g: Value) -> Gradients:
    # The product of the other elements, found without dividing by a zero.
    (x,) = call.saved
    is_zero = x.equals(0)
    safe, zeros = where(is_zero, 1, x), is_zero.cast(g.dtype)
    others = PROD(safe, attrs=call.attrs) / safe
    count = zeros.sum(*call.attrs) - zeros
    # One zero among the others stays a factor, for the sake of the second derivative.
    own = where(is_zero, x, 0)
    with_zero = where(count.equals(1), others * (own.sum(*call.attrs) - own), 0)
    return [g * where(count.equals(0), others, with_zero)]


SUM = Reduction(
    "sum",
    _reduced,
    reference=_accumulate(np.add),
    gradient=lambda call, g: [g.expand(call.types[0].shape)],
    combine=Expr.__add__,
    identity=lambda _: 0,
    widens=True,
)

PROD = Reduction(
    "prod",
    _reduced,
    reference=_accumulate(np.multiply),
    gradient=_product_gradient,
    saves=(0,),
    combine=Expr.__mul__,
    identity=lambda _: 1,
    widens=True,
)

MAX = Reduction(
    "amax",
    _reduced,
    reference=lambda axes, x: np.maximum.reduce(x, axes, keepdims=True),
    gradient=_extremum_gradient,
    saves=(0,),
    saves_results=(0,),
    combine=arithmetic.maximum,
    identity=lambda dtype: dtypes.bounds(dtype)[0],
)

MIN = Reduction(
    "amin",
    _reduced,
    reference=lambda axes, x: np.minimum.reduce(x, axes, keepdims=True),
    gradient=_extremum_gradient,
    saves=(0,),
    saves_results=(0,),
    combine=arithmetic.minimum,
    identity=lambda dtype: dtypes.bounds(dtype)[1],
)


def _first_extremum(attrs: tuple[Reduction, int], x: Value) -> Value:
    extremum, axis = attrs
    positions = x.iota(x.shape[axis], len(x.shape) - axis - 1)
    chosen = x.equals(extremum(x, attrs=(axis,))) | x.differs(x)
    return where(chosen, positions, positions.extent(x.shape[axis] - 1)).min(axis)


#: The position of the first NaN, or else of the first extremum. Attributes: MAX or MIN, the axis.
ARG_EXTREMUM = Primitive(
    "arg_extremum",
    lambda attrs, x: TensorType(_reduced(attrs[1:], x).shape, dtypes.int64),
    reference=lambda attrs, x: (x.argmax if attrs[0] is MAX else x.argmin)(attrs[1], keepdims=True),
    decomposition=_first_extremum,
)


def _shared_gradient(call: Call, g: Value) -> Gradients:
    x, value = call.saved
    chosen = (x.equals(value) | (x.differs(x) & value.differs(value))).cast(g.dtype)
    return [g / chosen.sum_to(()) * chosen, None]


#: The second operand, which is one of the first's elements. All that equal it share its gradient.
AMONG_EQUALS = Primitive(
    "among_equals",
    like(1),
    decomposition=lambda _, x, value: copy(value),
    gradient=_shared_gradient,
    saves=(0, 1),
)
