"""The Cauchy distribution."""

from __future__ import annotations

import math

from rushlight.distributions._location_scale import LocationScale
from rushlight.tensor import Tensor

__all__ = ["Cauchy"]


class Cauchy(LocationScale):
    """With density `1 / (pi * scale * (1 + ((x - loc) / scale) ** 2))`."""

    _unit_mean, _unit_variance, _unit_entropy = math.nan, math.inf, math.log(4 * math.pi)

    def _log_density(self, z: Tensor) -> Tensor:
        return -(z * z).log1p() - math.log(math.pi)

    def _cumulative(self, z: Tensor) -> Tensor:
        return z.atan() / math.pi + 0.5

    def _quantile(self, p: Tensor) -> Tensor:
        return (math.pi * (p - 0.5)).tan()
