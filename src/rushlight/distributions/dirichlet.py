"""The Dirichlet distribution."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._noise import log_gamma
from rushlight.distributions.exp_family import ExponentialFamily
from rushlight.tensor import Tensor, factories, limits

__all__ = ["Dirichlet"]


class Dirichlet(ExponentialFamily):
    """Shares that sum to 1, with a density in proportion to `prod(x ** (concentration - 1))`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}  # noqa: RUF012
    support = constraints.simplex
    has_rsample = True
    _batched = ("concentration",)

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.dim() < 1:
            raise ValueError("Dirichlet: the concentration needs a last dimension of classes")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Tensor:
        """The first corner, where no concentration reaches 1."""
        excess = (self.concentration - 1).clamp(min=0)
        corner = factories.arange(excess.size(-1), device=excess.device) == 0
        excess = excess + (corner & (self.concentration < 1).all(-1, keepdim=True))
        return excess / excess.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        alpha, total = self.concentration, self.concentration.sum(-1, keepdim=True)
        return alpha * (total - alpha) / (total * total * (total + 1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        alpha = self.concentration.expand(self._extended_shape(sample_shape))
        shares, bounds = log_gamma(alpha).softmax(-1).to(alpha.dtype), limits.finfo(alpha.dtype)
        return shares.clamp(bounds.tiny, 1 - bounds.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        return (self.concentration - 1).xlogy(self._checked(value)).sum(-1) - self._log_beta()

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_log()).sum(-1)

    def _log_beta(self) -> Tensor:
        """The logarithm of what the density is divided by."""
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self.concentration.sum(-1, keepdim=True).digamma()
