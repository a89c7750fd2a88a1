"""The Gumbel distribution."""

from __future__ import annotations

import math

import numpy as np

from rushlight.distributions._location_scale import LocationScale
from rushlight.tensor import Tensor

__all__ = ["Gumbel"]


class Gumbel(LocationScale):
    """Of maxima, with distribution function `exp(-exp((loc - x) / scale))`."""

    _unit_mean, _unit_variance, _unit_entropy = np.euler_gamma, math.pi**2 / 6, 1 + np.euler_gamma

    def _log_density(self, z: Tensor) -> Tensor:
        return -z - (-z).exp()

    def _cumulative(self, z: Tensor) -> Tensor:
        return (-(-z).exp()).exp()

    def _quantile(self, p: Tensor) -> Tensor:
        return -(-p.log()).log()
