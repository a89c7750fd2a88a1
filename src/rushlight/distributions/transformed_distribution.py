"""Distributions of the results of invertible maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight.autograd import no_grad
from rushlight.distributions import constraints
from rushlight.distributions.distribution import Distribution
from rushlight.distributions.independent import Independent
from rushlight.distributions.transforms import ComposeTransform, Transform, _over_events
from rushlight.distributions.utils import _sum_rightmost
from rushlight.tensor import Tensor

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """Samples of `base_distribution`, passed through `transforms` from first to last."""

    arg_constraints = {}  # noqa: RUF012
    _batched: tuple[str, ...] = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(
            isinstance(each, Transform) for each in self.transforms
        ):
            raise ValueError(
                f"TransformedDistribution: needs a Transform or a list of them, not {transforms}"
            )
        base, whole = base_distribution, ComposeTransform(self.transforms)
        given, taken = len(base.event_shape), whole.domain.event_dim
        base_shape = base.batch_shape + base.event_shape
        if len(base_shape) < taken:
            raise ValueError(
                f"TransformedDistribution: the transforms take {taken} dimensions at a time, but "
                f"samples have shape {tuple(base_shape)}"
            )
        shape = whole.forward_shape(base_shape)
        # Parameters of the transforms may widen the batch, and each member needs its own draws.
        needed = tuple(whole.inverse_shape(shape))
        base = base if needed == base_shape else base.expand(needed[: len(needed) - given])
        self.base_dist = Independent(base, taken - given) if taken > given else base
        cut = len(shape) - whole.codomain.event_dim - max(given - taken, 0)
        super().__init__(shape[:cut], shape[cut:], validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        return self.base_dist.has_rsample

    @constraints.dependent_property
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        return _over_events(self.transforms[-1].codomain, len(self._event_shape))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self._pushed(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._pushed(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, dims, stretches = self._checked(value), len(self._event_shape), []
        for transform in reversed(self.transforms):
            x, dims = transform.inv(y), dims - transform.codomain.event_dim
            stretches.append(_sum_rightmost(transform.log_abs_det_jacobian(x, y), dims))
            y, dims = x, dims + transform.domain.event_dim
        density = _sum_rightmost(self.base_dist.log_prob(y), dims - len(self.base_dist.event_shape))
        return density - sum(stretches)

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._pushed(self.base_dist.icdf(self._oriented(value)))

    def _pushed(self, x: Tensor) -> Tensor:
        return ComposeTransform(self.transforms)(x)

    def _oriented(self, p: Tensor) -> Tensor:
        """`1 - p` where the transforms reverse the order."""
        sign = ComposeTransform(self.transforms).sign
        return p if isinstance(sign, int) and sign == 1 else (p - 0.5) * sign + 0.5
