"""The exponential families."""

from __future__ import annotations

from rushlight.distributions.distribution import Distribution

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """Marks densities of the form `exp(t(x) @ theta - F(theta) + k(x))`.

    Nothing is derived from that form: a subclass gives its own `entropy` and divergences.
    """
