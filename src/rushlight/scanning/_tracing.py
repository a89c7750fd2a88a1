"""Record one turn of a loop on stand-ins, and lift what depends on them out as a body."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from rushlight import dtypes
from rushlight.compiler.legalize import is_legal
from rushlight.engine import execute
from rushlight.engine.node import Node, abandon, local, placed
from rushlight.engine.storage import Storage
from rushlight.engine.trace import Feed, serials, traces
from rushlight.errors import user_line
from rushlight.graph.control import GUARD, LOOP, Loop
from rushlight.graph.placement import PLACE
from rushlight.graph.primitive import Primitive, Shape, TensorType
from rushlight.graph.program import Program
from rushlight.graph.traced import TracedBody
from rushlight.graph.unrolling import unrolled
from rushlight.graph.value import Value

#: Never runs. It has the type in its attribute, and the device of its operand.
_STAND_IN = Primitive("stand_in", lambda of, _: of)


def stand_in(like: Any, shape: Shape) -> Any:
    place = placed(like.literal(0, dtypes.int64), like.kind.device)
    return _STAND_IN(place, attrs=TensorType(shape, like.dtype))


class Lifted(NamedTuple):
    """A body, with the values from outside the loop that it reads."""

    body: TracedBody
    constants: list[Node]
    totals: int
    is_legal: bool

    @property
    def has_guards(self) -> bool:
        return _has_guards(self.body)

    def run(
        self, carried: Sequence[Value], sequences: Sequence[Value], *, reverse: bool
    ) -> tuple[Value, ...]:
        """As `control.loop`. Narrow and complex types are unrolled: no back end loops over them."""
        body: Any = self.body  # to mypy, a tuple cannot be called
        attrs = Loop(body, len(carried), len(sequences), reverse, self.totals)
        operands = (*carried, *sequences, *self.constants)
        if self.is_legal:
            return LOOP.several(*operands, attrs=attrs)
        return unrolled(attrs, operands)


def _has_guards(body: object) -> bool:
    return isinstance(body, TracedBody) and any(_is_guarded(op, of) for op, of, _ in body.steps)


def _is_guarded(op: Primitive, attrs: Any) -> bool:
    return op is GUARD or (op is LOOP and _has_guards(attrs.body))


class Turn:
    """The engine's `Trace` for a loop's body. It passes what it learns on to any trace around it.

    A node *varies* if it depends on a stand-in. The others stay pending, and so run only once.
    """

    def __init__(self, count: int) -> None:
        self._recording = local.recording
        self._outer = outer = self._recording.trace
        self.serial = next(serials)
        self.feeds: list[Feed] = outer.feeds if outer else []
        self.assumptions = outer.assumptions if outer else []
        self._found: dict[Storage, Node | None] = {}
        #: By `id`, each outside tensor with what assigning to its `data` would replace.
        self._bindings: dict[int, tuple[Any, tuple[Any, ...]]] = {}
        self._varying: dict[Node, None] = {}
        self._count = count

    @contextmanager
    def installed(self) -> Iterator[None]:
        recording = self._recording
        with execute.lock:  # so that another thread that needs earlier work waits
            self._start = self._seen = len(recording.nodes)
            self.number = stand_in(Node().literal(0, dtypes.int64), ())
            turns, nbytes = recording.turns, recording.nbytes
            recording.trace, recording.turns = self, (*turns, (self.number, self._count))
            traces.append(self)
            try:
                yield
            finally:
                recording.trace, recording.turns, recording.nbytes = self._outer, turns, nbytes
                traces.remove(self)
                written = self._close()
        if written:
            raise RuntimeError(
                "scan: the function changes a tensor from outside in place, as batch norm does in "
                "training; pass that tensor along in the carry"
            )

    def _close(self) -> bool:
        """Take what varies out of the pending work, and undo any write to an outside tensor."""
        varying, nodes = self.varying(), self._recording.nodes
        nodes[self._start :] = [each for each in nodes[self._start :] if each not in varying]
        abandon(list(varying), RuntimeError("it was made inside scan; return it from the function"))
        written = [each for each, was in self._found.items() if was and each.value is not was]
        for storage in written:
            storage.value = self._found[storage]
        rebound = [(x, was) for x, was in self._bindings.values() if x._storage is not was[0]]
        for x, was in rebound:
            x._storage, x._view, x.dtype, x._shape, x._strides = was
        self._found.clear()
        self._bindings.clear()
        varying.clear()
        return bool(written or rebound)

    def varying(self) -> dict[Node, None]:
        """In the order in which they were recorded."""
        varying, nodes = self._varying, self._recording.nodes
        for node in nodes[self._seen :]:
            if node.signature.op is _STAND_IN or not varying.keys().isdisjoint(node.operands):
                varying[node] = None
        self._seen = len(nodes)
        return varying

    def guards(self) -> list[Node]:
        return [x for x in self.varying() if _is_guarded(x.signature.op, x.signature.attrs)]

    def lift(
        self,
        arguments: Sequence[Node],
        carried: Sequence[Node],
        outputs: Sequence[Node],
        totals: Sequence[Node] = (),
        *,
        guards: Sequence[Node],
    ) -> Lifted:
        """The body from some varying nodes to others."""
        varying = self.varying()
        steps = self.between(arguments, (*carried, *outputs, *totals, *guards))
        read = [x for step in steps for x in step.operands] + [*carried, *outputs, *totals]
        constants = [each for each in dict.fromkeys(read) if each not in varying]
        everything = (*arguments, *constants, *steps)
        _require_one_device(steps)
        numbered = {node: n for n, node in enumerate(everything)}.__getitem__
        body = TracedBody(
            tuple(
                (x.signature.op, x.signature.attrs, (*map(numbered, x.operands),)) for x in steps
            ),
            tuple(map(numbered, carried)),
            tuple(map(numbered, (*outputs, *totals))),
        )
        legal = is_legal(Program(tuple(each.signature for each in everything), (), ()))
        return Lifted(body, constants, len(totals), legal)

    def between(self, arguments: Sequence[Node], results: Sequence[Node]) -> list[Node]:
        """The varying nodes that lead from the one to the other, in order."""
        given, needed, steps = set(arguments), set(results), []
        for node in reversed(self.varying()):
            if node in needed and node not in given:
                needed.update(node.operands)
                steps.append(node)
        return steps[::-1]

    def unreadable(self) -> Exception:
        return RuntimeError(
            f"scan: {user_line()} needs the value of a tensor, but the function is called only "
            "once for all turns; use where() in place of `if`, or write a Python loop"
        )

    def uses(self, tensor: Any) -> None:
        if (storage := tensor._storage).born_in != self.serial:
            if self._outer:
                self._outer.uses(tensor)
            self._found.setdefault(storage, storage.value)
            binding = storage, tensor._view, tensor.dtype, tensor._shape, tensor._strides
            self._bindings.setdefault(id(tensor), (tensor, binding))

    def uses_grad(self, tensor: Any, *, reads: bool) -> None:
        if tensor._storage.born_in != self.serial:
            raise RuntimeError(f"scan: {user_line()} uses the grad of a tensor from outside")

    def calls(self, module: Any) -> None:
        if self._outer:
            self._outer.calls(module)

    def watches(self, *containers: dict[Any, Any] | list[Any]) -> None:
        if self._outer:
            self._outer.watches(*containers)


def _require_one_device(steps: Sequence[Node]) -> None:
    devices = {each.kind.device for each in steps}
    devices |= {each.signature.attrs.source for each in steps if each.signature.op is PLACE}
    if len(found := sorted(filter(None, devices))) > 1:
        raise RuntimeError(f"scan: the function must stay on one device, but uses {found}")
