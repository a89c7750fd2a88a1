"""Helpers for writing distributions."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar, overload

from rushlight import dtypes
from rushlight.autograd import enable_grad
from rushlight.tensor import Tensor, factories, limits, random, viewing
from rushlight.tensor.placing import DeviceLike

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]


_Result = TypeVar("_Result")


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and the device of the first tensor."""
    if not all(isinstance(each, Tensor | numbers.Number) for each in values):
        kinds = ", ".join(type(each).__name__ for each in values)
        raise ValueError(f"broadcast_all: needs tensors and numbers, not {kinds}")
    first = next((each for each in values if isinstance(each, Tensor)), None)
    dtype, device = (None, None) if first is None else (first.dtype, first.device)
    tensors = tuple(
        each
        if isinstance(each, Tensor)
        else factories.scalar_tensor(each, dtype=dtype, device=device)
        for each in values
    )
    if len({each._shape for each in tensors}) > 1:
        return viewing.broadcast_tensors(*tensors)
    return tensors


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities far enough from 0 and 1 for their logits to be finite."""
    eps = limits.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """From log-odds, or from the log-weights of the classes along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of `logits_to_probs`, kept finite."""
    inside = clamp_probs(probs)
    return inside.log() - (-inside).log1p() if is_binary else inside.log()


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _standard_normal(shape: Sequence[int], dtype: dtypes.dtype, device: DeviceLike) -> Tensor:
    return random.randn(shape, dtype=dtype, device=device)


class lazy_property(Generic[_Result]):  # noqa: N801
    """A property that is computed once, with history even if first used under `no_grad`."""

    def __init__(self, wrapped: Callable[[Any], _Result]) -> None:
        self.wrapped = wrapped
        self.__doc__ = wrapped.__doc__

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> _Result: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | _Result:
        if instance is None:
            return self
        with enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value
