"""The list of tasks being written, with the means to allocate buffers and add to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from rushlight import dtypes
from rushlight.compiler.nests import coalesced
from rushlight.compiler.refs import Buffer, Ref, Space, literal
from rushlight.compiler.tasks import Assign, HostStep, Launch, Nest, Repeat, Task
from rushlight.graph import elementwise
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.shapes import dense_strides

_Derived = TypeVar("_Derived")


class Emitter:
    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self._scopes = [self.tasks]
        self._derived: dict[Hashable, Any] = {}
        #: The number of the program's step that is being lowered, which each new task is given.
        self.step = 0

    @property
    def depth(self) -> int:
        """How many loops enclose the next task."""
        return len(self._scopes) - 1

    def allocate(
        self, dtype: dtypes.dtype, shape: Shape, order: Sequence[int] | None = None
    ) -> Ref:
        buffer = Buffer(dtype, math.prod(shape), depth=self.depth)
        return Ref(buffer, tuple(shape), dense_strides(shape, order))

    def emit(self, task: Task) -> None:
        if isinstance(task, Nest):
            task.body = [each._replace(step=self.step) for each in task.body]
        if isinstance(
            whole := task.producer if isinstance(task, Nest) else task, Launch | HostStep
        ):
            whole.steps = (self.step,)
        self._scopes[-1].append(task)

    def nest(self, nest: Nest, order: Sequence[int]) -> None:
        """Emit a nest with its loops in `order`, unless it has no points."""
        if math.prod(nest.domain) != 0:
            self.emit(coalesced(nest, order))

    def map(
        self, target: Ref, op: Primitive, attrs: Any, sources: Sequence[Ref], **details: Any
    ) -> Ref:
        """Compute each element of `target` from sources that broadcast to it."""
        expanded = tuple(source.expand(target.shape) for source in sources)
        self.nest(
            Nest(target.shape, [Assign(target, op, attrs, expanded, **details)]), target.order
        )
        return target

    def store(self, target: Ref, source: Ref, *, overwrites: bool = False) -> Ref:
        return self.map(target, elementwise.copy, None, [source], overwrites=overwrites)

    def fill(self, target: Ref, number: dtypes.Number) -> Ref:
        return self.store(target, literal(target.dtype, number))

    def copy(self, source: Ref, order: Sequence[int] | None = None) -> Ref:
        """A new buffer with the same values, row-major by default."""
        return self.store(self.allocate(source.dtype, source.shape, order), source)

    def in_memory(self, source: Ref) -> Ref:
        return source if source.buffer.space is Space.MEMORY else self.copy(source)

    def row_major(self, source: Ref) -> Ref:
        return source if source.is_row_major else self.copy(source)

    def with_adjacent_last(self, source: Ref) -> Ref:
        """In memory, with no gaps along its last axis."""
        adjacent = source.shape[-1] == 1 or source.strides[-1] == 1
        return self.in_memory(source) if adjacent else self.copy(source)

    def reshape(self, source: Ref, shape: Shape) -> Ref:
        """A view if the strides allow one, else a copy."""
        return source.reshape(shape) or self.copy(source).restride(shape, dense_strides(shape))

    def produce(
        self, producer: Launch, dtype: dtypes.dtype, domain: Shape, blocks: Shape, strides: Shape
    ) -> Ref:
        """Store what a kernel leaves in scratch memory, a block at a time and with these strides.

        Elementwise work on the result can fuse with the store, and so becomes its epilogue.
        """
        result = self.allocate(dtype, domain)
        block = Ref(Buffer(dtype, space=Space.TILE), domain, strides)
        body = [Assign(result, elementwise.copy, None, (block,))]
        self.emit(Nest(domain, body, producer=producer, blocks=blocks))
        return result

    def derive(self, source: Ref, purpose: Hashable, make: Callable[[], _Derived]) -> _Derived:
        """Call `make` once for this source and purpose, outside all loops that do not change it."""
        key = source, source.buffer.version, purpose
        if key not in self._derived:
            scopes, self._scopes = self._scopes, self._scopes[: self.depth_of(source) + 1]
            self._derived[key] = make()
            self._scopes = scopes
        derived: _Derived = self._derived[key]
        return derived

    @staticmethod
    def depth_of(source: Ref) -> int:
        """How many of the enclosing loops can change what `source` holds."""
        return max([source.buffer.depth, *(scalar.depth for scalar, _ in source.shifts)])

    @contextmanager
    def repeat(self, count: int, *, forks: bool = False) -> Iterator[Buffer]:
        """Emit the body of a loop. Gives its counter."""
        counter = Buffer(dtypes.int64, space=Space.SCALAR, depth=self.depth + 1)
        loop = Repeat(counter, count, forks=forks)
        self._scopes.append(loop.tasks)
        yield loop.counter
        self._scopes.pop()
        self.emit(loop)
