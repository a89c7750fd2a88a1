"""Losses for targets that are quantities."""

import math
import warnings

from rushlight.engine.checks import require_nonzero
from rushlight.graph.control import Complaint
from rushlight.nn.functional._shared import floored, reduced, reduction_mode, widened
from rushlight.tensor import Tensor, dispatch, promotion
from rushlight.tensor.autocasting import in_float32

__all__ = [
    "gaussian_nll_loss",
    "huber_loss",
    "l1_loss",
    "mse_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
]


def _difference(name: str, input: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    promotion.require_tensors(name, input, target, *([] if weight is None else [weight]))
    if input._shape != target._shape:
        message = f"{name}: target {target._shape} is broadcast against input {input._shape}"
        warnings.warn(f"{message}, which is rarely meant", stacklevel=3)
    if weight is not None and weight._shape != input._shape:
        raise ValueError(f"{name}: weight {weight._shape} must be shaped like input {input._shape}")
    dtype = promotion.result_type(input, target)
    return promotion.as_dtype(input, dtype) - promotion.as_dtype(target, dtype)


def _weighted(losses: Tensor, weight: Tensor | None, mode: str) -> Tensor:
    if weight is None:
        return reduced(losses, mode)
    return (
        (losses * weight).sum() / weight.sum() if mode == "mean" else reduced(losses * weight, mode)
    )


@in_float32
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared difference."""
    mode = reduction_mode(reduction, size_average, reduce)
    errors = _difference("mse_loss", input, target, weight)
    promotion.require_floats("mse_loss", errors)
    return _weighted(errors * errors, weight, mode)


@in_float32
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute difference."""
    mode = reduction_mode(reduction, size_average, reduce)
    return _weighted(_difference("l1_loss", input, target, weight).abs(), weight, mode)


def _huber(name: str, errors: Tensor, delta: float) -> Tensor:
    errors = widened(name, errors)
    size = errors.abs()
    near = size < delta
    inner = errors.where(near, 0)
    return (0.5 * inner * inner).where(near, delta * (size - 0.5 * delta))


@in_float32
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared difference up to `delta`, and from there on its tangent."""
    if not delta > 0:
        raise RuntimeError(f"huber_loss: delta must be positive, not {delta}")
    errors = _difference("huber_loss", input, target, weight)
    losses = _huber("huber_loss", errors, delta).to(errors.dtype)
    return reduced(losses if weight is None else losses * weight, reduction_mode(reduction))


@in_float32
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute difference, with its corner rounded off within `beta`."""
    if not beta >= 0:
        raise RuntimeError(f"smooth_l1_loss: beta must not be negative, not {beta}")
    errors = _difference("smooth_l1_loss", input, target)
    losses = (
        (_huber("smooth_l1_loss", errors, beta) / beta).to(errors.dtype) if beta else errors.abs()
    )
    return reduced(losses, reduction_mode(reduction, size_average, reduce))


@in_float32
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`rate - target * log(rate)`. `full` adds Stirling's approximation of `log(target!)`."""
    promotion.require_tensors("poisson_nll_loss", input, target)
    rate, log_rate = (input.exp(), input) if log_input else (input, (input + eps).log())
    losses = rate - target * log_rate
    if full:
        log_factorial = target * target.log() - target + 0.5 * (2 * math.pi * target).log()
        losses.add_(log_factorial.masked_fill(target <= 1, 0))
    return reduced(losses, reduction_mode(reduction, size_average, reduce))


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """`(log(var) + (input - target) ** 2 / var) / 2`. `full` adds the constant `log(2 pi) / 2`.

    `var` may lack the input's last dimension, or have size 1 in any one of them.
    """
    name, mode = "gaussian_nll_loss", reduction_mode(reduction)
    promotion.require_tensors(name, input, target)
    if not isinstance(var, Tensor):
        var = input.new_full((), var).expand_as(input)
    require_nonzero(dispatch.read(~(var < 0)), Complaint(ValueError, f"{name}: var is negative"))
    if input.ndim and var._shape == input._shape[:-1]:
        var = var.unsqueeze(-1)
    unequal = [own for own, size in zip(var._shape, input._shape, strict=False) if own != size]
    if var.ndim != input.ndim or unequal not in ([], [1]):
        raise ValueError(f"{name}: var {var._shape} does not fit input {input._shape}")
    var = floored(var, eps)
    losses = 0.5 * (var.log() + (input - target) ** 2 / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, mode)
