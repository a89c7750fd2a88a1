"""Initialisers. Each fills a tensor in place, unseen by autograd, and returns it.

A weight has shape `(out, in, *window)`. Its fan-in is `in * prod(window)`, the number of inputs
that feed one output, and its fan-out is `out * prod(window)`.
"""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import ParamSpec

from rushlight.autograd import no_grad
from rushlight.errors import user_stack_level
from rushlight.nn._arguments import GeneratorLike
from rushlight.tensor import Tensor, factories, limits
from rushlight.tensor.linalg import factoring
from rushlight.tensor.special import ndtri

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "sparse_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_Arguments = ParamSpec("_Arguments")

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


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: GeneratorLike = None,
) -> Tensor:
    """Draw from the part of the normal distribution that lies in `[a, b]`."""
    if a > b or std <= 0:
        raise ValueError(f"trunc_normal_: needs a <= b and std > 0, got {a=}, {b=} and {std=}")
    # The distribution function is inverted in its lower tail, where floats are dense.
    scale = -std if a + b > 2 * mean else std
    low, high = sorted(math.erfc((mean - x) / scale / math.sqrt(2)) / 2 for x in (a, b))
    wide = tensor.dtype.computed_as
    precision = limits.finfo(wide)
    draws = tensor.new_empty(tensor.shape, dtype=wide).uniform_(generator=generator)
    # A share of 0 or 1 would land on a bound, which may be a hundred deviations away.
    shares = low + (high - low) * draws.clamp(min=precision.eps / 4)
    deviations = ndtri(shares.clamp(precision.tiny, 1 - precision.eps / 2))
    with no_grad():
        return tensor.copy_((mean + scale * deviations).clamp(a, b))


def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity, as far as its shape allows."""
    _require_rank("eye_", tensor, 2, 2)
    zeros_(tensor).detach().diagonal().fill_(1)
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass on as many of each group's channels as it can."""
    _require_rank("dirac_", tensor, 3, 5)
    if tensor.size(0) % groups:
        raise ValueError(f"dirac_: {groups} groups cannot share {tensor.size(0)} output channels")
    centres = zeros_(tensor).detach()[(..., *(size // 2 for size in tensor.shape[2:]))]
    centres.unflatten(0, (groups, -1)).diagonal(0, 1, 2).fill_(1)
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: GeneratorLike = None) -> Tensor:
    """Draw `gain` times a matrix whose rows or columns, whichever are fewer, are orthonormal.

    Dimensions after the first count as one.
    """
    _require_rank("orthogonal_", tensor, 2, math.inf)
    if not tensor.numel():
        return tensor
    shape = rows, columns = tensor.size(0), tensor[0].numel()
    draws = tensor.new_empty(sorted(shape, reverse=True), dtype=tensor.dtype.computed_as)
    tall = _orthonormal(draws.normal_(generator=generator)) * gain
    with no_grad():
        return tensor.copy_((tall.T if rows < columns else tall).reshape(tensor.shape))


def _orthonormal(matrix: Tensor) -> Tensor:
    """What Gram-Schmidt makes of the columns. QR's own choice of signs would be biased."""
    q, r = factoring.qr(matrix)
    diagonal = r.diagonal(0, -2, -1)
    result: Tensor = q * diagonal.sgn().where(diagonal != 0, 1).unsqueeze(-2)
    return result


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: GeneratorLike = None
) -> Tensor:
    """Draw normally around zero, and zero a random share `sparsity` of each column."""
    _require_rank("sparse_", tensor, 2, 2)
    order = uniform_(factories.empty_like(tensor), generator=generator).argsort(0)
    is_zero = order < math.ceil(sparsity * tensor.size(0))
    normal_(tensor, 0.0, std, generator).detach().masked_fill_(is_zero, 0)
    return tensor


def _require_rank(name: str, tensor: Tensor, least: int, most: float) -> None:
    if not least <= tensor.ndim <= most:
        wanted = (
            least if least == most else f"{least} or more" if most > 5 else f"{least} to {most}"
        )
        raise ValueError(f"{name}: needs {wanted} dimensions, but the shape is {tensor._shape}")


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
    fan = _calculate_correct_fan(tensor, mode)
    # Only an empty weight has a fan of zero, and any spread will do for that.
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


# These two are private, but custom layers written for PyTorch often call them by these names.
def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"kaiming initialisation: mode is 'fan_in' or 'fan_out', not {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    shape = tuple(tensor.shape)
    if len(shape) < 2:
        raise ValueError(f"fan-in and fan-out need at least 2 dimensions, but the shape is {shape}")
    outputs, inputs, *window = shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _older_name(function: Callable[_Arguments, Tensor]) -> Callable[_Arguments, Tensor]:
    @functools.wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Tensor:
        message = f"init.{function.__name__[:-1]} is deprecated; use init.{function.__name__}"
        warnings.warn(message, FutureWarning, stacklevel=user_stack_level())
        return function(*args, **kwargs)

    return call


constant = _older_name(constant_)
dirac = _older_name(dirac_)
eye = _older_name(eye_)
kaiming_normal = _older_name(kaiming_normal_)
kaiming_uniform = _older_name(kaiming_uniform_)
normal = _older_name(normal_)
orthogonal = _older_name(orthogonal_)
sparse = _older_name(sparse_)
uniform = _older_name(uniform_)
xavier_normal = _older_name(xavier_normal_)
xavier_uniform = _older_name(xavier_uniform_)
