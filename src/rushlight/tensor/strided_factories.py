"""New tensors with strides that the caller chooses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rushlight.graph.shapes import dense_strides, is_dense
from rushlight.tensor import arguments, dispatch, factories, strides
from rushlight.tensor.placing import DeviceLike

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor
    from rushlight.tensor.factories import DType


def empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    name = "empty_strided"
    shape, steps = arguments.new_shape(name, (size,)), arguments.integers(name, (stride,))
    if len(steps) != len(shape) or min(steps, default=0) < 0:
        raise RuntimeError(f"{name}: shape {shape} cannot have strides {steps}")
    if 0 in shape or is_dense(shape, steps):
        result = factories.empty(shape, dtype=dtype, device=device)
        dispatch.restrided(result, strides.abridged(shape, steps))
    else:
        storage = factories.empty(strides.span(shape, steps), dtype=dtype, device=device)
        result = storage.as_strided(shape, steps).detach()
    return result.requires_grad_(requires_grad)


def empty_permuted(
    size: Sequence[int],
    physical_layout: Sequence[int],
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Without gaps, and with its dimensions in this order in memory, the outermost first."""
    name = "empty_permuted"
    shape, order = arguments.new_shape(name, (size,)), arguments.integers(name, (physical_layout,))
    if sorted(order) != list(range(len(shape))):
        raise RuntimeError(f"{name}: {order} is no order of the dimensions of {shape}")
    steps = dense_strides(shape, order)
    return empty_strided(shape, steps, dtype=dtype, device=device, requires_grad=requires_grad)


def new_empty_strided(
    input: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    chosen, device = dtype or input.dtype, factories.beside(input, device)
    return empty_strided(size, stride, dtype=chosen, device=device, requires_grad=requires_grad)
