"""Bring tensors and Python numbers to the one dtype that an op computes in."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.engine.node import Node, scalar
from rushlight.engine.trace import fed
from rushlight.engine.varying import VaryingFloat
from rushlight.graph import elementwise
from rushlight.tensor import core, dispatch, factories, metadata
from rushlight.tensor.sparse import layouts as sparse_layouts

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

TensorOrNumber: TypeAlias = "Tensor | Number"

_rank_of = attrgetter("rank")
_FOREIGN_OPERANDS = float, int, complex, np.generic, np.ndarray, VaryingFloat


def is_operand(value: object) -> bool:
    return isinstance(value, (_FOREIGN_OPERANDS, core.Tensor))


def number_dtype(number: object) -> dtypes.dtype:
    if type(number) is int and number.bit_length() < 64:
        return dtypes.int64
    if isinstance(number, (bool, np.bool_)):
        return dtypes.bool
    if isinstance(number, (int, np.integer)):
        if not -(1 << 63) <= int(number) < 1 << 64:
            raise OverflowError(f"the integer {number} does not fit in 64 bits")
        return dtypes.int64
    if isinstance(number, (float, np.floating, VaryingFloat)):
        return metadata.get_default_dtype()
    if isinstance(number, complex | np.complexfloating):
        return metadata.get_default_dtype().to_complex()
    raise TypeError(f"expected a tensor or a number, got {type(number).__name__}")


def number_node(number: Any, dtype: dtypes.dtype) -> Node:
    if number.__class__ is VaryingFloat:
        node = fed(lambda: [number.current()], dtype.to_real())[0]
        return cast(Node, node.cast(dtype))
    if number.__class__ is not float and number_dtype(number).is_complex and not dtype.is_complex:
        if number.imag and dtype is not dtypes.bool:
            raise RuntimeError(f"{number} cannot be converted to {dtype} without loss")
        number = number if dtype is dtypes.bool else number.real
    return scalar(number, dtype)


def result_type(*operands: TensorOrNumber) -> dtypes.dtype:
    """Tensors with dimensions decide, then those without, then numbers.

    A later group counts only if it holds a higher kind: complex numbers over floats over integers
    over truth values. Floats that it makes complex keep their precision.
    """
    groups: list[dtypes.dtype | None] = [None, None, None]
    for each in operands:
        if isinstance(each, core.Tensor):
            group, dtype = (0 if each._shape else 1), each.dtype
        else:
            group, dtype = 2, number_dtype(each)
        groups[group] = dtypes.promote_types(groups[group] or dtype, dtype)
    result = max(filter(None, groups), key=_rank_of)
    if result.is_complex:
        return next(each for each in groups if each and each.is_inexact).to_complex()
    return result


def as_dtype(tensor: Tensor, dtype: dtypes.dtype) -> Tensor:
    if tensor.dtype is dtype:
        return tensor
    if tensor._sparse is not None:
        return sparse_layouts.with_values(tensor, lambda values: as_dtype(values, dtype))
    return dispatch.apply(elementwise.cast, (tensor,), dtype, dispatch.strides_like(tensor))


def floating(tensor: Tensor) -> Tensor:
    if tensor.dtype.is_inexact:
        return tensor
    return as_dtype(tensor, metadata.get_default_dtype())


def unrounded(dtype: dtypes.dtype) -> dtypes.dtype:
    """The dtype for the inner steps of a composite op: float32 in place of a narrower float."""
    return dtype if dtype.is_complex else dtype.computed_as


def operand(value: Any, dtype: dtypes.dtype) -> Any:
    return as_dtype(value, dtype) if isinstance(value, core.Tensor) else number_node(value, dtype)


def promoted(a: Any, b: Any, *, to_float: bool = False) -> tuple[Any, Any]:
    """Two operands of one dtype, each a tensor or a scalar node."""
    if isinstance(a, core.Tensor):
        is_float = a.dtype.is_floating_point
        if is_float and (b.__class__ is float or (b.__class__ is int and b.bit_length() < 64)):
            return a, scalar(b, a.dtype)
        if isinstance(b, core.Tensor) and b.dtype is a.dtype and (is_float or not to_float):
            return a, b
    elif a.__class__ in (float, int) and isinstance(b, core.Tensor) and b.dtype.is_floating_point:
        return number_node(a, b.dtype), b
    a = factories.tensor(a, device="cpu") if isinstance(a, np.ndarray) else a
    b = factories.tensor(b, device="cpu") if isinstance(b, np.ndarray) else b
    dtype = result_type(a, b)
    if to_float and not dtype.is_inexact:
        dtype = metadata.get_default_dtype()
    return operand(a, dtype), operand(b, dtype)


def require_tensors(name: str, *tensors: object) -> None:
    for each in tensors:
        if not isinstance(each, core.Tensor):
            raise TypeError(f"{name}: expected a tensor, got {type(each).__name__}")


def require_same_dtype(name: str, *tensors: Tensor) -> None:
    for each in tensors:
        if not isinstance(each, core.Tensor) or each.dtype is not tensors[0].dtype:
            require_tensors(name, *tensors)
            raise RuntimeError(
                f"{name}: operands must have one dtype, not {tensors[0].dtype} and {each.dtype}; "
                "convert one with .to(dtype)"
            )


def require_floats(name: str, *tensors: Tensor) -> None:
    require_same_dtype(name, *tensors)
    if not tensors[0].dtype.is_floating_point:
        raise NotImplementedError(f"{name}: needs a floating-point tensor, not {tensors[0].dtype}")


def checked_number(name: str, number: Any, dtype: dtypes.dtype) -> Node:
    """A number that is to be stored in a tensor, which must be able to hold it."""
    if not isinstance(number, VaryingFloat) and dtype is not dtypes.bool:
        number_dtype(number)
        if dtype.is_inexact:
            fits = not float(dtypes.float_limits(dtype).max) < abs(number) < np.inf
        else:
            low, high = dtypes.bounds(dtype)
            wraps = not dtype.is_signed and not isinstance(number, float)
            fits = (-high if wraps else low) <= number.real <= high
        if not fits:
            raise RuntimeError(f"{name}: {number} cannot be converted to {dtype} without overflow")
    return number_node(number, dtype)
