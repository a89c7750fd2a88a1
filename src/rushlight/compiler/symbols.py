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

from rushlight.graph.shapes import ceil_div

#: From the sizes that a graph names to the value of every symbol, or None if a guard fails.
Binder = Callable[..., "list[int] | None"]


#: For each operation, its source text and its function.
_OPERATIONS: dict[str, tuple[str, Callable[[int, int], Any]]] = {
    "+": ("{} + {}", operator.add),
    "-": ("{} - {}", operator.sub),
    "*": ("{} * {}", operator.mul),
    "//": ("{} // {}", operator.floordiv),
    "%": ("{} % {}", operator.mod),
    "min": ("{0} if {0} < {1} else {1}", min),
    "max": ("{1} if {0} < {1} else {0}", max),
    "==": ("{} == {}", operator.eq),
    "<": ("{} < {}", operator.lt),
}


class Symbols:
    """The log of one compilation."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._given = self._count = len(sizes)
        self._results: dict[tuple[str, int | str, int | str], Any] = {}
        #: Assignments and guards in the order in which they were met.
        self._lines: list[str] = []
        self.of = {size: cast(int, Symbol(self, number, size)) for number, size in enumerate(sizes)}

    def apply(self, operation: str, a: Any, b: Any) -> Any:
        """A symbol for arithmetic, or the outcome of a comparison. Each is logged once."""
        key = (
            operation,
            a.name if a.__class__ is Symbol else a,
            b.name if b.__class__ is Symbol else b,
        )
        result = self._results.get(key)
        if result is None:
            template, function = _OPERATIONS[operation]
            formula, result = template.format(*key[1:]), function(hint(a), hint(b))
            if operation in ("==", "<"):
                self._lines.append(f"if {'not ' if result else ''}({formula}): return None")
            else:
                result, self._count = Symbol(self, self._count, result), self._count + 1
                self._lines.append(f"{result.name} = {formula}")
            self._results[key] = result
        return result

    def binder(self) -> Binder:
        """The log as one straight-line function. Its source holds only names and integers."""
        names = [f"s{number}" for number in range(self._count)]
        lines = [*self._lines, f"return [{', '.join(names)}]"]
        scope: dict[str, Any] = {}
        source = f"def bind({', '.join(names[: self._given])}):\n " + "\n ".join(lines)
        # After Ctrl-C in `exec` of a string, Python ends with status 130 even if it was caught.
        exec(compile(source, "<binder>", "exec"), scope)
        return cast(Binder, scope.pop("bind"))


class Symbol:
    __slots__ = ("log", "name", "number", "value")

    def __init__(self, log: Symbols, number: int, value: int) -> None:
        self.log, self.number, self.value = log, number, value
        self.name = f"s{number}"

    def __repr__(self) -> str:
        return f"{self.name}={self.value}"

    def __reduce__(self) -> tuple[Any, ...]:
        """A stored symbol can only be evaluated, so it needs no log."""
        return Symbol, (None, self.number, self.value)

    def __index__(self) -> int:
        """Using the value itself ties the schedule to it."""
        self.log.apply("==", self, self.value)
        return self.value

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Any:
        return self * -1

    def __add__(self, other: Any) -> Any:
        return self if _is(other, 0) else self.log.apply("+", self, other)

    def __mul__(self, other: Any) -> Any:
        if other.__class__ is not Symbol and other in (0, 1):
            return self if other else 0
        return self.log.apply("*", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        if other is self or _is(other, 0):
            return 0 if other is self else self
        return self.log.apply("-", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self.log.apply("-", other, self)

    def __floordiv__(self, other: Any) -> Any:
        return self if _is(other, 1) else self.log.apply("//", self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self.log.apply("//", other, self)

    def __mod__(self, other: Any) -> Any:
        return 0 if _is(other, 1) else self.log.apply("%", self, other)

    def __rmod__(self, other: Any) -> Any:
        return self.log.apply("%", other, self)

    def __eq__(self, other: object) -> bool:
        comparable = isinstance(other, _EXTENTS)
        return other is self or (comparable and self.log.apply("==", self, other))

    def __ne__(self, other: object) -> bool:
        return not self.__eq__(other)

    __hash__ = object.__hash__

    def __lt__(self, other: Any) -> bool:
        return other is not self and self.log.apply("<", self, other)

    def __gt__(self, other: Any) -> bool:
        return other is not self and self.log.apply("<", other, self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other


_EXTENTS = int, Symbol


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
    return a if a is b else _extreme("min", a, b)


def greatest(a: int, b: int) -> int:
    """`max` as a formula rather than a guard."""
    return a if a is b else _extreme("max", a, b)


def round_up(size: int, unit: int) -> int:
    """The least multiple of `unit` that is no less than `size`."""
    return ceil_div(size, unit) * unit


def _is(extent: object, number: int) -> bool:
    return isinstance(extent, int) and extent == number


def _extreme(operation: str, a: Any, b: Any) -> int:
    symbol = a if isinstance(a, Symbol) else b
    if isinstance(symbol, Symbol):
        return cast(int, symbol.log.apply(operation, a, b))
    return cast(int, _OPERATIONS[operation][1](a, b))
