"""Normalisation layers."""

import math
from collections.abc import Sequence

from rushlight.engine.node import Node
from rushlight.graph.normalization import NORMALIZE, NORMALIZE_GROUPS, OVER_BATCH, OVER_FEATURES
from rushlight.graph.primitive import Primitive, Shape
from rushlight.nn.functional._shared import widened
from rushlight.tensor import Tensor, arguments, dispatch, limits, padding, promotion, strides
from rushlight.tensor.autocasting import in_float32_on_gpus
from rushlight.tensor.promotion import as_dtype

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "rms_norm",
]


def _fitted(name: str, input: Tensor, shape: Shape, **given: Tensor | None) -> Tensor:
    """The input in the dtype of the given tensors, which must all have `shape`.

    That is its own dtype, or float32 beside a narrow input.
    """
    for role, tensor in given.items():
        if tensor is None:
            continue
        if not isinstance(tensor, Tensor) or tensor.dtype is not input.dtype:
            if getattr(tensor, "dtype", None) is input.dtype.computed_as:
                input = as_dtype(input, tensor.dtype)
            promotion.require_same_dtype(name, input, tensor)
        if tensor._shape != shape:
            raise RuntimeError(
                f"{name}: {role} is {tensor._shape}, but input {input._shape} needs {shape}"
            )
    return input


def _normalize(
    op: Primitive,
    attrs: int,
    input: Tensor,
    shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    *,
    with_statistics: bool = True,
) -> list[Tensor]:
    dtype = input.dtype
    gain = Node().literal(1, dtype).expand(shape) if weight is None else as_dtype(weight, dtype)
    shift = Node().literal(0, dtype).expand(shape) if bias is None else as_dtype(bias, dtype)
    operands = input, gain, shift, promotion.number_node(eps, dtype)
    return dispatch.apply_several(op, operands, attrs, wanted=None if with_statistics else 1)


def _finished(result: Tensor, input: Tensor) -> Tensor:
    """A fresh result in the input's dtype, with its channels last if the input's are."""
    last = strides.suggests_channels_last(input._shape, input._strides)
    layout = strides.channels_last(input._shape) if last else None
    return dispatch.restrided(as_dtype(result, input.dtype), layout)


def _trailing(name: str, input: Tensor, normalized_shape: Sequence[int]) -> Shape:
    shape = arguments.integers(name, (normalized_shape,))
    if not shape or input._shape[-len(shape) :] != shape:
        error = ValueError if name == "rms_norm" and input.ndim < len(shape) else RuntimeError
        raise error(f"{name}: input {input._shape} does not end in {shape}")
    return shape


@in_float32_on_gpus
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise over the last dimensions, then scale and shift."""
    promotion.require_floats("layer_norm", input)
    shape = _trailing("layer_norm", input, normalized_shape)
    x = _fitted("layer_norm", input, shape, weight=weight, bias=bias)
    result = _normalize(
        NORMALIZE, OVER_FEATURES, x, shape, weight, bias, eps, with_statistics=False
    )[0]
    return as_dtype(result, input.dtype)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divide by the root of the mean square over the last dimensions, then scale.

    `eps` is by default the spacing at 1 of the type that the input is computed in.
    """
    promotion.require_tensors("rms_norm", input, *([] if weight is None else [weight]))
    x = input if input.dtype.is_complex else widened("rms_norm", input)
    shape = _trailing("rms_norm", input, normalized_shape)
    if weight is not None and weight._shape != shape:
        raise RuntimeError(f"rms_norm: weight is {weight._shape}, but must be {shape}")
    power = (x * x).mean(tuple(range(-len(shape), 0)), keepdim=True)
    result = x * (power + (limits.finfo(x.dtype).eps if eps is None else eps)).rsqrt()
    return _finished(result if weight is None else result * weight, input)


@in_float32_on_gpus
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each group of an example's channels, then scale and shift each channel."""
    promotion.require_floats(name := "group_norm", input)
    groups = arguments.integer(name, "num_groups", num_groups)
    if input.ndim < 2:
        raise RuntimeError(f"{name}: needs an input of shape (N, C, ...), not {input._shape}")
    channels = input._shape[1:2]
    if channels[0] % groups or groups < 0:
        raise RuntimeError(f"{name}: input {input._shape} does not have {groups} equal groups")
    if input.numel() == groups:
        raise ValueError(f"{name}: needs more than one value per group, got shape {input._shape}")
    x = _fitted(name, input, channels, weight=weight, bias=bias)
    return _finished(_normalize(NORMALIZE_GROUPS, groups, x, channels, weight, bias, eps)[0], input)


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
    name = "batch_norm"
    promotion.require_floats(name, input)
    if input._shape == (0,):
        return input.clone()
    channels = (input.size(1),)
    count = input._shape[0] * math.prod(input._shape[2:])
    if training and count == 1:
        raise ValueError(
            f"{name}: training needs more than one value per channel, got shape {input._shape}"
        )
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"{name}: eps must be positive, or outside training zero, not {eps}")
    x, running = _per_channel(name, input, running_mean, running_var, weight, bias, training)
    if not training:
        return _finished(_by_history(name, x, running, weight, bias, eps), input)
    result, mean, variance = _normalize(NORMALIZE, OVER_BATCH, x, channels, weight, bias, eps)
    if running and count:
        _follow(running, mean, variance, count, momentum)
    return _finished(result, input)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel of each example, then scale and shift.

    With `use_input_stats`, the running statistics move toward the mean of the examples' own.
    Without it, they are used instead.
    """
    name = "instance_norm"
    promotion.require_floats(name, input)
    count = math.prod(input._shape[2:])
    if use_input_stats and count == 1:
        raise ValueError(f"{name}: needs more than one position, got shape {input._shape}")
    x, running = _per_channel(name, input, running_mean, running_var, weight, bias, use_input_stats)
    if not use_input_stats:
        result = _by_history(name, x, running, weight, bias, eps)
    else:
        channels = input._shape[1:2]
        groups = max(channels[0], 1)
        result, mean, variance = _normalize(
            NORMALIZE_GROUPS, groups, x, channels, weight, bias, eps
        )
        if running and input.numel():
            _follow(running, mean.mean(0), variance.mean(0), count, momentum)
    return dispatch.restrided(as_dtype(result, input.dtype), None)


def _per_channel(
    name: str,
    input: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
) -> tuple[Tensor, list[Tensor]]:
    """The input, fitted to tensors with a value for each channel, and any running statistics."""
    channels = (input.size(1),)
    x = _fitted(
        name, input, channels, running_mean=mean, running_var=variance, weight=weight, bias=bias
    )
    if mean is not None and variance is not None:
        return x, [mean, variance]
    if not training:
        raise RuntimeError(f"{name}: needs running_mean and running_var outside training")
    if mean is not variance:
        raise ValueError(f"{name}: give both running_mean and running_var, or neither")
    return x, []


def _by_history(
    name: str,
    input: Tensor,
    running: list[Tensor],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    mean, variance = (each.detach() for each in running)
    spread = mean._shape + (1,) * (input.ndim - 2)
    scale = (widened(name, variance) + eps).rsqrt()
    scale = scale if weight is None else scale * weight
    result = (widened(name, input) - mean.view(spread)) * scale.view(spread)
    return result if bias is None else result + bias.view(spread)


def _follow(
    running: list[Tensor], mean: Tensor, variance: Tensor, count: int, momentum: float | Tensor
) -> None:
    """Move the running statistics toward a mean and a biased variance of `count` values."""
    unbiased = dispatch.read(variance) * promotion.number_node(count / (count - 1), variance.dtype)
    share = promotion.operand(momentum, running[0].dtype)
    share = dispatch.read(share) if isinstance(share, Tensor) else share
    kept = 1 - share
    for history, statistic in zip(running, (dispatch.read(mean), unbiased), strict=True):
        new = statistic.reshape(history._shape).cast(history.dtype)
        dispatch.store(history, share * new + kept * dispatch.read(history))


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`x / (k + alpha * s) ** beta`, where `s` is the mean square of `size` nearby channels."""
    name = "local_response_norm"
    promotion.require_tensors(name, input)
    if input.ndim < 3:
        raise ValueError(f"{name}: needs an input of shape (N, C, L, ...), not {input._shape}")
    if not input.numel():
        return input
    if size < 1:
        raise RuntimeError(f"{name}: size must be positive, not {size}")
    squares = padding.pad(input * input, (0, 0) * (input.ndim - 2) + (size // 2, (size - 1) // 2))
    totals = squares.unfold(1, size, 1).sum(-1)
    means = totals / size if input.dtype.is_inexact else totals // size
    return input / (k + alpha * means) ** beta
