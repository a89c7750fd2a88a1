"""The stand-in for a float argument of a captured step."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rushlight.engine.trace import assumed


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def forward(self: VaryingFloat, other: Any) -> Any:
        if not isinstance(other, numbers.Real):
            return NotImplemented
        return VaryingFloat(lambda: function(self.current(), current(other)))

    def reflected(self: VaryingFloat, other: Any) -> Any:
        if not isinstance(other, numbers.Real):
            return NotImplemented
        return VaryingFloat(lambda: function(other, self.current()))

    return forward, reflected


def _comparison(function: Callable[[Any, Any], Any]) -> Any:
    def compare(self: VaryingFloat, other: Any) -> Any:
        if not isinstance(other, numbers.Real):
            return NotImplemented
        return assumed(lambda: function(self.current(), current(other)))

    return compare


@numbers.Real.register
class VaryingFloat:
    """A float that a replay computes anew from its arguments.

    Arithmetic keeps it varying. Any other use yields a plain value, and the step is recorded again
    when that value would differ. It is no subclass of `float`, which C code would read unnoticed.
    """

    __slots__ = ("current",)
    __array_ufunc__ = None

    def __init__(self, current: Callable[[], float]) -> None:
        self.current = current

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)

    def __neg__(self) -> VaryingFloat:
        return VaryingFloat(lambda: -self.current())

    def __pos__(self) -> VaryingFloat:
        return self

    def __abs__(self) -> VaryingFloat:
        return VaryingFloat(lambda: abs(self.current()))

    def __float__(self) -> float:
        # As text, -0.0 differs from 0.0 and a NaN equals itself.
        return float.fromhex(assumed(lambda: float(self.current()).hex()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(float(self), dtype)

    def __int__(self) -> int:
        return int(assumed(lambda: int(self.current())))

    __trunc__ = __int__

    def __round__(self, digits: int | None = None) -> Any:
        return assumed(lambda: round(self.current(), digits))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __hash__(self) -> int:
        return hash(float(self))

    def __repr__(self) -> str:
        return repr(float(self))

    def __format__(self, spec: str) -> str:
        return format(float(self), spec)


def current(number: Any) -> Any:
    """What a number stands for now."""
    return number.current() if isinstance(number, VaryingFloat) else number
