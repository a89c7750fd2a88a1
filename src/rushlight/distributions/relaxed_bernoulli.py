"""The differentiable stand-in for a Bernoulli draw."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._chances import BinaryChances
from rushlight.distributions._noise import open_uniform
from rushlight.distributions._relaxed import Relaxed, log_of
from rushlight.distributions.transforms import SigmoidTransform
from rushlight.nn import functional as F
from rushlight.tensor import Tensor

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(BinaryChances):
    """The logit of a `RelaxedBernoulli`: the log-odds plus logistic noise, over `temperature`."""

    support = constraints.real
    has_rsample = True

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        super().__init__(probs, logits, validate_args)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = open_uniform(self._extended_shape(sample_shape), self._param).logit()
        return (self.logits + noise.to(self._param.dtype)) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        noise = self._checked(value) * self.temperature - self.logits
        return F.logsigmoid(noise) + F.logsigmoid(-noise) + log_of(self.temperature)


class RelaxedBernoulli(Relaxed):
    """Values between 0 and 1, which become `Bernoulli`'s as `temperature` falls to 0."""

    arg_constraints = BinaryChances.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            LogitRelaxedBernoulli(temperature, probs, logits, validate_args),
            SigmoidTransform(),
            validate_args,
        )
