"""The random numbers that distributions shape into their samples."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rushlight.autograd.function import Function, once_differentiable
from rushlight.graph.primitive import Array
from rushlight.nn import functional as F
from rushlight.tensor import Tensor, arguments, dispatch, promotion, random

#: Each succeeds at least 19 times in 20. Should all fail, the first one that is positive stands.
_ATTEMPTS = 10
#: The integral for the gradient has so many points, and ends where its integrand is exp(-_DEPTH).
_POINTS, _DEPTH = 48, 25.0


def open_uniform(shape: Sequence[int], like: Tensor) -> Tensor:
    """Between 0 and 1 but never either, in the widest float of `like`'s device."""
    promotion.require_floats("sample", like)
    draw = random.Draw("sample", arguments.new_shape("sample", (shape,)), like.device, None)
    return dispatch.wrap(draw.inside(dispatch.widest_float(like)))


def gumbel(shape: Sequence[int], like: Tensor) -> Tensor:
    return (-(-open_uniform(shape, like).log()).log()).to(like.dtype)


def log_gamma(concentration: Tensor) -> Tensor:
    """Logarithms of standard gamma numbers, in the widest float, with their gradient.

    For a small concentration the numbers themselves would underflow.
    """
    promotion.require_floats("sample", concentration)
    drawn: Tensor = _LogGamma.apply(concentration.to(dispatch.widest_float(concentration)))
    return drawn


class _LogGamma(Function):
    @staticmethod
    def forward(ctx: Any, alpha: Tensor) -> Tensor:
        # Gamma(a) is Gamma(a + 1) * U ** (1 / a), and the method needs 1 or more.
        drawn = _by_rejection(alpha + 1) + open_uniform(alpha._shape, alpha).log() / alpha
        ctx.save_for_backward(alpha, drawn)
        return drawn

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> Tensor:
        return g * log_gamma_slope(*ctx.saved_tensors)


def _by_rejection(alpha: Tensor) -> Tensor:
    """Marsaglia and Tsang's method (2000), with all attempts made side by side."""
    d, shape = alpha.unsqueeze(-1) - 1 / 3, (*alpha._shape, _ATTEMPTS)
    z = random.randn(shape, dtype=alpha.dtype, device=alpha.device)
    step = z / (9 * d).sqrt()
    log_cube = 3 * step.log1p()
    accepted = open_uniform(shape, alpha).log() < 0.5 * z * z + d * (log_cube - log_cube.expm1())
    first = (accepted.int() + (step > -1).int()).argmax(-1, keepdim=True)
    return (d.log() + log_cube.gather(-1, first)).squeeze(-1)


def log_gamma_slope(alpha: Tensor, log_x: Tensor) -> Tensor:
    """The derivative of `log(x)` by `alpha`, if `x` is to stay the same quantile of Gamma(alpha).

    The density's derivative by `alpha` integrates to 0, so either tail gives that of the
    distribution function. In the one on the far side of `log(x) = digamma(alpha)` nothing cancels.
    With `t = x * exp(+-s)` the slope is then, for `s` from 0 up, the integral of

        exp(+-alpha * s - (t - x)) * (|log(x) - digamma(alpha)| + s)
    """
    alpha, log_x = alpha.unsqueeze(-1), log_x.unsqueeze(-1)
    gap = log_x - alpha.digamma()
    above = gap > 0
    # Upward it ends at log(1 + q + sqrt(2 q)) for q = _DEPTH / x, and downward at q + sqrt(2 q)
    # for q = _DEPTH / alpha.
    log_q, q = math.log(_DEPTH) - log_x, _DEPTH / alpha
    upward = F.softplus(log_q.logaddexp(0.5 * (log_q + math.log(2))))
    length = upward.where(above, q + (2 * q).sqrt())
    points, weights = (alpha.new_tensor(each) for each in _gauss_legendre())
    s = length * points
    distance = (log_x + s.where(above, 0)).exp() * -(-s).expm1()
    exponent = alpha * s - distance
    return (exponent.where(above, -exponent).exp() * (gap.abs() + s) * (length * weights)).sum(-1)


@functools.cache
def _gauss_legendre() -> tuple[Array, Array]:
    """Points and weights on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss(_POINTS)
    return (points + 1) / 2, weights / 2
