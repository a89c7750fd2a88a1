"""Run the compiler's passes, and keep their results for programs of the same structure."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from rushlight.caching import BoundedCache
from rushlight.compiler import kernels, memory, structure
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.expand import Term, expand
from rushlight.compiler.fuse import fuse
from rushlight.compiler.layout import inherited_order
from rushlight.compiler.lower import Lowering
from rushlight.compiler.refs import Buffer, Ref, Space
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.symbols import Binder, Symbols
from rushlight.compiler.tasks import HostStep, Nest, Repeat, Task
from rushlight.graph.program import Program
from rushlight.graph.shapes import is_dense
from rushlight.graph.sources import SCALAR
from rushlight.settings import settings

_Encoded = TypeVar("_Encoded")

_MOST_STRUCTURES = 128
#: How many size classes of one structure are kept.
MOST_VARIANTS = 16
#: A program with fewer values compiles about as quickly as it loads.
_LEAST_ARCHIVED = 12


@dataclass
class Schedule:
    inputs: list[Buffer]
    #: Each covers a buffer of its own.
    outputs: list[Ref]
    #: Launches, host steps and loops of them.
    tasks: list[Task]
    placement: memory.Placement

    def __str__(self) -> str:
        return "\n".join(_lines(self.tasks, ""))


def schedule(program: Program, symbols: Symbols, strategy: Strategy) -> Schedule:
    graph, inputs, outputs = expand(program, symbols.of, strategy)
    donated = dict(program.donated)
    given = {term: _input(term, number, number in donated) for number, term in enumerate(inputs)}
    buffers = [ref.buffer for ref in given.values()]
    out = Emitter()
    refs = Lowering(out, strategy).run(graph, given, outputs)
    results = [_settled(out, ref, term.step) for ref, term in zip(refs, outputs, strict=True)]
    tasks = fuse(out.tasks, strategy.most_assignments)
    stored = memory.stored_buffers(tasks)
    heirs = {buffers[i]: results[o].buffer for i, o in donated.items() if o is not None}
    placement = memory.place(tasks, stored, [ref.buffer for ref in results], heirs)
    return Schedule(buffers, results, _launches(tasks, stored, strategy), placement)


def _input(term: Term, number: int, donated: bool) -> Ref:
    if term.op is SCALAR:
        return Ref(Buffer(term.dtype, space=Space.SCALAR, input=number), (), ())
    strides = tuple(term.attrs[2])
    donated = donated and is_dense(term.shape, strides)
    return Ref(Buffer(term.dtype, term.numel, input=number, donated=donated), term.shape, strides)


def _settled(out: Emitter, result: Ref, step: int) -> Ref:
    """A result in a buffer that it can keep: the one that it fills already, or else a copy."""
    buffer, out.step = result.buffer, step
    if buffer.kept or not (buffer.input is None or buffer.donated) or not result.is_whole:
        result = out.copy(result, inherited_order(result.shape, [result]))
    result.buffer.kept = True
    return result


def _launches(tasks: Sequence[Task], stored: set[Buffer], strategy: Strategy) -> list[Task]:
    def finished(task: Task) -> Task:
        if isinstance(task, Repeat):
            return replace(task, tasks=_launches(task.tasks, stored, strategy))
        return kernels.launch(task, stored, strategy) if isinstance(task, Nest) else task

    return list(map(finished, tasks))


def _lines(tasks: Sequence[Task], indent: str) -> Iterator[str]:
    for task in tasks:
        if isinstance(task, Repeat):
            yield f"{indent}fork:" if task.forks else f"{indent}repeat {task.count}:"
            yield from _lines(task.tasks, indent + "  ")
        elif isinstance(task, HostStep):
            yield f"{indent}host {task.op}"
        elif not isinstance(task, Nest):
            yield f"{indent}{kernels.summary(task)}"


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
