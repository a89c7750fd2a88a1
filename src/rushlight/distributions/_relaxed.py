"""What the two relaxations of discrete draws have in common."""

from __future__ import annotations

import math
from typing import Any

from rushlight.distributions.transformed_distribution import TransformedDistribution
from rushlight.tensor import Tensor


class Relaxed(TransformedDistribution):
    """A transform of a distribution that has a temperature, probabilities and logits."""

    base_dist: Any

    @property
    def temperature(self) -> Any:
        return self.base_dist.temperature

    @property
    def probs(self) -> Any:
        return self.base_dist.probs

    @property
    def logits(self) -> Any:
        return self.base_dist.logits

    def _validate_parameters(self) -> None:
        """The base distribution has checked them."""


def log_of(temperature: Tensor | float) -> Tensor | float:
    return temperature.log() if isinstance(temperature, Tensor) else math.log(temperature)
