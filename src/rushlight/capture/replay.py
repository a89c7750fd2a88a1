"""Run a transcript: gather its inputs, run a plan, and put each output where it belongs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from rushlight import trees
from rushlight._interrupts import Uninterrupted
from rushlight.backends import memory
from rushlight.backends.interface import DeviceBlock, Plan
from rushlight.backends.memory import Block
from rushlight.caching import BoundedCache
from rushlight.capture import sources
from rushlight.capture.sources import Argument
from rushlight.capture.transcript import Fresh, Transcript
from rushlight.engine import accounts, execute
from rushlight.engine.flush import block_of
from rushlight.engine.graph import Graph
from rushlight.engine.node import Node, abandon, as_element, commit, leaf, local
from rushlight.engine.storage import Storage
from rushlight.engine.varying import VaryingFloat
from rushlight.graph import elementwise
from rushlight.graph.shapes import is_dense
from rushlight.settings import settings
from rushlight.tensor import dispatch

_MOST_PLANS = 8
_CACHED_NODES = 1 << 18
_BLOCKS = Block, DeviceBlock

#: Recordings of the same graph share their plans, which differ in layouts and in back end.
_plans: BoundedCache[Hashable, BoundedCache[Hashable, Plan]] = BoundedCache(_CACHED_NODES)


class Replay:
    """The caller holds the engine's lock, and its thread has no pending work."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        signatures, edges, inputs = transcript.graph
        read = set(transcript.reads.values())
        layouts = tuple([None if n in read else signatures[n] for n in range(inputs)])
        key = layouts, signatures[inputs:], edges, transcript.outputs
        self._plans = _plans.get(key) or BoundedCache(_MOST_PLANS)
        _plans.put(key, self._plans, len(signatures))
        #: For each storage that is read: its number, its input, the output that replaces it, if
        #: any does, and its position if it is an argument's.
        self._reads = [
            (slot, n, transcript.writes.get(slot), _position(transcript.sources[slot]))
            for slot, n in transcript.reads.items()
        ]

    def is_valid(self, arguments: Sequence[Any]) -> bool:
        with self.transcript.floats.taken_from(arguments):
            return self.transcript.conditions.hold()

    def run(self, arguments: Sequence[Any]) -> Any:
        inputs = self.transcript.inputs[:]
        with self.transcript.floats.taken_from(arguments):
            for source, places, _ in self.transcript.scalars:
                numbers = source()
                for index, n, dtype in places:
                    inputs[n] = as_element(numbers[index], dtype)
            return self._run(arguments, inputs, {})

    def run_as_recorded(self, arguments: Sequence[Any], escaped: Mapping[int, Node]) -> Any:
        """Finish the call that made the recording, which has drawn its random numbers already."""
        try:
            return self._run(arguments, self.transcript.inputs[:], escaped)
        except BaseException as error:
            abandon([node for node in escaped.values() if node.owner is not None], error)
            raise

    def _run(self, arguments: Sequence[Any], inputs: list[Any], escaped: Mapping[int, Node]) -> Any:
        transcript = self.transcript
        storages = sources.locate(transcript.sources, arguments)
        if transcript.writes:
            sources.require_separate(storages, transcript.writes)
        donated, borrowed = self._gather(arguments, storages, inputs)
        plan = self._plan(inputs, donated)
        if charged := local.recording.accounts:
            accounts.admit(charged, plan.demand())
        allocation = plan.allocate()
        with Uninterrupted():
            blocks = plan.run(inputs, allocation)
            if borrowed and settings.engine == "interpreted":  # whose outputs may be views
                blocks = [_apart_from(borrowed, each) for each in blocks]
            for position, node in escaped.items():
                commit(node, blocks[position])
            self._commit(arguments, storages, blocks)
        if charged:
            accounts.charge(charged, blocks, inputs, plan.demand())
        results = [_result(each, blocks) for each in transcript.results]
        return trees.rebuild(transcript.nesting, iter(results))

    def _gather(
        self, arguments: Sequence[Any], storages: list[Storage], inputs: list[Any]
    ) -> tuple[list[tuple[int, int]], list[Block]]:
        """Fill in the inputs. Gives those that outputs replace, and those on borrowed memory."""
        donated, borrowed = [], []
        for slot, n, heir, position in self._reads:
            storage = storages[slot]
            if position is not None and arguments[position]._view is not None:
                path = dispatch.path_of(arguments[position])
                if storage.is_on_host:
                    borrowed.append(Block(storage.peek(*path)))
                inputs[n] = borrowed[-1] if storage.is_on_host else block_of(storage.read(*path))
            elif storage.value is None:
                borrowed.append(Block(storage.peek()))
                inputs[n] = borrowed[-1]
            elif heir is None:
                inputs[n] = block_of(storage.value)
            else:
                # Copying what a snapshot also holds lets every call use the plan that overwrites.
                if not storage.is_sole_holder():
                    storage.value = _private_copy(storage.value)
                inputs[n] = storage.value.data
                donated.append((n, heir))
        return donated, borrowed

    def _plan(self, inputs: list[Any], donated: list[tuple[int, int]]) -> Plan:
        backend = execute.backend(tiny=False)
        key = backend, *[each.layout for each in inputs if each.__class__ in _BLOCKS], *donated
        plan = self._plans.get(key)
        if plan is None:
            program = Graph(self.transcript.graph).program(self.transcript.outputs, donated)
            given = zip(inputs, program.inputs, strict=True)
            layouts = tuple(x.layout if isinstance(x, _BLOCKS) else scalar for x, scalar in given)
            self._plans.put(key, plan := execute.prepare(program._replace(inputs=layouts), backend))
        return plan

    def _commit(
        self, arguments: Sequence[Any], storages: list[Storage], blocks: list[Block]
    ) -> None:
        transcript = self.transcript
        for slot, position in transcript.writes.items():
            storage, block = storages[slot], blocks[position]
            # A value that was overwritten in place, which nothing else could see, keeps its node.
            if storage.value is None or storage.value.data is not block:
                sources.store(transcript.sources[slot], arguments, storage, leaf(block))
        for tensor, grad in transcript.grads:
            tensor._grad = grad.build(blocks) if isinstance(grad, Fresh) else grad


def _position(source: sources.Source) -> int | None:
    return source.position if isinstance(source, Argument) else None


def _private_copy(node: Node) -> Node:
    block = block_of(node)
    return leaf(_copy(block) if isinstance(block, Block) else block_of(elementwise.copy(node)))  # type: ignore[arg-type]


def _copy(block: Block) -> Block:
    _, shape, strides = block.layout.attrs
    if not is_dense(shape, strides):
        return memory.copied(block.array)
    copy = memory.allocate(block.layout)
    np.copyto(copy.array, block.array)
    return copy


def _apart_from(borrowed: list[Block], block: Any) -> Any:
    if not isinstance(block, Block):
        return block
    overlaps = any(np.may_share_memory(block.array, each.array) for each in borrowed)
    return _copy(block) if overlaps else block


def _result(recorded: Any, blocks: list[Block]) -> Any:
    if recorded.__class__ is Fresh:
        return recorded.build(blocks)
    return recorded.current() if recorded.__class__ is VaryingFloat else recorded
