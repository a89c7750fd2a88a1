"""What the distributions with a location and a scale have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._noise import open_uniform
from rushlight.distributions.distribution import Distribution
from rushlight.distributions.utils import broadcast_all
from rushlight.tensor import Tensor
from rushlight.tensor.metadata import Size


class LocationScale(Distribution):
    """`loc + scale * z`. A subclass describes the distribution of `z`, whose mode is 0."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}  # noqa: RUF012
    support = constraints.real
    has_rsample = True
    _batched: tuple[str, ...] = ("loc", "scale")

    _unit_mean = 0.0
    _unit_variance: float
    _unit_entropy: float

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc + self._unit_mean * self.scale if self._unit_mean else self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._unit_variance * self.scale**2

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(self._unit_variance) * self.scale

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self._draw(self._extended_shape(sample_shape)) * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density(self._standardised(value)) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._cumulative(self._standardised(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self._quantile(value) * self.scale

    def entropy(self) -> Tensor:
        return self._unit_entropy + self.scale.log()

    def _standardised(self, value: Tensor) -> Tensor:
        return (self._checked(value) - self.loc) / self.scale

    def _draw(self, shape: Size) -> Tensor:
        return self._quantile(open_uniform(shape, self.loc)).to(self.loc.dtype)

    def _log_density(self, z: Tensor) -> Tensor:
        raise self._lacks("log_prob")

    def _cumulative(self, z: Tensor) -> Tensor:
        raise self._lacks("cdf")

    def _quantile(self, p: Tensor) -> Tensor:
        raise self._lacks("icdf")
