"""Mixtures."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.distributions import constraints
from rushlight.distributions.categorical import Categorical
from rushlight.distributions.distribution import Distribution
from rushlight.tensor import Tensor, viewing

__all__ = ["MixtureSameFamily"]


class MixtureSameFamily(Distribution):
    """Draws from one of the components along the last dimension of their batch.

    `mixture_distribution` chooses which.
    """

    arg_constraints = {}  # noqa: RUF012
    _batched = ("mixture_distribution", "component_distribution")

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        mixture, components = mixture_distribution, component_distribution
        if not isinstance(mixture, Categorical) or not isinstance(components, Distribution):
            raise ValueError(
                "MixtureSameFamily: needs a Categorical and a Distribution, not "
                f"{type(mixture).__name__} and {type(components).__name__}"
            )
        weights, batch = mixture.logits._shape, tuple(components.batch_shape)
        sizes = zip(reversed(weights), reversed(batch), strict=False)
        if weights[-1:] != batch[-1:] or any(1 != a != b != 1 for a, b in sizes):
            raise ValueError(f"MixtureSameFamily: weights {weights} do not fit components {batch}")
        self.mixture_distribution, self.component_distribution = mixture, components
        #: Where the components lie in their samples.
        self._dim = -1 - len(components.event_shape)
        super().__init__(batch[:-1], components.event_shape, validate_args)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        offsets = self.component_distribution.mean - self.mean.unsqueeze(self._dim)
        return self._average(self.component_distribution.variance + offsets * offsets)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        # Each member of the batch chooses for itself, even if all have the same weights.
        mixture = self.mixture_distribution
        batch = viewing.broadcast_shapes(mixture.batch_shape, self._batch_shape)
        choices = mixture.expand(batch).sample(sample_shape)
        index = choices.view(choices._shape + (1,) * -self._dim).expand(
            *choices._shape, 1, *self._event_shape
        )
        return (
            self.component_distribution.sample(sample_shape)
            .gather(self._dim, index)
            .squeeze(self._dim)
        )

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(self._checked(value).unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        each = self.component_distribution.cdf(value.unsqueeze(self._dim))
        return (each * self.mixture_distribution.probs).sum(-1)

    def _average(self, each: Tensor) -> Tensor:
        weights = self.mixture_distribution.probs
        return (each * weights.view(weights._shape + (1,) * len(self._event_shape))).sum(self._dim)

    def __repr__(self) -> str:
        parts = f"\n  {self.mixture_distribution},\n  {self.component_distribution}"
        return f"{type(self).__name__}({parts})"
