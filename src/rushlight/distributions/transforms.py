"""Invertible maps that know how they change a density."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rushlight import _lazy
from rushlight.distributions import constraints
from rushlight.distributions.utils import _sum_rightmost
from rushlight.nn import functional as F
from rushlight.tensor import Tensor, factories, limits, viewing

__all__ = [
    "AffineTransform",
    "ComposeTransform",
    "ExpTransform",
    "SigmoidTransform",
    "SoftplusTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


class Transform:
    """A map from `domain` to `codomain`.

    A subclass gives those, `_call`, `_inverse` and `log_abs_det_jacobian`. With `cache_size=1`
    the latest argument and result are remembered, so that going back is exact and free.
    """

    bijective = False
    domain: Any
    codomain: Any

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, not {cache_size}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = None, None
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        old, y = self._cached_x_y
        return y if x is old else self._remembered(x, self._call(x))[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        x, old = self._cached_x_y
        return x if y is old else self._remembered(self._inverse(y), y)[0]

    def _remembered(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self._cache_size:
            self._cached_x_y = x, y
        return x, y

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__}: _call is not implemented")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__}: _inverse is not implemented")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log(abs(det(dy / dx)))` for each event, given both an argument and its result."""
        raise NotImplementedError(f"{type(self).__name__}: its Jacobian is not implemented")

    @property
    def inv(self) -> Transform:
        return _InverseTransform(self)

    @property
    def sign(self) -> Tensor | int:
        """1 where a map of single numbers rises, and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__}: sign is not implemented")

    @property
    def event_dim(self) -> int:
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"{self}: its domain and codomain differ in event_dim; ask either")
        return int(self.domain.event_dim)

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same map, with a cache of this size."""
        if cache_size == self._cache_size:
            return self
        other = copy.copy(self)
        other._cache_size, other._cached_x_y = Transform(cache_size)._cache_size, (None, None)
        return other

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of the result, given the argument's."""
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of the argument, given the result's."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _InverseTransform(Transform):
    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv, self.bijective = transform, transform.bijective

    @property
    def domain(self) -> Any:
        return self._inv.codomain

    @property
    def codomain(self) -> Any:
        return self._inv.domain

    @property
    def inv(self) -> Transform:
        return self._inv

    @property
    def sign(self) -> Tensor | int:
        return self._inv.sign

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._inv.forward_shape(shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _InverseTransform) and self._inv == other._inv

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inv})"


class ComposeTransform(Transform):
    """The maps in `parts`, applied from first to last."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else list(parts)
        self.bijective = all(part.bijective for part in parts)

    def _event_dims(self) -> list[int]:
        """Those of the argument and of each part's result: the fewest that suit every part."""
        gains = (part.codomain.event_dim - part.domain.event_dim for part in self.parts)
        gained = list(itertools.accumulate(gains, initial=0))
        needs = (part.domain.event_dim - n for part, n in zip(self.parts, gained, strict=False))
        least = max(needs, default=0)
        return [least + n for n in gained]

    @property
    def domain(self) -> constraints.Constraint:
        first = self.parts[0].domain if self.parts else constraints.real
        return _over_events(first, self._event_dims()[0])

    @property
    def codomain(self) -> constraints.Constraint:
        last = self.parts[-1].codomain if self.parts else constraints.real
        return _over_events(last, self._event_dims()[-1])

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    def __call__(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return factories.zeros_like(x)
        stages = [x]
        for part in self.parts[:-1]:
            stages.append(part(stages[-1]))
        steps = zip(self.parts, stages, [*stages[1:], y], self._event_dims(), strict=False)
        first, *rest = (
            _sum_rightmost(part.log_abs_det_jacobian(a, b), dims - part.domain.event_dim)
            for part, a, b, dims in steps
        )
        return sum(rest, first)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.inv.forward_shape(shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ComposeTransform) and self.parts == other.parts

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n    " + ",\n    ".join(map(repr, self.parts)) + "\n)"


identity_transform = ComposeTransform([])


def _over_events(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    more = event_dim - constraint.event_dim
    return constraints.independent(constraint, more) if more > 0 else constraint


class AffineTransform(Transform):
    """`loc + scale * x`, over events of `event_dim` dimensions."""

    bijective = True

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = _over_events(constraints.real, event_dim)

    @property
    def sign(self) -> Tensor | int:
        return self.scale.sign() if isinstance(self.scale, Tensor) else int(np.sign(self.scale))

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        scale = self.scale if isinstance(self.scale, Tensor) else x.new_full((), self.scale)
        return _sum_rightmost(scale.abs().log().expand(x._shape), self.event_dim)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        own = (each._shape for each in (self.loc, self.scale) if isinstance(each, Tensor))
        return viewing.broadcast_shapes(shape, *own)

    inverse_shape = forward_shape

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, AffineTransform):
            return False
        pairs = (self.loc, other.loc), (self.scale, other.scale)
        return all(a is b or factories.as_tensor(a == b).all() for a, b in pairs)


class _Rising(Transform):
    """A rising function of each element, with no parameters."""

    bijective = True
    domain = constraints.real
    sign = 1

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)


class ExpTransform(_Rising):
    """`exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Rising):
    """`sigmoid(x)`, kept from reaching 0 or 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _inside_unit(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = _inside_unit(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x) + F.logsigmoid(-x)


def _inside_unit(y: Tensor) -> Tensor:
    bounds = limits.finfo(y.dtype)
    return y.clamp(bounds.tiny, 1 - bounds.eps)


class TanhTransform(_Rising):
    """`tanh(x)`. It rounds to 1 for a large `x`, so invert it with `cache_size=1`."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        # The slope is 4 sigmoid(2 x) sigmoid(-2 x), and unlike 1 - y ** 2 that does not cancel.
        return math.log(4) + F.logsigmoid(2 * x) + F.logsigmoid(-2 * x)


class SoftplusTransform(_Rising):
    """`log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return F.softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x)


__getattr__ = _lazy.submodules(__name__)
