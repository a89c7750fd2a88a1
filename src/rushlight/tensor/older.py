"""Ops that PyTorch keeps for the sake of older scripts."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rushlight.dtypes import Number
from rushlight.engine.node import local
from rushlight.errors import user_stack_level
from rushlight.tensor import arguments, dispatch, factories, promotion
from rushlight.tensor.factories import DType
from rushlight.tensor.placing import DeviceLike

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def _deprecated(name: str, successor: str) -> None:
    warnings.warn(f"{name} is deprecated; use {successor}", stacklevel=user_stack_level())


def range(
    start: Number | Tensor,
    end: Number | Tensor,
    step: Number | Tensor = 1,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """`arange` that includes `end`, and gives floats by default."""
    _deprecated("range", "arange, which leaves out the end")
    first, last, stride = (factories.bound("range", each) for each in (start, end, step))
    if stride == 0 or not math.isfinite(last - first) or (last - first) * stride < 0:
        raise RuntimeError(f"range: cannot go from {first} to {last} in steps of {stride}")
    steps = factories.arange(int((last - first) / stride) + 1, device=device)
    result = (steps.double() * stride + first).to(factories.resolved("range", dtype))
    return result.requires_grad_(requires_grad)


def resize(input: Tensor, *sizes: int) -> Tensor:
    _deprecated("resize", "reshape")
    return input.reshape(arguments.new_shape("resize", sizes))


def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Pass each element through a Python function, which is slow."""
    if input.requires_grad:
        raise RuntimeError("apply_: the tensor requires grad; use detach() first")
    values = [callable(each) for each in input.flatten().tolist()]
    return input.copy_(factories.tensor(values, dtype=input.dtype).view(input._shape))


def set_(input: Tensor, source: Tensor | None = None) -> Tensor:
    """Share another tensor's elements, shape and strides, or without one become empty."""
    source = input.new_empty(0) if source is None else source
    promotion.require_same_dtype("set_", input, source)
    dispatch.require_same_device("set_", input, source)
    if local.recording.grad_enabled and (input.requires_grad or source.requires_grad):
        raise RuntimeError("set_: has no gradient; call it under no_grad")
    input.data = source
    return input
