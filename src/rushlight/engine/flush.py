"""Run pending work and commit its results, and decide when that must happen unasked."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import compress
from sys import getrefcount
from typing import Any, NamedTuple

import numpy as np

from rushlight._interrupts import Uninterrupted
from rushlight.backends import memory
from rushlight.backends.interface import DeviceBlock, Plan, Planner
from rushlight.backends.memory import Block
from rushlight.backends.reference.interpreter import Interpreter, evaluate
from rushlight.backends.references import IN_ONE_LIST
from rushlight.caching import BoundedCache
from rushlight.engine import accounts, direct, execute
from rushlight.engine.graph import Graph, Key, number
from rushlight.engine.node import Node, Recording, abandon, commit, is_donatable, local
from rushlight.engine.staged import contents
from rushlight.engine.tiny import before_updates, is_tiny
from rushlight.errors import OutOfMemoryError
from rushlight.graph.primitive import Array
from rushlight.graph.program import ITEM
from rushlight.graph.sources import INPUT
from rushlight.graph.updates import UPDATES
from rushlight.settings import settings

#: Past either bound, the next end of a backward pass or of an outermost module call flushes. Those
#: are places that a loop passes again and again, so its graphs repeat and so do their plans.
SOFT_NODES, SOFT_BYTES = 1024, 1 << 30
#: Past either of these, the next op flushes.
HARD_NODES, HARD_BYTES = 8 * SOFT_NODES, 8 * SOFT_BYTES

_CACHED_NODES = 1 << 18
_MOST_CUTS = 8


class _Cut(NamedTuple):
    """How to run a graph, given what is held and what may be overwritten."""

    plan: Plan
    outputs: list[int]
    views: list[int]


_graphs: BoundedCache[Key, tuple[Graph, BoundedCache[Any, _Cut]]] = BoundedCache(_CACHED_NODES)


def synchronize() -> None:
    """Run all the work that this thread has recorded."""
    flush(local.recording)


def flush(recording: Recording) -> None:
    with execute.lock:
        if recording.trace is not None:
            raise recording.trace.unreadable()
        recording.nbytes, recording.flushes = 0, recording.flushes + 1
        try:
            results = _run(recording) if recording.nodes else []
        except MemoryError as error:  # NumPy's own, as for a reshape that no view can give
            raise RuntimeError(f"out of memory: {error}") from None
        if recording.borrowed:
            _return_borrowed(recording, results)


def after_op(recording: Recording) -> None:
    due = recording.borrowed or len(recording.nodes) > HARD_NODES or recording.nbytes > HARD_BYTES
    if (due or settings.eager) and recording.trace is None:
        flush(recording)


def at_boundary(recording: Recording, patience: int = 1) -> None:
    """Flush if `patience` times a soft bound has been passed."""
    armed = len(recording.nodes) > patience * SOFT_NODES or recording.nbytes > patience * SOFT_BYTES
    if (armed or settings.eager) and recording.trace is None:
        flush(recording)


def end_step(recording: Recording) -> None:
    if recording.trace is None:
        flush(recording)


def array_of(node: Node) -> Array:
    """A node's value on the CPU, computed if need be. The caller must not change it."""
    if node.owner is not None:
        _compute(node)
    return _array(node)


def block_of(node: Node) -> Block | DeviceBlock:
    """A node's value where it lives, computed if need be."""
    _compute(node)
    block: Block | DeviceBlock = (
        node.data if node.signature.op is INPUT else memory.copied(_array(node))
    )
    return block


def _compute(node: Node) -> None:
    if node.owner is not None:
        node.owner.settle()
    if node.owner is not None:  # it has just failed in another thread
        node.owner.settle()


def _array(node: Node) -> Array:
    if isinstance(node.data, Block):
        return node.data.array
    if isinstance(node.data, DeviceBlock):
        with execute.lock:
            return contents(node.data)
    if not node.dtype.is_inexact:
        return np.asarray(node.data, node.dtype.numpy)
    with np.errstate(over="ignore"):
        return np.asarray(node.data, node.dtype.numpy)


def _run(recording: Recording) -> list[Node]:
    nodes = recording.nodes[:]  # its thread may append more meanwhile
    tiny = is_tiny(nodes)
    if tiny and settings.engine == "auto" and (cut := before_updates(nodes)):
        del nodes[cut:]
        return _run_first(recording, nodes, tiny) + _run(recording)
    return _run_first(recording, nodes, tiny)


def _run_first(recording: Recording, nodes: list[Node], tiny: bool) -> list[Node]:
    """Run the nodes at the start of a recording, and empty the list of them."""
    backend = execute.backend(tiny)
    may_skip_plan = tiny and backend.__class__ is Interpreter and not recording.accounts
    if may_skip_plan and (results := direct.run(recording, nodes)) is not None:
        return results
    values, key = number(nodes)
    nodes.clear()  # it would count as a holder
    entry = _graphs.get(key)
    if entry is None:
        entry = Graph(key), BoundedCache(_MOST_CUTS)
        _graphs.put(key, entry, len(values))
    graph, cuts = entry
    held = graph.held(values)
    for n in range(key.inputs):
        held[n] = held[n] or not is_donatable(values[n])
    cut = cuts.get(choice := (backend, bytes(held)))
    if recording.accounts:
        if cut is None:
            cuts.put(choice, cut := _cut(graph, held, backend))
        try:
            accounts.admit(recording.accounts, cut.plan.demand())
        except OutOfMemoryError:
            values.clear()  # or the traceback would hold them all, and dropping one would not help
            raise
    try:
        if cut is None:
            cuts.put(choice, cut := _cut(graph, held, backend))
        allocation = cut.plan.allocate()
    except RuntimeError as error:
        # Nothing has run, so the work stays pending, except what would fail every later flush.
        _skip_updates(values[key.inputs :])
        abandon([values[n] for n in graph.beyond_memory() if values[n].owner is not None], error)
        pending = values[key.inputs :]
        recording.nodes[: len(pending)] = [each for each in pending if each.owner is recording]
        raise
    inputs = [each.data for each in values[: key.inputs]]
    with Uninterrupted():
        try:
            blocks = cut.plan.run(inputs, allocation)
            for n, block in zip(cut.outputs, blocks, strict=True):
                commit(values[n], block)
            for node in map(values.__getitem__, cut.views):
                step, arrays = node.signature, list(map(_array, node.operands))
                commit(node, Block(evaluate(step.op, step.attrs, arrays)))
        except BaseException as error:
            abandon([each for each in values[key.inputs :] if each.owner is not None], error)
            raise
        finally:
            del recording.nodes[: len(values) - key.inputs]
    if recording.accounts:
        results = [values[n].data for n in (*cut.outputs, *cut.views)]
        accounts.charge(recording.accounts, results, inputs, cut.plan.demand())
    return [values[n] for n in (*cut.outputs, *cut.views) if held[n]] if recording.borrowed else []


def _skip_updates(pending: Sequence[Node]) -> None:
    """Leave parameters and their state as they were. Op by op, the step would have ended."""
    for node in pending:
        if node.signature.op is ITEM and (update := node.operands[0]).signature.op in UPDATES:
            old = update.operands[1 + node.signature.attrs[0]]
            if old.signature.op is INPUT:
                commit(node, old.data)


def _cut(graph: Graph, held: list[bool], host: Planner) -> _Cut:
    program, outputs, views = graph.cut(held)
    return _Cut(execute.prepare(program, host), outputs, views)


def _return_borrowed(recording: Recording, results: list[Node]) -> None:
    """Give a copy of its own to whatever is left standing on memory that others may change."""
    borrowed, recording.borrowed = recording.borrowed, []
    arrays = [each.data.array for each in borrowed]
    held = [count > IN_ONE_LIST for count in map(getrefcount, borrowed)]
    for node in (*results, *compress(borrowed, held)):
        on_host = isinstance(node.data, Block)
        if on_host and any(np.may_share_memory(node.data.array, each) for each in arrays):
            commit(node, Block(node.data.array.copy()))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: end_step(local.recording))
