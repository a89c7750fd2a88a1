"""The Bernoulli distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._chances import BinaryChances
from rushlight.distributions._noise import open_uniform
from rushlight.distributions.exp_family import ExponentialFamily
from rushlight.distributions.utils import broadcast_all
from rushlight.nn import functional as F
from rushlight.tensor import Tensor, factories

__all__ = ["Bernoulli"]


class Bernoulli(BinaryChances, ExponentialFamily):
    """1 with probability `probs`, or with log-odds `logits`, and else 0."""

    support = constraints.boolean
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        draws = open_uniform(self._extended_shape(sample_shape), self.probs)
        return (draws < self.probs).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        logits, outcomes = broadcast_all(self.logits, self._checked(value))
        return -F.binary_cross_entropy_with_logits(logits, outcomes, reduction="none")

    def entropy(self) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = factories.arange(2, dtype=self._param.dtype, device=self._param.device)
        return self._enumerated(values, expand)
