"""Run the compiler's passes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rushlight.compiler import kernels, memory
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.expand import Term, expand
from rushlight.compiler.fuse import fuse
from rushlight.compiler.layout import inherited_order
from rushlight.compiler.lower import Lowering
from rushlight.compiler.refs import Buffer, Ref, Space
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.symbols import Symbols
from rushlight.compiler.tasks import HostStep, Nest, Repeat, Task
from rushlight.graph.program import Program
from rushlight.graph.shapes import is_dense
from rushlight.graph.sources import SCALAR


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
