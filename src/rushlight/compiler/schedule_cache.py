"""Keep the compiler's results for programs of the same structure."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, Protocol, TypeVar

from rushlight.caching import BoundedCache
from rushlight.compiler import structure
from rushlight.compiler.schedule import Schedule, schedule
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.symbols import Binder, Symbols
from rushlight.graph.program import Program
from rushlight.settings import settings

_Encoded = TypeVar("_Encoded")

_MOST_STRUCTURES = 128
#: How many size classes of one structure are kept.
MOST_VARIANTS = 16
#: A program with fewer values compiles about as quickly as it loads.
_LEAST_ARCHIVED = 12


class Archive(Protocol[_Encoded]):
    """Where schedules outlast the process."""

    def find(self, structure: Hashable, sizes: Sequence[int]) -> tuple[Binder, _Encoded] | None: ...

    def keep(self, structure: Hashable, binder: Binder, encoded: _Encoded, /) -> None: ...


class ScheduleCache(Generic[_Encoded]):
    """Schedules for one target, each in whatever form its back end runs."""

    def __init__(
        self,
        strategy: Strategy,
        encode: Callable[[Schedule], _Encoded],
        archive: Archive[_Encoded] | None = None,
    ) -> None:
        self._strategy, self._encode, self._archive = strategy, encode, archive
        self._variants: BoundedCache[Hashable, list[tuple[Binder, _Encoded]]] = BoundedCache(
            _MOST_STRUCTURES
        )

    def bind(self, program: Program) -> tuple[_Encoded, list[int]]:
        """A schedule that fits the program, and the values of its symbols."""
        key, sizes = structure.split(program)
        variants = self._variants.get(key) or []
        for binder, encoded in variants:
            if (values := binder(*sizes)) is not None:
                return encoded, values
        size = len(program.inputs) + len(program.steps)
        archive = self._archive if size >= _LEAST_ARCHIVED else None
        if (variant := archive.find(key, sizes) if archive else None) is None:
            variant = self._compile(program, sizes)
            if archive:
                archive.keep(key, *variant)
        self._variants.put(key, [variant, *variants[: MOST_VARIANTS - 1]])
        values = variant[0](*sizes)
        assert values is not None
        return variant[1], values

    def _compile(self, program: Program, sizes: Sequence[int]) -> tuple[Binder, _Encoded]:
        symbols = Symbols(sizes)
        result = schedule(program, symbols, self._strategy)
        if settings.debug:
            print(program, result, sep="\n", file=sys.stderr)
        encoded = self._encode(result)  # it may log more formulas
        return symbols.binder(), encoded
