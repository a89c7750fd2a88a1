"""Ops that combine elements along dimensions. `dim=None` means all of them."""

from __future__ import annotations

import builtins
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight import dtypes
from rushlight.graph import elementwise, indexing, reductions, views
from rushlight.graph.primitive import Primitive, Shape, Sizes
from rushlight.graph.softmax import LOG_SOFTMAX, SOFTMAX
from rushlight.tensor import arguments, arithmetic, core, dispatch, factories, promotion, viewing
from rushlight.tensor.arguments import Dims
from rushlight.tensor.sparse import arithmetic as sparse_arithmetic

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


class MinAndMax(NamedTuple):
    min: Tensor
    max: Tensor


def dropping(reduced: Tensor, axes: Shape, keepdim: bool) -> Tensor:
    if keepdim:
        return dispatch.restrided(reduced, None)
    shape = Sizes([size for axis, size in enumerate(reduced._shape) if axis not in axes])
    return dispatch.apply(views.RESHAPE, (reduced,), shape)


def _reduce(op: Primitive, input: Tensor, axes: Shape, keepdim: bool) -> Tensor:
    if not axes:
        return dispatch.apply(elementwise.copy, (input,))
    return dropping(dispatch.apply(op, (input,), axes), axes, keepdim)


def single(name: str, dim: int | None) -> int | None:
    """A dimension for an op that cannot take several."""
    return None if dim is None else arguments.integer(name, "dim", dim)


def _count(input: Tensor, axes: Shape) -> int:
    return math.prod(input._shape[axis] for axis in axes)


def accumulable(name: str, input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """The tensor in the dtype asked for; by default, integers are summed as int64."""
    wide = input.dtype if input.dtype.is_inexact else dtypes.int64
    chosen = factories.resolved(name, dtype, wide)
    return promotion.as_dtype(input, chosen)


def sum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    if input._sparse is not None:
        return sparse_arithmetic.summed(accumulable("sum", input, dtype), dim, keepdim)
    axes = arguments.axes("sum", dim, input.ndim)
    if dtype is dtypes.bool:
        return sum(input.bool(), axes, keepdim).bool()
    if axes and dtype is None and not input.dtype.is_inexact:
        # As an op of its own, widening a large mask would force a flush and be stored.
        total = reductions.SUM(dispatch.read(input).cast(dtypes.int64), attrs=axes)
        return dropping(dispatch.finished(total), axes, keepdim)
    return _reduce(reductions.SUM, accumulable("sum", input, dtype), axes, keepdim)


def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    axes = arguments.axes("prod", single("prod", dim), input.ndim)
    if dtype is dtypes.bool:
        return prod(input.bool(), dim, keepdim).bool()
    return _reduce(reductions.PROD, accumulable("prod", input, dtype), axes, keepdim)


def require_inexact(name: str, dtype: dtypes.dtype) -> None:
    if not dtype.is_inexact:
        raise RuntimeError(
            f"{name}: needs a floating-point tensor, not {dtype}; call .float() first"
        )


def mean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    require_inexact("mean", chosen := factories.resolved("mean", dtype, input.dtype))
    axes = arguments.axes("mean", dim, input.ndim)
    # The sum may be too large for a narrow float.
    total = sum(input, axes, keepdim, dtype=dtypes.promote_types(chosen, dtypes.float32))
    return promotion.as_dtype(total / float(_count(input, axes)), chosen)


def _nan_as_zero(input: Tensor) -> Tensor:
    return input.masked_fill(input.isnan(), 0) if input.dtype.is_inexact else input


def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The `sum` of the elements that are not NaN."""
    return sum(_nan_as_zero(input), dim, keepdim, dtype=dtype)


def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The `mean` of the elements that are not NaN."""
    require_inexact("nanmean", input.dtype)
    require_inexact("nanmean", factories.resolved("nanmean", dtype, input.dtype))
    return nansum(input, dim, keepdim, dtype=dtype) / sum(~input.isnan(), dim, keepdim)


def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    return sum(input != 0, dim)


def _wide_variance(
    name: str,
    input: Tensor,
    dim: Dims,
    unbiased: bool | None,
    keepdim: bool,
    correction: float | None,
) -> Tensor:
    require_inexact(name, input.dtype)
    if input.dtype.is_complex:
        re, im = (
            _wide_variance(name, part, dim, unbiased, keepdim, correction)
            for part in (input.real, input.imag)
        )
        return re + im
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError(f"{name}: give unbiased or correction, not both")
    axes = arguments.axes(name, dim, input.ndim)
    correction = int(unbiased is not False) if correction is None else correction
    # The rounding of a large mean would show up as variance: use float64, or else take it out.
    wide = promotion.as_dtype(input, dispatch.widest_float(input))
    deviation = wide - mean(wide, axes, keepdim=True)
    if wide.dtype is not dtypes.float64:
        deviation = deviation - mean(deviation, axes, keepdim=True)
    freedom = builtins.max(_count(input, axes) - correction, 0)
    return sum(deviation * deviation, axes, keepdim) / float(freedom)


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    variance = _wide_variance("var", input, dim, unbiased, keepdim, correction)
    return variance.to(input.dtype.to_real())


def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    variance = _wide_variance("std", input, dim, unbiased, keepdim, correction)
    return root(variance, 2).to(input.dtype.to_real())


def _with_mean(spread: Tensor, input: Tensor, dim: Dims, keepdim: bool) -> tuple[Tensor, Tensor]:
    return spread, mean(input, None if isinstance(dim, bool) else dim, keepdim)


def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    return _with_mean(
        var(input, dim, unbiased, keepdim, correction=correction), input, dim, keepdim
    )


def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    return _with_mean(
        std(input, dim, unbiased, keepdim, correction=correction), input, dim, keepdim
    )


def root(total: Tensor, degree: float) -> Tensor:
    """A root whose gradient at zero is zero rather than NaN."""
    is_zero, of_zero = total == 0, 0 if degree > 0 else math.inf
    return (total.masked_fill(is_zero, 1) ** (1 / degree)).masked_fill(is_zero, of_zero)


def _extremum(name: str, op: Primitive, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    axes = nonempty_axes(name, input, dim)
    return _reduce(op, input, axes, keepdim)


def nonempty_axes(name: str, input: Tensor, dim: Dims) -> Shape:
    axes = arguments.axes(name, dim, input.ndim)
    if _count(input, axes) == 0:
        over_all = dim is None or arguments.is_empty(dim)
        error = RuntimeError if over_all and not name.startswith("arg") else IndexError
        raise error(f"{name}: there are no elements to choose from in shape {input._shape}")
    return axes


def amax(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    return _extremum("amax", reductions.MAX, input, dim, keepdim)


def amin(input: Tensor, dim: Dims = (), keepdim: bool = False) -> Tensor:
    return _extremum("amin", reductions.MIN, input, dim, keepdim)


def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> MinAndMax:
    dim = single("aminmax", dim)
    both = (reductions.MIN, reductions.MAX)
    return MinAndMax(*(_extremum("aminmax", op, input, dim, keepdim) for op in both))


def _position(name: str, op: Primitive, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    axes = nonempty_axes(name, input, single(name, dim))
    if dim is not None and axes:
        found = dispatch.apply(reductions.ARG_EXTREMUM, (input,), (op, axes[0]))
        return dropping(found, axes, keepdim)
    flat = viewing.in_shape(input.detach(), (input.numel(),))
    found = dispatch.apply(reductions.ARG_EXTREMUM, (flat,), (op, 0))
    return viewing.in_shape(found, (1,) * input.ndim if keepdim else ())


def _numeric(name: str, input: Tensor) -> Tensor:
    if input.dtype is dtypes.bool:
        raise RuntimeError(f"{name}: not defined on truth values; call .int() first")
    return input


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first greatest element. NaN counts as greatest."""
    return _position("argmax", reductions.MAX, _numeric("argmax", input), dim, keepdim)


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first least element. NaN counts as least."""
    return _position("argmin", reductions.MIN, _numeric("argmin", input), dim, keepdim)


def _chosen(
    name: str, op: Primitive, input: Tensor, dim: Any, keepdim: bool
) -> Tensor | ValuesAndIndices:
    if dim is None:
        if keepdim:
            raise TypeError(f"{name}: keepdim needs a dim")
        return _extremum(name, op, input, None, False)
    axes, index = nonempty_axes(name, input, dim), _position(name, op, input, dim, True)
    values = dispatch.apply(indexing.GATHER, (input, index), axes[0]) if axes else input.clone()
    return ValuesAndIndices(dropping(values, axes, keepdim), dropping(index, axes, keepdim))


def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The greatest element; along `dim`, the greatest and their positions; or `maximum`."""
    if isinstance(dim, core.Tensor) and not keepdim:
        return arithmetic.maximum(input, dim)
    if other is not None:
        return arithmetic.maximum(input, other)
    return _chosen("max", reductions.MAX, input, dim, keepdim)


def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The least element; along `dim`, the least and their positions; or `minimum`."""
    if isinstance(dim, core.Tensor) and not keepdim:
        return arithmetic.minimum(input, dim)
    if other is not None:
        return arithmetic.minimum(input, other)
    return _chosen("min", reductions.MIN, input, dim, keepdim)


def _logical(name: str, op: Primitive, input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    axes = () if arguments.is_empty(dim) else arguments.axes(name, dim, input.ndim)
    if _count(input, axes):
        result = _reduce(op, input.bool(), axes, keepdim)
    else:
        result = factories.full_like(sum(input, axes, keepdim), name == "all", dtype=dtypes.bool)
    return result.to(dtypes.uint8) if input.dtype is dtypes.uint8 else result


def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _logical("any", reductions.MAX, input, dim, keepdim)


def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _logical("all", reductions.MIN, input, dim, keepdim)


def _normalised(op: Primitive, input: Tensor, dim: int, dtype: dtypes.dtype | None) -> Tensor:
    if dtype is not None:
        input = promotion.as_dtype(input, factories.resolved(op.name, dtype))
    promotion.require_floats(op.name, input)
    axis = arguments.axis(op.name, dim, input.ndim)
    if not input._shape:
        return viewing.in_shape(dispatch.apply(op, (input.unsqueeze(0),), 0), ())
    return dispatch.apply(op, (input,), axis)


def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """`exp(input)`, scaled to sum to 1 along `dim`."""
    return _normalised(SOFTMAX, input, dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    return _normalised(LOG_SOFTMAX, input, dim, dtype)


def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    input, axes = promotion.floating(input), arguments.axes("logsumexp", dim, input.ndim)
    if _count(input, axes) == 0:
        return sum(input, axes, keepdim).log()
    wide = promotion.as_dtype(input, promotion.unrounded(input.dtype))
    top = _reduce(reductions.MAX, wide.detach().real, axes, True)
    top = top.masked_fill(top.isinf(), 0)
    total = sum((wide - top).exp(), axes, True).log() + top
    return dropping(total.to(input.dtype), axes, keepdim)
