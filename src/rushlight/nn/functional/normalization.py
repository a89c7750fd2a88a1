"""Normalisation layers."""

import math
from collections.abc import Sequence

from rushlight.engine.node import Node
from rushlight.graph.normalization import NORMALIZE, OVER_BATCH, OVER_FEATURES
from rushlight.graph.primitive import Shape
from rushlight.nn.functional._shared import widened
from rushlight.tensor import Tensor, arguments, dispatch, promotion, strides

__all__ = ["batch_norm", "layer_norm"]


def _require_shape(name: str, input: Tensor, shape: Shape, **given: Tensor | None) -> None:
    for role, tensor in given.items():
        if tensor is not None:
            promotion.require_same_dtype(name, input, tensor)
            if tensor._shape != shape:
                raise RuntimeError(
                    f"{name}: {role} is {tensor._shape}, but input {input._shape} needs {shape}"
                )


def _normalize(
    over: int, input: Tensor, shape: Shape, weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor]:
    affine = [
        Node().literal(neutral, input.dtype).expand(shape) if given is None else given
        for given, neutral in ((weight, 1), (bias, 0))
    ]
    operands = input, *affine, promotion.number_node(eps, input.dtype)
    return dispatch.apply_several(NORMALIZE, operands, over)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise over the last dimensions, then scale and shift."""
    promotion.require_floats("layer_norm", input)
    shape = arguments.integers("layer_norm", (normalized_shape,))
    if not shape or input._shape[-len(shape) :] != shape:
        raise RuntimeError(f"layer_norm: input {input._shape} does not end in {shape}")
    _require_shape("layer_norm", input, shape, weight=weight, bias=bias)
    return _normalize(OVER_FEATURES, input, shape, weight, bias, eps)[0]


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel, which is dimension 1, then scale and shift.

    In training it uses the batch's statistics and moves the running ones toward them.
    """
    promotion.require_floats("batch_norm", input)
    if input._shape == (0,):
        return input.clone()
    channels = (input.size(1),)
    count = input._shape[0] * math.prod(input._shape[2:])
    if training and count == 1:
        raise ValueError(
            f"batch_norm: training needs more than one value per channel, got shape {input._shape}"
        )
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm: eps must be positive, or outside training zero, not {eps}")
    _require_shape(
        "batch_norm",
        input,
        channels,
        running_mean=running_mean,
        running_var=running_var,
        weight=weight,
        bias=bias,
    )
    if training:
        if (running_mean is None) != (running_var is None):
            raise ValueError("batch_norm: give both running_mean and running_var, or neither")
        result, mean, variance = _normalize(OVER_BATCH, input, channels, weight, bias, eps)
        if running_mean is not None and running_var is not None and count:
            _follow(running_mean, mean, momentum)
            _follow(running_var, variance * (count / (count - 1)), momentum)
    else:
        if running_mean is None or running_var is None:
            raise RuntimeError("batch_norm: needs running_mean and running_var outside training")
        spread = channels + (1,) * (input.ndim - 2)
        scale = (widened("batch_norm", running_var.detach()) + eps).rsqrt()
        scale = scale if weight is None else scale * weight
        result = (widened("batch_norm", input) - running_mean.detach().view(spread)) * scale.view(
            spread
        )
        result = (result if bias is None else result + bias.view(spread)).to(input.dtype)
    last = strides.suggests_channels_last(input._shape, input._strides)
    return dispatch.restrided(result, strides.channels_last(input._shape) if last else None)


def _follow(running: Tensor, statistic: Tensor, momentum: float | Tensor) -> None:
    old, new = dispatch.read(running), dispatch.read(statistic).reshape(running._shape)
    share = promotion.operand(momentum, running.dtype)
    share = dispatch.read(share) if isinstance(share, Tensor) else share
    dispatch.store(running, share * new + (1 - share) * old)
