"""The Laplace distribution."""

from __future__ import annotations

import math

from rushlight.distributions._location_scale import LocationScale
from rushlight.tensor import Tensor

__all__ = ["Laplace"]


class Laplace(LocationScale):
    """With density `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    _unit_variance, _unit_entropy = 2.0, 1 + math.log(2)

    def _log_density(self, z: Tensor) -> Tensor:
        return -z.abs() - math.log(2)

    def _cumulative(self, z: Tensor) -> Tensor:
        return 0.5 - 0.5 * z.sign() * (-z.abs()).expm1()

    def _quantile(self, p: Tensor) -> Tensor:
        signed = 1 - 2 * p
        return signed.sign() * (-signed.abs()).log1p()
