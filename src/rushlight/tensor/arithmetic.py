"""Elementwise arithmetic on two or more operands, with broadcasting and type promotion."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rushlight import dtypes
from rushlight.engine.checks import require_nonzero
from rushlight.graph import elementwise as ew
from rushlight.graph.control import Complaint
from rushlight.graph.primitive import Primitive
from rushlight.tensor import core, dispatch, factories, promotion, unary
from rushlight.tensor.dispatch import pointwise
from rushlight.tensor.promotion import TensorOrNumber, promoted
from rushlight.tensor.sparse import arithmetic as sparse_arithmetic, layouts as sparse_layouts

if TYPE_CHECKING:
    from rushlight.dtypes import Number
    from rushlight.tensor.core import Tensor

_BY_ZERO = Complaint(RuntimeError, "ZeroDivisionError: integer division by zero")


def _scaled(name: str, operand: Any, alpha: Any) -> Any:
    if alpha.__class__ is int and alpha == 1:
        return operand
    if _is_sparse(operand):
        return sparse_layouts.with_values(operand, lambda values: _scaled(name, values, alpha))
    is_tensor = isinstance(alpha, core.Tensor) and not alpha._shape
    dtype = alpha.dtype if is_tensor else promotion.number_dtype(alpha)
    if dtype.rank > max(operand.dtype.rank, 1):
        raise RuntimeError(f"{name}: alpha cannot be a float when the tensors are {operand.dtype}")
    op = ew.bitwise_and if operand.dtype is dtypes.bool else ew.mul
    if is_tensor:  # it stands for a number, so it gets no gradient
        return pointwise(op, operand, promotion.as_dtype(alpha.detach(), operand.dtype))
    return pointwise(op, operand, promotion.number_node(alpha, operand.dtype))


def _is_sparse(value: object) -> bool:
    return getattr(value, "_sparse", None) is not None


def _is_truth(value: object) -> bool:
    return value.__class__ is bool or getattr(value, "dtype", None) is dtypes.bool


def add(input: TensorOrNumber, other: TensorOrNumber, *, alpha: Number = 1) -> Tensor:
    """`input + alpha * other`."""
    a, b = promoted(input, other)
    b = _scaled("add", b, alpha)
    if _is_sparse(a) or _is_sparse(b):
        return sparse_arithmetic.add(a, b)
    return pointwise(ew.bitwise_or if a.dtype is dtypes.bool else ew.add, a, b)


def sub(input: TensorOrNumber, other: TensorOrNumber, *, alpha: Number = 1) -> Tensor:
    """`input - alpha * other`."""
    if _is_truth(input) or _is_truth(other):
        raise RuntimeError("sub: truth values cannot be subtracted; use ^ or ~, or convert them")
    a, b = promoted(input, other)
    if _is_sparse(b) or _is_sparse(a):
        return sparse_arithmetic.add(a, -_scaled("sub", b, alpha))
    return pointwise(ew.sub, a, _scaled("sub", b, alpha))


def rsub(input: Tensor, other: TensorOrNumber, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    return sub(other, input, alpha=alpha)


def mul(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    if _is_sparse(input) or _is_sparse(other):
        return sparse_arithmetic.mul(input, other)
    a, b = promoted(input, other)
    return _by_factor(ew.bitwise_and if a.dtype is dtypes.bool else ew.mul, a, b, other)


def _by_factor(op: Primitive, a: Any, b: Any, factor: object) -> Tensor:
    """`op(a, b)`, where `b` is `factor` promoted.

    A factor without dimensions is not rounded to a narrow float, which could not hold a loss scale.
    """
    if b is factor or b.shape or not isinstance(factor, core.Tensor):
        return pointwise(op, a, b)
    wide = promotion.unrounded(a.dtype)
    if wide is a.dtype or not isinstance(a, core.Tensor):
        return pointwise(op, a, b)
    result = pointwise(op, promotion.as_dtype(a, wide), promotion.as_dtype(factor, wide))
    return promotion.as_dtype(result, a.dtype)


def div(
    input: TensorOrNumber,
    other: TensorOrNumber,
    *,
    rounding_mode: Literal["trunc", "floor"] | None = None,
) -> Tensor:
    if rounding_mode is None:
        if _is_sparse(input):
            return sparse_arithmetic.div(input, other)
        return _by_factor(ew.div, *promoted(input, other, to_float=True), other)
    if rounding_mode == "floor":
        return floor_divide(input, other)
    if rounding_mode != "trunc":
        raise RuntimeError(f"div: rounding_mode is None, 'trunc' or 'floor', not {rounding_mode!r}")
    a, b = promoted(input, other)
    if a.dtype.is_floating_point:
        return pointwise(ew.trunc_divide, a, b)
    return pointwise(ew.floor_divide, pointwise(ew.sub, a, _dividing(ew.fmod, input, other)), b)


def true_divide(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    return div(input, other)


def _dividing(op: Primitive, input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    a, b = promoted(input, other)
    if a.dtype is dtypes.bool:
        raise NotImplementedError(f"{op}: truth values cannot be divided")
    if not a.dtype.is_floating_point and 0 not in a.shape:
        require_nonzero(dispatch.read(b) if isinstance(b, core.Tensor) else b, _BY_ZERO)
    return pointwise(op, a, b)


def floor_divide(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    return _dividing(ew.floor_divide, input, other)


def remainder(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    """What `%` gives: a result with the sign of `other`."""
    return _dividing(ew.remainder, input, other)


def fmod(input: TensorOrNumber, other: TensorOrNumber) -> Tensor:
    """The remainder with the sign of `input`."""
    return _dividing(ew.fmod, input, other)


def pow(input: TensorOrNumber, exponent: TensorOrNumber) -> Tensor:
    x, y = promoted(input, exponent)
    if isinstance(exponent, int | float | np.integer) and isinstance(x, core.Tensor):
        if exponent < 0 and not x.dtype.is_inexact:
            raise RuntimeError("pow: integers cannot be raised to a negative power")
        if not x.dtype.is_inexact:
            promotion.checked_number("pow", exponent, x.dtype)
        match exponent:
            case 1:
                return pointwise(ew.copy, x)
            case 2:
                return mul(x, x)
            case 3:
                return mul(mul(x, x), x)
            case 0.5:
                return unary.sqrt(x)
            case -0.5:
                return unary.rsqrt(x)
            case -1:
                return unary.reciprocal(x)
    if x.dtype is dtypes.bool:
        raise NotImplementedError("pow: truth values have no powers")
    return pointwise(ew.power, x, y)


def float_power(input: TensorOrNumber, exponent: TensorOrNumber) -> Tensor:
    """`pow` in double precision."""
    dtype = dtypes.promote_types(promotion.result_type(input, exponent), dtypes.float64)
    base, power = (x.to(dtype) if isinstance(x, core.Tensor) else x for x in (input, exponent))
    return pow(base, power)


def float_power_(input: Tensor, exponent: TensorOrNumber) -> Tensor:
    result = float_power(input, exponent)
    if result.dtype is not input.dtype:
        raise RuntimeError(f"float_power_: needs a {result.dtype} tensor, not {input.dtype}")
    return dispatch.assign("float_power_", input, result)


def square(input: Tensor) -> Tensor:
    return pow(input, 2)


def maximum(input: Tensor, other: Tensor) -> Tensor:
    promotion.require_tensors("maximum", other)
    return pointwise(ew.maximum, *promoted(input, other))


def minimum(input: Tensor, other: Tensor) -> Tensor:
    promotion.require_tensors("minimum", other)
    return pointwise(ew.minimum, *promoted(input, other))


def fmax(input: Tensor, other: Tensor) -> Tensor:
    """`maximum`, except that a number wins over NaN."""
    promotion.require_tensors("fmax", other)
    return input.where((input >= other) | other.isnan(), other)


def fmin(input: Tensor, other: Tensor) -> Tensor:
    """`minimum`, except that a number wins over NaN."""
    promotion.require_tensors("fmin", other)
    return input.where((input <= other) | other.isnan(), other)


def clamp(
    input: Tensor, min: TensorOrNumber | None = None, max: TensorOrNumber | None = None
) -> Tensor:
    bounds = {op: x for op, x in ((ew.at_least, min), (ew.at_most, max)) if x is not None}
    if not bounds:
        raise RuntimeError("clamp: give at least one of min and max")
    dtype = promotion.result_type(input, *bounds.values())
    limits = [
        promotion.as_dtype(each, dtype)
        if isinstance(each, core.Tensor)
        else promotion.checked_number("clamp", each, dtype)
        for each in bounds.values()
    ]
    result = promotion.as_dtype(input, dtype)
    for op, limit in zip(bounds, limits, strict=True):
        result = dispatch.apply(op, (result, limit))
    return dispatch.in_order_of(result, input, *limits)


def clamp_min(input: Tensor, min: TensorOrNumber) -> Tensor:
    return clamp(input, min=min)


def clamp_max(input: Tensor, max: TensorOrNumber) -> Tensor:
    return clamp(input, max=max)


def lerp(input: Tensor, end: Tensor, weight: TensorOrNumber) -> Tensor:
    """`input + weight * (end - input)`, exact at both ends."""
    promotion.require_same_dtype("lerp", input, end)
    if not input.dtype.is_inexact:
        raise NotImplementedError(f"lerp: needs a floating-point tensor, not {input.dtype}")
    if isinstance(weight, core.Tensor) and weight._shape:
        promotion.require_same_dtype("lerp", input, weight)
    wide = promotion.unrounded(input.dtype)
    start, end, share = (factories.as_operand_tensor(x, wide) for x in (input, end, weight))
    span = end - start
    result = (start + share * span).where(share.abs() < 0.5, end - span * (1 - share))
    return promotion.as_dtype(result, input.dtype)


def _add_combined(name: str, op: Primitive, value: Number, *tensors: Tensor) -> Tensor:
    """`a + op(value * b, c)`, in the dtype of the result, or in float32 if that is narrower."""
    dtype = promotion.result_type(*tensors)
    if dtype is dtypes.bool:
        raise NotImplementedError(f"{name}: not defined on truth values")
    wide = promotion.unrounded(dtype)
    a, b, c = (promotion.as_dtype(each, wide) for each in tensors)
    scaled = dispatch.apply(ew.mul, (factories.filler(name, value, wide), b))
    result = dispatch.apply(ew.add, (a, dispatch.apply(op, (scaled, c))))
    return dispatch.in_order_of(promotion.as_dtype(result, dtype), *tensors)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    promotion.require_tensors("addcmul", tensor1, tensor2)
    return _add_combined("addcmul", ew.mul, value, input, tensor1, tensor2)


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
    promotion.require_tensors("addcdiv", tensor1, tensor2)
    if not tensor1.dtype.is_inexact and not tensor2.dtype.is_inexact:
        raise RuntimeError("addcdiv: cannot divide integers; convert one of them to a float")
    return _add_combined("addcdiv", ew.div, value, input, tensor1, tensor2)
