"""A recorded step: its program, where each input comes from, and where each result goes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rushlight.backends.interface import Plan
from rushlight.backends.memory import Block
from rushlight.caching import BoundedCache
from rushlight.capture import trees
from rushlight.capture.tracer import Slot, Tracer
from rushlight.engine import execute
from rushlight.engine.flush import abandon, array_of, commit
from rushlight.engine.graph import Graph, number
from rushlight.engine.node import Node, as_element, constant, leaf, local
from rushlight.engine.storage import Storage
from rushlight.engine.varying import VaryingFloat
from rushlight.errors import CaptureError
from rushlight.graph import elementwise
from rushlight.graph.primitive import Shape
from rushlight.settings import settings
from rushlight.tensor import Tensor, dispatch, row_sparse
from rushlight.tensor.strides import Strides

_MOST_PLANS = 8


class _Fresh(NamedTuple):
    """A tensor that each replay makes anew, from one output or, if it is sparse, from two."""

    outputs: tuple[int, ...]
    shape: Shape
    strides: Strides

    def build(self, nodes: list[Node]) -> Tensor:
        if len(self.outputs) == 1:
            return dispatch.wrap(nodes[self.outputs[0]], self.strides)
        ids, rows = (nodes[each] for each in self.outputs)
        return row_sparse.sparse_tensor(row_sparse.Rows(ids, rows, self.shape))


class Replay:
    """Made in three moves: construct it while still tracing, `seal` it, then `run` it once."""

    def __init__(self, tracer: Tracer, arguments: dict[int, Tensor], result: Any) -> None:
        self._tracer = tracer
        self._wanted: list[Node] = []
        leaves: list[Any] = []
        self._result_shape = trees.flatten(result, leaves)
        for each in leaves:
            if not isinstance(each, Tensor | VaryingFloat | int | float | str | None):
                raise CaptureError(
                    f"capture: the step returns a {type(each).__name__}; a replay can rebuild only "
                    "tensors, numbers, strings and None, in tuples, lists and dicts"
                )
        leaves = [float(x) if isinstance(x, VaryingFloat) else x for x in leaves]
        self._results = [self._fresh(x) if isinstance(x, Tensor) else x for x in leaves]
        self._new_grads = [
            (
                tensor,
                self._fresh(grad) if grad is not None and not tracer.is_outside(grad) else grad,
            )
            for tensor, before, was_read in tracer.grads.values()
            if (grad := tensor._grad) is not before or not was_read
        ]
        self._slots = list(tracer.slots.values())
        slot_of = {id(tracer.slots[x._storage]): at for at, x in arguments.items()}
        #: For each slot, the position of the argument that fills it, if one does.
        self._positions = [slot_of.get(id(slot)) for slot in self._slots]
        self._writes = {
            n: self._want(slot.storage.value)
            for n, slot in enumerate(self._slots)
            if slot.storage.value is not slot.entry
        }
        self._plans: BoundedCache[Hashable, Plan] = BoundedCache(_MOST_PLANS)

    def _fresh(self, tensor: Tensor) -> _Fresh:
        parts = tensor._sparse[:2] if tensor._sparse else (tensor.detach(),)
        outputs = tuple(self._want(dispatch.read(part)) for part in parts)
        return _Fresh(outputs, tensor._shape, dispatch.strides_like(tensor))

    def _want(self, node: Any) -> int:
        self._wanted.append(node if node.owner is not None else elementwise.copy(node))
        return len(self._wanted) - 1

    def seal(self) -> list[Node]:
        """Take the pending nodes as the program, and put all storages back as they were.

        Gives the nodes that are outputs. Those include whatever else the step has left within
        Python's reach, which the first run fills in.
        """
        recording, tracer = local.recording, self._tracer
        values, key = number(recording.nodes[:])
        self._graph = Graph(key)
        self._outputs = self._graph.pending(self._graph.held(values))
        recording.nodes.clear()
        recording.nbytes = 0
        place = {values[n]: position for position, n in enumerate(self._outputs)}
        self._order = [place[node] for node in self._wanted]
        inputs = {node: n for n, node in enumerate(values[: key.inputs])}
        self._reads = [
            (inputs[slot.entry], n) for n, slot in enumerate(self._slots) if slot.entry in inputs
        ]
        self._feeds = [
            (feed, [(inputs.get(node), node.dtype) for node in feed.nodes]) for feed in tracer.feeds
        ]
        self._inputs = [node.data for node in inputs]
        for n, _ in self._reads:
            self._inputs[n] = None
        #: What tells whether two recordings did the same.
        self._structure = [(x.op, x.attrs) for x in key.signatures[key.inputs :]], key.edges
        self._entry_grads = [
            (tensor, _type_of(grad)) for tensor, grad, was_read in tracer.grads.values() if was_read
        ]
        for tensor, before, _ in tracer.grads.values():
            tensor._grad = before
        for slot in self._slots:
            slot.storage.value = None if slot.storage.shared is not None else slot.entry
            del slot.entry  # or its memory could never be overwritten
        for feed in tracer.feeds:
            feed.nodes.clear()
        tracer.grads.clear()
        self._wanted.clear()
        return [values[n] for n in self._outputs]

    def is_valid(self) -> bool:
        """Whether all that the recording took for granted still holds."""
        tracer = self._tracer
        for tensor, storage, requires_grad in tracer.tensors.values():
            if tensor._storage is not storage or tensor._requires_grad is not requires_grad:
                return False
        return (
            tracer.watch.holds()
            and all(_type_of(tensor._grad) == was for tensor, was in self._entry_grads)
            and all(observe() == was for observe, was in tracer.assumptions)
        )

    def difference(self, other: Replay) -> str | None:
        """What a later recording of the same call has that a replay of this one would miss."""
        if self._structure != other._structure or self._result_shape != other._result_shape:
            return "the ops that it records"
        if self._sources() != other._sources():
            return "the tensors that it reads or writes"
        fed = {n for _, places in self._feeds for n, _ in places}
        pairs = [
            pair
            for n, pair in enumerate(zip(self._inputs, other._inputs, strict=True))
            if n not in fed
        ]
        for a, b in (*pairs, *zip(self._results, other._results, strict=True)):
            if isinstance(a, Block) and isinstance(b, Block):
                if a.array.tobytes() != b.array.tobytes():
                    return "a tensor that it makes from Python or NumPy data"
            elif a is not b and repr(a) != repr(b):  # which tells -0.0 from 0.0, and equates NaNs
                return f"a Python value, from {a!r} to {b!r}"
        return None

    def may_have_initialised(self, later: Replay) -> bool:
        """Whether a later recording differs as it would if this one had set something up."""
        return self._structure != later._structure or len(self._slots) != len(later._slots)

    def adopt_plans(self, twin: Replay) -> None:
        if (self._outputs, self._order) == (twin._outputs, twin._order):
            self._plans = twin._plans

    def _sources(self) -> list[int]:
        return [
            id(slot.storage if slot.grad_of is None else slot.grad_of) if at is None else at
            for slot, at in zip(self._slots, self._positions, strict=True)
        ]

    def steady_numbers(self) -> list[Any]:
        """The hyperparameters and float arguments that a replay would be fed now."""
        return [tuple(feed.source()) for feed, _ in self._feeds if not feed.advances]

    def run(self, arguments: Sequence[Any], first_outputs: list[Node] | None = None) -> Any:
        with execute.lock:
            try:
                return self._run(arguments, first_outputs)
            except BaseException as error:
                abandon([node for node in first_outputs or () if node.owner is not None], error)
                raise

    def _run(self, arguments: Sequence[Any], first_outputs: list[Node] | None) -> Any:
        storages = [
            _storage(slot) if at is None else arguments[at]._storage
            for slot, at in zip(self._slots, self._positions, strict=True)
        ]
        inputs, donated, borrowed = self._gather(arguments, storages)
        for feed, places in self._feeds if first_outputs is None else ():
            for (n, dtype), value in zip(places, feed.source(), strict=True):
                if n is not None:
                    inputs[n] = as_element(value, dtype)
        plan = self._plan(inputs, donated)
        allocation = plan.allocate()
        with execute.Uninterrupted():
            blocks = plan.run(inputs, allocation)
            if borrowed and settings.engine == "interpreted":  # its outputs may be views of inputs
                blocks = [Block(each.array.copy()) for each in blocks]
            if first_outputs is None:
                outputs = list(map(leaf, blocks))
            else:
                outputs = first_outputs
                for node, block in zip(outputs, blocks, strict=True):
                    commit(node, block)
            nodes = [outputs[position] for position in self._order]
            for n, wanted in self._writes.items():
                if (at := self._positions[n]) is None:
                    storages[n].write(nodes[wanted])
                else:
                    dispatch.store(arguments[at], nodes[wanted])
            for tensor, grad in self._new_grads:
                tensor._grad = grad.build(nodes) if grad.__class__ is _Fresh else grad
        results = [
            each.build(nodes) if each.__class__ is _Fresh else each for each in self._results
        ]
        return trees.rebuild(self._result_shape, iter(results))

    def _gather(
        self, arguments: Sequence[Any], storages: list[Storage]
    ) -> tuple[list[Any], list[tuple[int, int]], bool]:
        """The inputs; those that the step replaces and nothing else sees; whether any is shared."""
        inputs, donated, borrowed = self._inputs[:], [], False
        if self._writes:
            _require_distinct(storages, self._writes)
        for n, slot in self._reads:
            storage, at = storages[slot], self._positions[slot]
            if at is not None or storage.value is None:
                array = storage.peek() if at is None else dispatch.peek(arguments[at])
                inputs[n], borrowed = Block(array), True
                continue
            if slot in self._writes and storage.is_sole_holder():
                donated.append((n, self._order[self._writes[slot]]))
            elif storage.value.owner is not None or storage.value.data.__class__ is not Block:
                storage.value = constant(array_of(storage.value))
            inputs[n] = storage.value.data
        return inputs, donated, borrowed

    def _plan(self, inputs: list[Any], donated: list[tuple[int, int]]) -> Plan:
        backend = execute.backend(tiny=False)
        key = backend, *[inputs[n].layout for n, _ in self._reads], *donated
        plan = self._plans.get(key)
        if plan is None:
            program = self._graph.program(self._outputs, donated)
            given = zip(inputs, program.inputs, strict=True)
            layouts = tuple(x.layout if isinstance(x, Block) else recorded for x, recorded in given)
            self._plans.put(key, plan := backend.prepare(program._replace(inputs=layouts)))
        return plan


def _storage(slot: Slot) -> Storage:
    grad = None if slot.grad_of is None else slot.grad_of._grad
    return slot.storage if grad is None else grad._storage


def _type_of(grad: Tensor | None) -> Hashable:
    if grad is None:
        return None
    return grad._shape, grad.dtype, grad._strides, grad._view is None, grad.is_sparse


def _require_distinct(storages: list[Storage], written: dict[int, int]) -> None:
    """A recording treats its inputs as separate, so one that it writes must be."""
    shared = [n for n, storage in enumerate(storages) if storage.value is None]
    suspects = range(len(storages)) if len(set(storages)) < len(storages) else shared
    for n in (n for n in suspects if n in written):
        for other in (storages[m] for m in suspects if m != n):
            a, b = storages[n].shared, other.shared
            if other is storages[n] or (a is not None and b is not None and np.shares_memory(a, b)):
                raise CaptureError(
                    "capture: the step writes to a tensor that it also reaches by another way, "
                    "as a second argument or through shared memory"
                )
