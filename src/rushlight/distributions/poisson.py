"""The Poisson distribution."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions.exp_family import ExponentialFamily
from rushlight.distributions.utils import broadcast_all
from rushlight.tensor import Tensor
from rushlight.tensor.distributions import poisson

__all__ = ["Poisson"]


class Poisson(ExponentialFamily):
    """The count `k` with probability `rate ** k * exp(-rate) / k!`."""

    support = constraints.nonnegative_integer
    arg_constraints = {"rate": constraints.nonnegative}  # noqa: RUF012
    _batched = ("rate",)

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        rate, count = broadcast_all(self.rate, self._checked(value))
        return count.xlogy(rate) - rate - (count + 1).lgamma()
