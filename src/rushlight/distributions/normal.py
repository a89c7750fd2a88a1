"""The normal distribution."""

from __future__ import annotations

import math

from rushlight.distributions._location_scale import LocationScale
from rushlight.distributions.exp_family import ExponentialFamily
from rushlight.tensor import Tensor, random, special
from rushlight.tensor.metadata import Size

__all__ = ["Normal"]


_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


class Normal(LocationScale, ExponentialFamily):
    """Gaussian, with mean `loc` and standard deviation `scale`."""

    _unit_variance, _unit_entropy = 1.0, 0.5 + _LOG_ROOT_TAU

    @property
    def stddev(self) -> Tensor:
        return self.scale

    def _draw(self, shape: Size) -> Tensor:
        return random.randn(shape, dtype=self.loc.dtype, device=self.loc.device)

    def _log_density(self, z: Tensor) -> Tensor:
        return -0.5 * z * z - _LOG_ROOT_TAU

    def _cumulative(self, z: Tensor) -> Tensor:
        return special.ndtr(z)

    def _quantile(self, p: Tensor) -> Tensor:
        return special.ndtri(p)
