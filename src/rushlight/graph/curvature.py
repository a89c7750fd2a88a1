"""The direction of L-BFGS, as two loops whose compiled size does not grow with the history."""

from collections.abc import Sequence

from rushlight.graph.control import loop
from rushlight.graph.elementwise import copy
from rushlight.graph.primitive import Primitive, like
from rushlight.graph.value import Value

_Turn = tuple[Sequence[Value], Sequence[Value]]


def _project(q: Value, s: Value, y: Value, rho: Value) -> _Turn:
    alpha = (s * q).sum(0) * rho
    return (q - alpha * y,), (alpha,)


def _restore(r: Value, s: Value, y: Value, rho: Value, alpha: Value) -> _Turn:
    return (r + (alpha - (y * r).sum(0) * rho) * s,), ()


def _direction(_: None, g: Value, s: Value, y: Value, rho: Value, scale: Value) -> Value:
    pairs = s, y, rho.reshape((rho.numel, 1))
    qs, alphas = loop(_project, (-g,), pairs, reverse=True)
    (rs,) = loop(_restore, (qs.select(0, 0) * scale,), (*pairs, alphas))
    return copy(rs.select(0, rho.numel))


#: Minus the estimated inverse Hessian times a gradient. After that come, oldest first, the rows of
#: past moves, of the changes in the gradient, and the reciprocals of their products; then the
#: multiple of the identity that the estimate starts from.
QUASI_NEWTON = Primitive("quasi_newton", like(0), decomposition=_direction)
