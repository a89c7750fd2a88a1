"""Run a step's Python under a tracer, and write down what it did, leaving all tensors unchanged."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable, Hashable, Sequence
from operator import is_
from typing import Any, NamedTuple

from rushlight import trees
from rushlight._interrupts import interruptibly
from rushlight.capture.arguments import Floats, is_data
from rushlight.capture.tracer import Tracer
from rushlight.capture.transcript import Fresh, Scalars, Transcript
from rushlight.engine.graph import Graph, number
from rushlight.engine.node import Node, local
from rushlight.engine.storage import Storage
from rushlight.engine.trace import Feed
from rushlight.engine.varying import VaryingFloat
from rushlight.errors import CaptureError
from rushlight.graph import elementwise
from rushlight.graph.value import Value
from rushlight.nn import Module
from rushlight.tensor import Tensor, dispatch


class Recorded(NamedTuple):
    transcript: Transcript
    #: Nodes that the step has left within Python's reach by ways that a replay cannot follow, such
    #: as state that it has set up. Each is under the position of the output that must fill it in.
    escaped: dict[int, Node]


class _Outputs:
    """Gives each wanted node a position among the outputs."""

    def __init__(self) -> None:
        self.positions: dict[Value, int] = {}

    def of_node(self, node: Node) -> int:
        pending = elementwise.copy(node) if node.owner is None else node
        return self.positions.setdefault(pending, len(self.positions))

    def of_tensor(self, tensor: Tensor) -> Fresh:
        if tensor._sparse is None:
            position = self.of_node(dispatch.read(tensor))
            return Fresh((position,), tensor._shape, dispatch.strides_like(tensor))
        pattern, values = tensor._sparse
        positions = [self.of_node(dispatch.read(each)) for each in (*pattern.indices, values)]
        form = pattern.layout, pattern.sizes, pattern.is_coalesced, pattern.index_dtype
        return Fresh(tuple(positions), tensor._shape, None, form)


def record(
    step: Callable[..., Any], nesting: Hashable, arguments: Sequence[Any], *, exact: bool = False
) -> Recorded:
    """With `exact`, a node that only uncollected garbage holds does not count as escaped."""
    tracer, floats, wanted = Tracer(arguments), Floats(arguments), _Outputs()
    with tracer.installed():
        given = (_stand_in(tracer, floats, n, each) for n, each in enumerate(arguments))
        result_nesting, results = _call(tracer, step, nesting, list(given), wanted)
        grads = _take_grads(tracer, wanted)
        writes = {slot: wanted.of_node(new) for slot, new in tracer.written().items()}
    tracer.restore()
    for tensor, was in tracer.bindings.take():
        tracer.conditions.keep_binding(tensor, was)

    values, key = number(local.recording.nodes[:])
    # Nodes are known by `id` from here on: a reference to one would make it count as escaped.
    numbers = {id(node): n for n, node in enumerate(values)}
    outputs = [numbers[id(node)] for node in wanted.positions]
    wanted.positions.clear()
    held = _take_held(Graph(key), values, exact)
    outputs = list(dict.fromkeys(outputs + held))

    slots = list(tracer.slots.values())
    reads = {n: numbers[id(x.entry)] for n, x in enumerate(slots) if id(x.entry) in numbers}
    inputs = [node.data for node in values[: key.inputs]]
    for n in reads.values():
        inputs[n] = None
    transcript = Transcript(
        graph=key,
        outputs=tuple(outputs),
        inputs=inputs,
        sources=[slot.source for slot in slots],
        reads=reads,
        writes=writes,
        scalars=[_scalars(feed, numbers) for feed in tracer.feeds],
        grads=grads,
        nesting=result_nesting,
        results=results,
        floats=floats,
        conditions=tracer.conditions,
    )
    return Recorded(transcript, {outputs.index(n): values[n] for n in held})


def location(step: Callable[..., Any]) -> str:
    code = getattr(step, "__code__", None)
    return f"the step at {code.co_filename}:{code.co_firstlineno}" if code else "the step"


def _stand_in(tracer: Tracer, floats: Floats, position: int, value: Any) -> Any:
    if is_data(value):
        return tracer.stand_in(position)
    return floats.stand_in(position) if isinstance(value, float) else value


def _call(
    tracer: Tracer, step: Callable[..., Any], nesting: Hashable, given: list[Any], wanted: _Outputs
) -> tuple[Hashable, list[Any]]:
    """The result's nesting and leaves. Its tensors, and their history, die on return."""
    for each in (getattr(step, "__self__", None), *given):
        if isinstance(each, Module):
            tracer.calls(each)
    stand_ins = [(each, each._storage) for each in given if is_data(each)]
    args, kwargs = trees.rebuild(nesting, iter(given))
    result = interruptibly(functools.partial(step, *args, **kwargs))

    # The step was given copies, so changes other than to a tensor's values would be lost.
    left: list[Any] = []
    if trees.flatten((args, kwargs), left) != nesting or not all(map(is_, left, given)):
        raise CaptureError(
            f"capture: {location(step)} changes a list or dict among its arguments, "
            "which a replay would not; change a copy, and return what the caller needs"
        )
    if any(
        x._requires_grad or x._grad is not None or x._storage is not was for x, was in stand_ins
    ):
        raise CaptureError(
            f"capture: {location(step)} sets requires_grad, grad or data of an argument, "
            "which a replay would not; set it on argument.detach()"
        )
    leaves: list[Any] = []
    return trees.flatten(result, leaves), [_result(each, wanted) for each in leaves]


def _result(value: Any, wanted: _Outputs) -> Any:
    if isinstance(value, Tensor):
        return wanted.of_tensor(value)
    if not isinstance(value, VaryingFloat | int | float | str | None):
        raise CaptureError(
            f"capture: the step returns a {type(value).__name__}; a replay can rebuild only "
            "tensors, numbers, strings and None, in tuples, lists and dicts"
        )
    return value


def _take_grads(tracer: Tracer, wanted: _Outputs) -> list[tuple[Tensor, Fresh | Tensor | None]]:
    """Each `grad` that the step has set. The tensors get their earlier ones back."""

    def is_lasting(grad: Tensor) -> bool:
        slot = tracer.slots.get(grad._storage)
        return tracer.is_outside(grad) and (slot is None or isinstance(slot.source, Storage))

    changes: list[tuple[Tensor, Fresh | Tensor | None]] = []
    for tensor, (before, was_read) in tracer.grads.take():
        grad, tensor._grad = tensor._grad, before
        if was_read:
            tracer.conditions.keep_grad_type(tensor, before)
        if grad is not before or not was_read:
            new = grad if grad is None or is_lasting(grad) else wanted.of_tensor(grad)
            changes.append((tensor, new))
    return changes


def _scalars(feed: Feed, numbers: dict[int, int]) -> Scalars:
    used = [(index, node) for index, node in enumerate(feed.nodes) if id(node) in numbers]
    places = [(index, numbers[id(node)], node.dtype) for index, node in used]
    return Scalars(feed.source, places, feed.advances)


def _take_held(graph: Graph, values: list[Node], exact: bool) -> list[int]:
    """The pending values that Python can reach. The thread is left with no pending work."""
    held = graph.pending(graph.held(values))
    if held and exact:
        gc.collect()
        held = graph.pending(graph.held(values))
    recording = local.recording
    for node in recording.nodes:
        node.operands = ()  # or an escaped node would keep its inputs from being overwritten
    recording.nodes.clear()
    recording.nbytes = 0
    return held
