"""Integers that remember how they were computed, so that a schedule can serve other shapes.

The compiler is written for plain `int` extents but is run on `Symbol`s. Each acts as its value
in the graph at hand, while arithmetic on it is logged as a formula and every comparison as a
guard. For other sizes that pass all guards, the compiler would have taken the same branches, so
evaluating the formulas gives exactly the plan that compiling afresh would.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

#: From the sizes that a graph names to the value of every symbol, or None if a guard fails.
Binder = Callable[..., "list[int] | None"]


class Symbols:
    """The log of one compilation."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._given = len(sizes)
        self._formulas: dict[str, Symbol] = {}
        #: Assignments and guards in the order in which they were met, without repeats.
        self._lines: dict[str, None] = {}
        self.of = {size: cast(int, Symbol(self, number, size)) for number, size in enumerate(sizes)}

    def derive(self, formula: str, value: int) -> Symbol:
        symbol = self._formulas.get(formula)
        if symbol is None:
            number = self._given + len(self._formulas)
            symbol = self._formulas[formula] = Symbol(self, number, value)
            self._lines[f"{symbol.name} = {formula}"] = None
        return symbol

    def guard(self, condition: str, holds: bool) -> bool:
        self._lines[f"if {'not ' if holds else ''}({condition}): return None"] = None
        return holds

    def binder(self) -> Binder:
        """The log as one straight-line function. Its source holds only names and integers."""
        names = [f"s{number}" for number in range(self._given + len(self._formulas))]
        lines = [*self._lines, f"return [{', '.join(names)}]"]
        scope: dict[str, Any] = {}
        exec(f"def bind({', '.join(names[: self._given])}):\n " + "\n ".join(lines), scope)
        return cast(Binder, scope.pop("bind"))


class Symbol:
    __slots__ = ("log", "name", "number", "value")

    def __init__(self, log: Symbols, number: int, value: int) -> None:
        self.log, self.number, self.value = log, number, value
        self.name = f"s{number}"

    def __repr__(self) -> str:
        return f"{self.name}={self.value}"

    def __hash__(self) -> int:
        return id(self)

    def __index__(self) -> int:
        """Using the value itself ties the schedule to it."""
        self.log.guard(f"{self.name} == {self.value}", True)
        return self.value

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return self * -1

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else _combine("{} + {}", operator.add, self, other)

    def __mul__(self, other: Any) -> Any:
        if _is(other, 0) or _is(other, 1):
            return self if other else 0
        return _combine("{} * {}", operator.mul, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        if other is self or _is(other, 0):
            return 0 if other is self else self
        return _combine("{} - {}", operator.sub, self, other)

    def __rsub__(self, other: Any) -> Any:
        return _combine("{} - {}", operator.sub, other, self)

    def __floordiv__(self, other: Any) -> Any:
        return self if _is(other, 1) else _combine("{} // {}", operator.floordiv, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _combine("{} // {}", operator.floordiv, other, self)

    def __mod__(self, other: Any) -> Any:
        return 0 if _is(other, 1) else _combine("{} % {}", operator.mod, self, other)

    def __rmod__(self, other: Any) -> Any:
        return _combine("{} % {}", operator.mod, other, self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int | Symbol):
            return False
        return other is self or self._test("{} == {}", operator.eq, self, other)

    def __lt__(self, other: Any) -> bool:
        return other is not self and self._test("{} < {}", operator.lt, self, other)

    def __gt__(self, other: Any) -> bool:
        return other is not self and self._test("{} < {}", operator.lt, other, self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def _test(self, template: str, test: Callable[[int, int], bool], a: Any, b: Any) -> bool:
        return self.log.guard(template.format(_name(a), _name(b)), test(hint(a), hint(b)))


def hint(extent: int | Symbol) -> int:
    """The value in the graph at hand, unguarded: only for choices that are right at any size."""
    return extent.value if isinstance(extent, Symbol) else extent


def evaluate(extent: int | Symbol, values: Sequence[int]) -> int:
    """The value under a binder's result."""
    return values[extent.number] if isinstance(extent, Symbol) else extent


def is_one(extent: int | Symbol) -> bool:
    """Whether it is 1 at every size. Adds no guard."""
    return _is(extent, 1)


def least(a: int, b: int) -> int:
    """`min` as a formula rather than a guard."""
    return a if a is b else cast(int, _combine("min({}, {})", min, a, b))


def greatest(a: int, b: int) -> int:
    """`max` as a formula rather than a guard."""
    return a if a is b else cast(int, _combine("max({}, {})", max, a, b))


def _is(extent: object, number: int) -> bool:
    return isinstance(extent, int) and extent == number


def _name(extent: int | Symbol) -> str:
    return extent.name if isinstance(extent, Symbol) else str(int(extent))


def _combine(template: str, function: Callable[[int, int], int], a: Any, b: Any) -> Any:
    value = function(hint(a), hint(b))
    symbol = a if isinstance(a, Symbol) else b
    if not isinstance(symbol, Symbol):
        return value
    return symbol.log.derive(template.format(_name(a), _name(b)), value)
