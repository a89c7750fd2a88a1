"""Limit the size of gradients, without reading a value, so that a step stays one graph."""

from __future__ import annotations

import functools
import math
import operator
import warnings
from collections.abc import Iterable
from types import GeneratorType

from rushlight import dtypes
from rushlight.autograd import no_grad
from rushlight.errors import user_stack_level
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.tensor import Tensor, assembling, dispatch, factories, norms, promotion, reducing
from rushlight.tensor.sparse import parts, patterns

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "get_total_norm",
]


def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the tensors' elements, taken as one vector, on the first one's device.

    `error_if_nonfinite` reads the result, which ends the graph and rules out `capture`.
    """
    listed, order = _listed(tensors), float(norm_type)
    if not listed:
        return factories.tensor(0.0)
    if order <= 0 and any(each._sparse is not None for each in listed):
        raise NotImplementedError(
            f"get_total_norm: norm_type={order} is not supported for sparse tensors"
        )
    with no_grad():
        total = _total_norm(listed, order)
    if error_if_nonfinite and not math.isfinite(value := total.item()):
        raise RuntimeError(
            f"get_total_norm: the norm of order {order} is {value}, which is non-finite; "
            "pass error_if_nonfinite=False to scale the gradients by it all the same"
        )
    return total


def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    total_norm: Tensor,
    foreach: bool | None = None,
) -> None:
    """Scale the gradients by `min(1, max_norm / (total_norm + 1e-6))`."""
    with no_grad():
        factor = (max_norm / (total_norm + 1e-6)).clamp(max=1.0)
        for grad in _gradients(_listed(parameters)):
            values = grad._holder
            values.mul_(dispatch.moved(factor, values._storage.device))


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients down so that their joint norm is at most `max_norm`.

    Returns the norm that they had before. Sparse gradients stay sparse.
    """
    listed = _listed(parameters)
    if not listed and isinstance(parameters, GeneratorType):
        warnings.warn(
            "clip_grad_norm_: the generator of parameters is empty or used up, so nothing is "
            "clipped; call parameters() again, or keep a list",
            stacklevel=user_stack_level(),
        )
    total = get_total_norm(_gradients(listed), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return total


def clip_grad_norm(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The older name of `clip_grad_norm_`."""
    message = "clip_grad_norm is deprecated; use clip_grad_norm_"
    warnings.warn(message, FutureWarning, stacklevel=user_stack_level())
    return clip_grad_norm_(parameters, max_norm, norm_type, error_if_nonfinite)


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamp every element of the gradients to `±clip_value`. Sparse gradients stay sparse."""
    with no_grad():
        for grad in _gradients(_listed(parameters)):
            if grad._sparse is not None:
                grad._holder.copy_(_merged_values(grad))
            grad._holder.clamp_(-clip_value, clip_value)


def _listed(tensors: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [grad for each in parameters if (grad := each.grad) is not None]


def _total_norm(tensors: list[Tensor], order: float) -> Tensor:
    device = tensors[0]._holder._storage.device
    dtype = functools.reduce(dtypes.promote_types, {each.dtype.to_real() for each in tensors})
    elements = [each if each._sparse is None else _merged_values(each) for each in tensors]
    if order == 2:
        squares = (dispatch.moved(_sum_of_squares(each), device) for each in elements)
        return functools.reduce(operator.add, squares).sqrt().to(dtype)
    sizes = [dispatch.moved(_norm(each, order), device).to(dtype) for each in elements]
    return _norm(assembling.stack(sizes), order)


def _merged_values(sparse: Tensor) -> Tensor:
    """The values, with those of each index summed where it first appears and zeros elsewhere.

    Unlike `coalesce`, this keeps every shape fixed, so it reads nothing.
    """
    pattern, values = parts.parts_of("clipping", sparse)
    if pattern.is_coalesced:
        return values
    firsts = dispatch.apply(FIRST_OCCURRENCE, (patterns.positions(pattern),))
    return patterns.added_at(factories.zeros_like(values), firsts, values)


def _sum_of_squares(tensor: Tensor) -> Tensor:
    reducing.require_inexact("get_total_norm", tensor.dtype)
    real = tensor.abs() if tensor.dtype.is_complex else tensor
    wide = promotion.as_dtype(real, real.dtype.computed_as)
    return (wide * wide).sum()


def _norm(tensor: Tensor, order: float) -> Tensor:
    return norms.vector_norm("get_total_norm", tensor, order, None, False)
