"""Sizes that follow from the dynamic axes: type rules and decompositions run on these as on int."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from rushlight.onnx._errors import NotDynamicError

#: By the names that ONNX has for them.
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
}
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1}
AXIS = "axis"


class Size:
    """A formula, with its value in each trace. Comparisons go by those values.

    It is no `int`, so that nothing can quietly take one of its values for all of them.
    """

    __slots__ = ("family", "op", "operands", "values")

    def __init__(
        self, op: str, operands: tuple[Any, ...], values: tuple[Any, ...], family: object
    ) -> None:
        #: An operation and its operands, or `AXIS` and the number of one.
        self.op, self.operands, self.values = op, operands, values
        #: Keeps the sizes of different exports apart in the type rules' caches.
        self.family = family

    def _with(self, op: str, left: Any, right: Any) -> Any:
        if not isinstance(left, Size | int | float) or not isinstance(right, Size | int | float):
            return NotImplemented
        if isinstance(right, int) and right == _NEUTRAL.get(op):
            return left
        values = tuple(map(_ARITHMETIC[op], self._spread(left), self._spread(right)))
        return Size(op, (left, right), values, self.family)

    def _spread(self, other: Any) -> tuple[Any, ...]:
        return other.values if isinstance(other, Size) else (other,) * len(self.values)

    def _holds(self, relation: Callable[[Any, Any], bool], other: Any) -> bool:
        outcomes = set(map(relation, self.values, self._spread(other)))
        return outcomes.pop() if len(outcomes) == 1 else self.__index__()

    def __add__(self, other: Any) -> Any:
        return self._with("Add", self, other)

    def __sub__(self, other: Any) -> Any:
        return self._with("Sub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._with("Sub", other, self)

    def __mul__(self, other: Any) -> Any:
        return self._with("Mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return 0 - self

    def __floordiv__(self, other: Any) -> Any:
        return self._with("Div", self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._with("Div", other, self)

    def __mod__(self, other: Any) -> Any:
        return self._with("Mod", self, other)

    def __pow__(self, other: float) -> Any:
        return self._with("Pow", self, other)

    def __eq__(self, other: object) -> bool:
        return self.values == self._spread(other)

    def __lt__(self, other: Any) -> bool:
        return self._holds(operator.lt, other)

    def __le__(self, other: Any) -> bool:
        return self._holds(operator.le, other)

    def __gt__(self, other: Any) -> bool:
        return self._holds(operator.gt, other)

    def __ge__(self, other: Any) -> bool:
        return self._holds(operator.ge, other)

    def __bool__(self) -> bool:
        return any(self.values)

    def __hash__(self) -> int:
        return hash((self.family, self.values))

    def __index__(self) -> NoReturn:
        raise NotDynamicError("an op takes other steps for each size of a dynamic axis")


def at(size: Any, axes: Sequence[int]) -> Any:
    """The value of a size or a plain number, where the dynamic axes have these sizes."""
    if not isinstance(size, Size):
        return size
    if size.op == AXIS:
        return axes[size.operands[0]]
    return _ARITHMETIC[size.op](*(at(each, axes) for each in size.operands))


def fixed(size: Any) -> int:
    """A size that an attribute needs, and that must therefore be the same in every trace."""
    return int(size.values[0] if isinstance(size, Size) and len(set(size.values)) == 1 else size)
