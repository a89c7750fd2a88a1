"""Watch a step as it records, and note all that it takes from outside."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from rushlight.backends.memory import Block
from rushlight.capture import sources
from rushlight.capture.arguments import is_data
from rushlight.capture.conditions import Conditions, binding
from rushlight.capture.sources import Argument, Gradient, Same, Source
from rushlight.engine.flush import block_of, synchronize
from rushlight.engine.node import Node, constant, leaf, local
from rushlight.engine.storage import Storage
from rushlight.engine.trace import Feed, serials, traces
from rushlight.errors import CaptureError, user_line
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch

_Note = TypeVar("_Note")

#: A module's lists and dicts are watched up to this length: it is paid for at every replay.
_LONGEST_WATCHED = 64
#: Their entries are attributes of the module too, and are watched as such.
_REGISTRIES = ("_parameters", "_buffers", "_modules")


@dataclass(eq=False)
class Slot:
    """A storage that was there before the step."""

    source: Source
    #: The node that stands for its value on entry, and for nothing else.
    entry: Node
    #: What it held before the step: one or the other. While it is traced, it is never shared.
    value: Node | None
    shared: Array | None = None


class GradNote(NamedTuple):
    before: Tensor | None
    #: Whether the step read it before setting it.
    was_read: bool


class _Notes(Generic[_Note]):
    """A note for each of some tensors, dropped when the tensor dies.

    A view of a parameter looks as if it came from outside. Dying with the step shows otherwise.
    """

    def __init__(self) -> None:
        self._notes: dict[int, tuple[weakref.ref[Tensor], _Note]] = {}

    def __contains__(self, tensor: Tensor) -> bool:
        return id(tensor) in self._notes

    def add(self, tensor: Tensor, note: _Note) -> None:
        notes, key = self._notes, id(tensor)
        notes[key] = weakref.ref(tensor, lambda _: notes.pop(key, None)), note

    def take(self) -> list[tuple[Tensor, _Note]]:
        pairs = [(alive(), note) for alive, note in list(self._notes.values())]
        self._notes.clear()
        return [(tensor, note) for tensor, note in pairs if tensor is not None]


class Tracer:
    """The engine's `Trace`."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.serial = next(serials)
        self.feeds: list[Feed] = []
        self.conditions = Conditions()
        self.assumptions = self.conditions.assumptions
        self.slots: dict[Storage, Slot] = {}
        self.bindings: _Notes[Any] = _Notes()
        self.grads: _Notes[GradNote] = _Notes()
        self._arguments = arguments
        self._entries = {n: _snapshot(each) for n, each in enumerate(arguments) if is_data(each)}
        self._modules: set[Any] = set()

    def stand_in(self, position: int) -> Tensor:
        """A tensor like the argument at `position`, but the whole of a storage of its own."""
        tensor, entry = self._arguments[position], self._entries.pop(position)
        result = dispatch.wrap(entry, tensor._strides)
        result._storage.born_in = 0
        self.slots[result._storage] = Slot(Argument(position), entry, entry)
        return result

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Trace a block. If it raises, what it has recorded runs as it would without `capture`."""
        local.recording.trace = self
        traces.append(self)
        try:
            try:
                yield
            finally:
                local.recording.trace = None
                traces.remove(self)
        except BaseException:
            self._carry_out()
            raise

    def is_outside(self, tensor: Tensor) -> bool:
        return tensor._storage.born_in != self.serial

    def unreadable(self) -> Exception:
        return CaptureError(
            f"capture: {user_line()} needs the value of a tensor, which a replay could not supply; "
            "return the tensor from the step and read it outside"
        )

    def uses(self, tensor: Tensor) -> None:
        if not self.is_outside(tensor) or tensor in self.bindings:
            return
        if tensor._sparse is not None:
            raise CaptureError(
                f"capture: {user_line()} uses a sparse gradient from before the step; "
                "call zero_grad() first, with set_to_none=True"
            )
        if not isinstance(self._slot(tensor._storage).source, Gradient):
            dispatch.edge(tensor)  # which brings a view's history up to date
            self.bindings.add(tensor, binding(tensor))

    def uses_grad(self, tensor: Tensor, *, reads: bool) -> None:
        if not self.is_outside(tensor) or tensor in self.grads:
            return
        grad = tensor._grad
        self.grads.add(tensor, GradNote(grad, reads))
        if not reads or grad is None:
            return
        storage = grad._storage
        if storage not in self.slots and grad._view is None and grad._sparse is None:
            self._slot(storage).source = Gradient(Same(tensor))
            return
        # The step reaches this storage by other ways too, so none of them may change.
        self.uses(grad)
        self.assumptions.append((lambda: tensor._grad is grad, True))
        if isinstance(other := self.slots[storage].source, Gradient):
            self.assumptions.append((lambda: other.storage(()) is storage, True))

    def calls(self, module: Any) -> None:
        for each in () if module in self._modules else module.modules():
            self._modules.add(each)
            self.watches(vars(each))
            for name, value in vars(each).items():
                is_short = isinstance(value, dict | list) and len(value) <= _LONGEST_WATCHED
                if is_short and name not in _REGISTRIES:
                    self.watches(value)

    def watches(self, *containers: dict[Any, Any] | list[Any]) -> None:
        for each in containers:
            self.conditions.keep_contents(each)

    def written(self) -> dict[int, Node]:
        """The final value of each slot that has been written, by the slot's number."""
        return {
            n: storage.value
            for n, (storage, slot) in enumerate(self.slots.items())
            if storage.value is not None and storage.value is not slot.entry
        }

    def restore(self) -> None:
        """Give every storage the value that it had before the step."""
        for storage, slot in self.slots.items():
            storage.value, storage.shared = slot.value, slot.shared

    def _slot(self, storage: Storage) -> Slot:
        if storage not in self.slots:
            before = storage.value
            entry = leaf(Block(storage.peek().view()) if before is None else block_of(before))
            self.slots[storage] = Slot(storage, entry, before, storage.shared)
            storage.value, storage.shared = entry, None
        return self.slots[storage]

    def _carry_out(self) -> None:
        written, slots = self.written(), list(self.slots.items())
        self.restore()
        # Pending ops may read shared memory, and must do so before anything is written there.
        synchronize()
        for n, new in written.items():
            storage, slot = slots[n]
            sources.store(slot.source, self._arguments, storage, new)


def _snapshot(tensor: Tensor) -> Node:
    storage, path = tensor._storage, dispatch.path_of(tensor)
    if storage.is_on_host:
        return constant(storage.peek(*path))
    return leaf(block_of(storage.read(*path)))
