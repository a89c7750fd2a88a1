"""Decide where each stored buffer lives: in an input, in a new output, or in the shared arena."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rushlight.compiler.refs import Buffer, Space
from rushlight.compiler.symbols import greatest, hint
from rushlight.compiler.tasks import Form, Nest, Repeat, Task, overwritten
from rushlight.graph.shapes import ceil_div

ALIGNMENT = 64


@dataclass
class Placement:
    #: Byte offsets in the arena.
    offsets: dict[Buffer, int] = field(default_factory=dict)
    arena_bytes: int = 0
    #: Outputs that take over the memory of a donated input.
    donors: dict[Buffer, Buffer] = field(default_factory=dict)


def stored_buffers(tasks: Sequence[Task]) -> set[Buffer]:
    """The buffers that need memory: all but those that only one nest ever sees."""
    users: Counter[Buffer] = Counter()
    stored: set[Buffer] = set()
    for task in _flattened(tasks):
        touched = {each for each in (*task.reads(), *task.writes()) if each.space is Space.MEMORY}
        users.update(touched)
        if isinstance(task, Nest):
            stored.update(overwritten(task))
            stored.update(each.target.buffer for each in task.body if not each.target_is_pointwise)
            stored.update(each.target.buffer for each in task.body if each.target.shifts)
            stored.update(touched - set(task.writes()))
        else:
            stored.update(touched)
    stored.update(buffer for buffer, count in users.items() if count > 1 or buffer.kept)
    # A loop fills a stack through the buffers that live in it, even if nothing reads the stack.
    for buffer in users:
        while buffer.home is not None:
            stored.add(buffer := buffer.home.buffer)
    return stored


def place(
    tasks: Sequence[Task],
    stored: set[Buffer],
    outputs: Sequence[Buffer],
    heirs: Mapping[Buffer, Buffer],
) -> Placement:
    """`heirs` names, for some donated inputs, the only output that may take their memory."""
    touched = [
        [each for each in dict.fromkeys((*task.writes(), *task.reads())) if each in stored]
        for task in tasks
    ]
    last_use = {buffer: time for time, buffers in enumerate(touched) for buffer in buffers}
    placement, slots, results = Placement(), _Slots(), set(outputs)
    seen: set[Buffer] = set()
    for time, (task, buffers) in enumerate(zip(tasks, touched, strict=True)):
        dying = [each for each in buffers if last_use[each] == time and each not in results]
        for buffer in buffers:
            if buffer in seen or buffer.input is not None or buffer.home is not None:
                continue
            seen.add(buffer)
            if buffer in results:
                fitting = [old for old in dying if old.donated and heirs.get(old, buffer) is buffer]
            else:
                fitting = [old for old in dying if old in slots.of]
            old = next((each for each in fitting if _can_replace(task, each, buffer)), None)
            if old is not None:
                dying.remove(old)
            if buffer not in results:
                slots.assign(buffer, old)
            elif old is not None:
                placement.donors[buffer] = old
        for buffer in dying:
            slots.release(buffer)
    placement.offsets, placement.arena_bytes = slots.offsets()
    return placement


def _flattened(tasks: Sequence[Task]) -> Iterator[Task]:
    for task in tasks:
        yield from _flattened(task.tasks) if isinstance(task, Repeat) else [task]


def _can_replace(task: Task, old: Buffer, new: Buffer) -> bool:
    """Whether a task reads each element of `old` only where it writes the same one of `new`."""
    if not isinstance(task, Nest) or task.form is Form.SCATTER or old.dtype is not new.dtype:
        return False
    if old in task.writes() or (task.producer and old in task.producer.reads()):
        return False
    writes = [each for each in task.body if each.target.buffer is new]
    if len(writes) != 1 or not writes[0].target_is_pointwise or not writes[0].target.is_whole:
        return False
    mirror = writes[0].target._replace(buffer=old)
    return old.size == new.size and all(
        pointwise and ref.same_elements(mirror)
        for each in task.body
        for ref, pointwise in each.accesses()
        if ref.buffer is old
    )


class _Slots:
    """Stretches of the arena that buffers occupy in turn.

    Who shares a slot is chosen from the sizes at hand, but holds for any: a slot is as large as
    its largest occupant.
    """

    def __init__(self) -> None:
        self.of: dict[Buffer, int] = {}
        self._sizes: list[int] = []
        self._free: list[int] = []

    def assign(self, buffer: Buffer, predecessor: Buffer | None) -> None:
        size = hint(buffer.nbytes)
        if predecessor is not None:
            slot = self.of[predecessor]
        else:
            # The most recently freed slot that fits well is the likeliest to be in cache.
            similar = [each for each in self._free if size // 2 <= self._sizes[each] <= 8 * size]
            slot = min(
                reversed(similar),
                key=lambda each: abs(self._sizes[each] - size) * 4 // (size + 1),
                default=len(self._sizes),
            )
            if similar:
                self._free.remove(slot)
            else:
                self._sizes.append(0)
        self._sizes[slot] = max(self._sizes[slot], size)
        self.of[buffer] = slot

    def release(self, buffer: Buffer) -> None:
        if buffer in self.of:
            self._free.append(self.of[buffer])

    def offsets(self) -> tuple[dict[Buffer, int], int]:
        occupants: defaultdict[int, list[Buffer]] = defaultdict(list)
        for buffer, slot in self.of.items():
            occupants[slot].append(buffer)
        offsets: dict[Buffer, int] = {}
        end = 0
        for buffers in occupants.values():
            offsets |= dict.fromkeys(buffers, end)
            size = functools.reduce(greatest, dict.fromkeys(each.nbytes for each in buffers))
            # An odd number of cache lines keeps equal buffers from sharing cache sets.
            end = end + (ceil_div(size, 2 * ALIGNMENT) * 2 + 1) * ALIGNMENT
        return offsets, end
