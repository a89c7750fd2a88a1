"""The differentiable stand-in for a one-hot draw."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._chances import ClassChances
from rushlight.distributions._noise import gumbel
from rushlight.distributions._relaxed import Relaxed, log_of
from rushlight.distributions.transforms import ExpTransform
from rushlight.tensor import Tensor

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(ClassChances):
    """The logarithm of a `RelaxedOneHotCategorical`."""

    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        super().__init__(probs, logits, validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = gumbel(self._extended_shape(sample_shape), self._param)
        return ((self.logits + noise) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        scores, classes = self.logits - self._checked(value) * self.temperature, self._num_events
        constant = math.lgamma(classes) + (classes - 1) * log_of(self.temperature)
        return scores.log_softmax(-1).sum(-1) + constant


class RelaxedOneHotCategorical(Relaxed):
    """The Gumbel softmax: shares that become `OneHotCategorical`'s as `temperature` falls to 0."""

    arg_constraints = ClassChances.arg_constraints
    support = constraints.simplex

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            ExpRelaxedCategorical(temperature, probs, logits, validate_args),
            ExpTransform(),
            validate_args,
        )
