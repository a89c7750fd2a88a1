"""Initialisers. Each fills a tensor in place, unseen by autograd, and returns it.

A weight has shape `(out, in, *window)`. Its fan-in is `in * prod(window)`, the number of inputs
that feed one output, and its fan-out is `out * prod(window)`.
"""

from __future__ import annotations

import math

from rushlight.autograd import no_grad
from rushlight.nn._arguments import GeneratorLike
from rushlight.tensor import Tensor

__all__ = [
    "calculate_gain",
    "constant_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_FIXED_GAINS = {
    "linear": 1.0,
    "conv1d": 1.0,
    "conv2d": 1.0,
    "conv3d": 1.0,
    "conv_transpose1d": 1.0,
    "conv_transpose2d": 1.0,
    "conv_transpose3d": 1.0,
    "sigmoid": 1.0,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}

# The uniform distribution on [-b, b] has standard deviation b / sqrt(3).
_BOUND_PER_STD = math.sqrt(3)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on a weight's spread that makes up for what `nonlinearity` takes away.

    `param` is the negative slope of `"leaky_relu"`, 0.01 by default.
    """
    if nonlinearity in _FIXED_GAINS:
        return _FIXED_GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        known = ", ".join([*_FIXED_GAINS, "leaky_relu"])
        raise ValueError(f"calculate_gain: unknown nonlinearity {nonlinearity!r}; use {known}")
    slope = 0.01 if param is None else param
    if isinstance(slope, bool) or not isinstance(slope, int | float):
        raise ValueError(f"calculate_gain: the negative slope must be a number, not {slope!r}")
    return math.sqrt(2 / (1 + slope**2))


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    with no_grad():
        return tensor.fill_(val)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: GeneratorLike = None
) -> Tensor:
    """Draw from the uniform distribution on `[a, b)`."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: GeneratorLike = None
) -> Tensor:
    """Draw from the normal distribution."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Draw uniformly around zero, with `std = gain * sqrt(2 / (fan_in + fan_out))`."""
    bound = _BOUND_PER_STD * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Draw normally around zero, with `std = gain * sqrt(2 / (fan_in + fan_out))`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: GeneratorLike = None,
) -> Tensor:
    """Draw uniformly around zero, with `std = calculate_gain(nonlinearity, a) / sqrt(fan)`.

    `mode="fan_in"` preserves the variance of activations, and `"fan_out"` that of gradients.
    """
    bound = _BOUND_PER_STD * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: GeneratorLike = None,
) -> Tensor:
    """Draw normally around zero, with the same `std` as `kaiming_uniform_`."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    fan_in, fan_out = _calculate_fan_in_and_fan_out(tensor)
    fan = {"fan_in": fan_in, "fan_out": fan_out}.get(mode.lower())
    if fan is None:
        raise ValueError(f"kaiming initialisation: mode is 'fan_in' or 'fan_out', not {mode!r}")
    # Only an empty weight has a fan of zero, and any spread will do for that.
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


# Private, but custom layers written for PyTorch often call it by this name.
def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    shape = tuple(tensor.shape)
    if len(shape) < 2:
        raise ValueError(f"fan-in and fan-out need at least 2 dimensions, but the shape is {shape}")
    outputs, inputs, *window = shape
    return inputs * math.prod(window), outputs * math.prod(window)
