"""Turn a function of two operands into Python's operators, which decline what they do not know."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rushlight.tensor import core, promotion

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

_Operator = Callable[["Tensor", Any], "Tensor"]


def forward(function: Callable[[Any, Any], Tensor]) -> _Operator:
    def operator(self: Tensor, other: Any) -> Any:
        known = isinstance(other, core.Tensor) or promotion.is_operand(other)
        return function(self, other) if known else NotImplemented

    return operator


def reflected(function: Callable[[Any, Any], Tensor]) -> _Operator:
    def operator(self: Tensor, other: Any) -> Any:
        return function(other, self) if promotion.is_operand(other) else NotImplemented

    return operator


def between_tensors(function: Callable[[Any, Any], Tensor]) -> _Operator:
    """Declines an array too, which leaves the expression to NumPy."""

    def operator(self: Tensor, other: Any) -> Any:
        return function(self, other) if isinstance(other, core.Tensor) else NotImplemented

    return operator
