"""Watch a step as it records, and note all that it takes from outside."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from rushlight.autograd import tape
from rushlight.backends.memory import Block
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node, constant, leaf, local
from rushlight.engine.storage import Storage
from rushlight.engine.trace import Feed, serials, traces
from rushlight.errors import CaptureError, user_line
from rushlight.tensor import Tensor


@dataclass(eq=False)
class Slot:
    """A storage that was there before the step."""

    storage: Storage
    #: The node that stands for its value on entry, and for nothing else.
    entry: Node
    #: If set, a replay takes whatever storage this tensor's gradient has by then.
    grad_of: Tensor | None = None


class Watch:
    """Containers that must go on holding the very objects that they hold now."""

    def __init__(self) -> None:
        self._views: list[Iterable[Any]] = []
        self._contents: list[Any] = []

    def add(self, container: dict[Any, Any] | list[Any]) -> None:
        view = container.values() if isinstance(container, dict) else container
        self._views.append(view)
        self._contents += view

    def holds(self) -> bool:
        now = list(chain.from_iterable(self._views))
        return len(now) == len(self._contents) and all(map(operator.is_, now, self._contents))


class Tracer:
    """The engine's `Trace`."""

    def __init__(self) -> None:
        self.serial = next(serials)
        self.feeds: list[Feed] = []
        self.assumptions: list[tuple[Callable[[], object], object]] = []
        self.watch = Watch()
        self.slots: dict[Storage, Slot] = {}
        #: Tensors from outside, each with its storage and `requires_grad` on entry.
        self.tensors: dict[int, tuple[Tensor, Storage, bool]] = {}
        #: Tensors whose `grad` was touched, each with its value on entry and whether that was read.
        self.grads: dict[int, tuple[Tensor, Tensor | None, bool]] = {}
        self._modules: set[int] = set()
        self._first_entry = next(tape.serials)

    @contextmanager
    def installed(self) -> Iterator[None]:
        recording = local.recording
        recording.trace = self
        traces.append(self)
        try:
            yield
        except BaseException:
            # What was recorded stays pending, as it would without `capture`.
            recording.trace = None
            for storage in [each for each in self.slots if each.shared is not None]:
                written, storage.value = storage.value, None
                if written is not self.slots[storage].entry:
                    assert written is not None
                    storage.write(written)
            raise
        finally:
            recording.trace = None
            traces.remove(self)

    def is_outside(self, tensor: Tensor) -> bool:
        return tensor._storage.born_in != self.serial

    def uses(self, tensor: Tensor) -> None:
        if not self.is_outside(tensor) or id(tensor) in self.tensors:
            return
        if tensor._sparse is not None:
            raise CaptureError(
                f"capture: {user_line()} uses a sparse gradient from before the step; "
                "call zero_grad() at the start of the step"
            )
        storage = tensor._storage
        if storage not in self.slots:
            storage.value = self._entry(storage)
            self.slots[storage] = Slot(storage, storage.value)
        old_history = tensor._edge is not None and tensor._edge.serial < self._first_entry
        if old_history and local.recording.grad_enabled:
            raise CaptureError(
                f"capture: {user_line()} uses a tensor whose history began before the step, "
                "which a replay could not follow; detach() it"
            )
        if self.slots[storage].grad_of is None:
            self.tensors[id(tensor)] = tensor, storage, tensor._requires_grad

    def uses_grad(self, tensor: Tensor, *, reads: bool) -> None:
        if id(tensor) in self.grads or not self.is_outside(tensor):
            return
        grad = tensor._grad
        self.grads[id(tensor)] = tensor, grad, reads
        if reads and grad is not None:
            self.uses(grad)
            if grad._view is None and grad._storage.shared is None:
                self.tensors.pop(id(grad), None)
                self.slots[grad._storage].grad_of = tensor
            else:
                self.assumptions.append((lambda: tensor._grad is grad, True))

    def calls(self, module: Any) -> None:
        for each in () if id(module) in self._modules else module.modules():
            if id(each) not in self._modules:
                self._modules.add(id(each))
                self.watches(vars(each), each._forward_pre_hooks, each._forward_hooks)

    def watches(self, *containers: dict[Any, Any] | list[Any]) -> None:
        for each in containers:
            self.watch.add(each)

    @staticmethod
    def _entry(storage: Storage) -> Node:
        if storage.value is None:
            return leaf(Block(storage.peek().view()))
        array = array_of(storage.value)
        return (
            leaf(storage.value.data) if isinstance(storage.value.data, Block) else constant(array)
        )
