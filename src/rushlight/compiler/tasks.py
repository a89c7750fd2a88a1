"""The units of work that a schedule is made of."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from rushlight.compiler.refs import Buffer, Ref
from rushlight.graph.indexing import GATHER, SCATTERS
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.reductions import Reduction


class Assign(NamedTuple):
    """`target = op(sources)` at each point of a nest. All references have the nest's shape."""

    target: Ref
    op: Primitive
    attrs: Any
    sources: tuple[Ref, ...]
    #: The target held a value before. Otherwise no one has read or written these elements yet.
    overwrites: bool = False
    #: For a gather's first source or a scatter's target: the stride and size of the indexed axis.
    indexed: tuple[int, ...] = ()
    #: The number of the program's step that it comes from.
    step: int = 0

    @property
    def target_is_pointwise(self) -> bool:
        """Whether each point of the nest settles the one element that `target` names there."""
        return not (isinstance(self.op, Reduction) or self.op in SCATTERS)

    def accesses(self) -> Iterator[tuple[Ref, bool]]:
        """Each source, then the target, with whether it is accessed point by point."""
        for position, source in enumerate(self.sources):
            yield source, not (self.op is GATHER and position == 0)
        yield self.target, self.target_is_pointwise


class Form(enum.Enum):
    """What a nest does along its `axis`."""

    MAP = "map"  # has no such axis
    ROWS = "rows"  # reduces it, in vectors that lie along it
    ROWS_ACROSS = "rows across"  # in the same order, but in vectors that lie across it
    COLUMNS = "columns"  # reduces it, in vectors that lie across it
    SCATTER = "scatter"  # follows it in order


@dataclass(eq=False)
class Launch:
    """A kernel, run once for each chunk. It is passed its operands' addresses, then its extents."""

    kernel: Hashable
    operands: tuple[Ref, ...]
    extents: tuple[int, ...]
    chunks: int
    results: tuple[Ref, ...] = ()
    #: Runs on each chunk just before, on the same thread.
    prelude: Launch | None = None
    #: Its one result follows from its first operand alone, and only products read it.
    is_cacheable: bool = False
    #: Its results held values before.
    overwrites: bool = False
    #: For each operation in it, the number of the program's step that it comes from.
    steps: tuple[int, ...] = ()
    #: What its prelude may start fetching for it, in the prelude's own axes.
    upcoming: tuple[Ref, ...] = ()

    def reads(self) -> list[Buffer]:
        return [each.buffer for each in self.operands if all(each is not r for r in self.results)]

    def writes(self) -> list[Buffer]:
        return [each.buffer for each in self.results]


@dataclass(eq=False)
class Nest:
    """Assignments under one nest of loops, outermost first. Nests are what fuses."""

    domain: Shape
    body: list[Assign]
    form: Form = Form.MAP
    axis: int | None = None
    #: How much of a reduced axis goes into one partial result. Along that axis, a reduction's
    #: target has the stride from one partial result to the next.
    span: int = 0
    #: A product whose blocks this nest finishes, and the size of those blocks.
    producer: Launch | None = None
    blocks: Shape = ()

    def reads(self) -> list[Buffer]:
        own = [source.buffer for each in self.body for source in each.sources]
        return own + (self.producer.reads() if self.producer else [])

    def writes(self) -> list[Buffer]:
        return [each.target.buffer for each in self.body]


@dataclass(eq=False)
class HostStep:
    """A primitive that has no kernel, run by its NumPy reference."""

    op: Primitive
    attrs: Any
    sources: tuple[Ref, ...]
    targets: tuple[Ref, ...]
    steps: tuple[int, ...] = ()

    def reads(self) -> list[Buffer]:
        return [each.buffer for each in self.sources]

    def writes(self) -> list[Buffer]:
        return [each.buffer for each in self.targets]


@dataclass(eq=False)
class Repeat:
    """Tasks that run `count` times, at least once, with `counter` rising from 0."""

    counter: Buffer
    count: int
    tasks: list[Task] = field(default_factory=list)
    #: Its tasks are loops that share nothing they write, and each may have a thread to itself.
    forks: bool = False

    def reads(self) -> list[Buffer]:
        return [buffer for task in self.tasks for buffer in task.reads()]

    def writes(self) -> list[Buffer]:
        written = [buffer for task in self.tasks for buffer in task.writes()]
        return written + [buffer.home.buffer for buffer in written if buffer.home]


Task: TypeAlias = Nest | Launch | HostStep | Repeat


def overwritten(task: Task) -> list[Buffer]:
    """The buffers whose earlier contents a task changes."""
    if isinstance(task, Repeat):
        return [buffer for inner in task.tasks for buffer in overwritten(inner)]
    if isinstance(task, Launch) and task.overwrites:
        return task.writes()
    body = task.body if isinstance(task, Nest) else []
    return [each.target.buffer for each in body if each.overwrites]
