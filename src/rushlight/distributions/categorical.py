"""The categorical distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions._chances import ClassChances
from rushlight.engine.checks import require_range
from rushlight.graph.control import Complaint
from rushlight.tensor import Tensor, dispatch, factories

__all__ = ["Categorical"]


class Categorical(ClassChances):
    """The number of a class, drawn in proportion to `probs` or to `exp(logits)`."""

    has_enumerate_support = True
    _is_vector = False

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        """NaN, as is the variance: classes are not quantities."""
        return self._param.new_full(self._batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._draw(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._checked(value).long())

    def entropy(self) -> Tensor:
        return self._class_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(
            factories.arange(self._num_events, device=self._param.device), expand
        )

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor) or value.dtype.is_inexact:
            super()._validate_sample(value)
            return
        # The range of a sample can be proven without computing it.
        self._validate_shape(value)
        message = f"{type(self).__name__}: value {{}} is not among the {self._num_events} classes"
        require_range(dispatch.read(value), 0, self._num_events, Complaint(ValueError, message))
