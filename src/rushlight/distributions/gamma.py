"""The gamma distribution."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._noise import log_gamma
from rushlight.distributions.exp_family import ExponentialFamily
from rushlight.distributions.utils import broadcast_all
from rushlight.tensor import Tensor, factories, limits

__all__ = ["Gamma"]


class Gamma(ExponentialFamily):
    """With a density in proportion to `x ** (concentration - 1) * exp(-rate * x)`."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}  # noqa: RUF012
    support = constraints.nonnegative
    has_rsample = True
    _batched = ("concentration", "rate")

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.concentration / self.rate**2

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        alpha = self.concentration.expand(self._extended_shape(sample_shape))
        drawn = log_gamma(alpha).exp().to(alpha.dtype) / self.rate
        return drawn.clamp(min=limits.finfo(drawn.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        alpha, rate = self.concentration, self.rate
        x = self._checked(factories.as_tensor(value, rate.dtype, rate.device))
        return alpha.xlogy(rate) + (alpha - 1).xlogy(x) - rate * x - alpha.lgamma()

    def entropy(self) -> Tensor:
        alpha = self.concentration
        return alpha - self.rate.log() + alpha.lgamma() + (1 - alpha) * alpha.digamma()
