"""Walk the tape backward, recording each gradient as more pending ops."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import Any, Literal

from rushlight.autograd.grad_mode import set_grad_enabled
from rushlight.autograd.tape import Edge, Entry, leading_to
from rushlight.autograd.tracked import tracked, tracked_call
from rushlight.backends.timing import listeners
from rushlight.engine import execute, origins, panic
from rushlight.engine.flush import after_op
from rushlight.engine.node import Node, local
from rushlight.engine.origins import Origin
from rushlight.errors import op_frame
from rushlight.graph import elementwise, views
from rushlight.graph.complex import conj
from rushlight.graph.indexing import SCATTER_ADD
from rushlight.graph.program import ITEM, Scope
from rushlight.graph.sources import LITERAL, SCALAR
from rushlight.graph.value import Value
from rushlight.settings import settings
from rushlight.tensor import row_sparse
from rushlight.tensor.row_sparse import Rows

#: What gradients are for: their values, further derivatives, or the first half of a forward one.
Purpose = Literal["values", "history", "transposition"]


class Pass:
    """With `targets`, all history that leads to none of them is left for a later pass to use."""

    def __init__(self, targets: Sequence[Edge] | None, purpose: Purpose, *, retain: bool) -> None:
        self._targets, self._purpose, self._retain = targets, purpose, retain
        self._wanted = set(map(id, targets or ()))
        self._followed: set[int] | None = None
        self._waiting: list[tuple[int, Entry]] = []
        #: For each waiting entry, the gradient so far of each of its results.
        self._gradients: dict[Entry, list[Any]] = {}
        self._arrived: dict[int, tuple[Any, Any]] = {}
        #: Under a panic, the kinds of value that each op's gradient rules have made.
        self._suspects: dict[Origin, set[str]] = {}

    def run(self, starts: Sequence[tuple[Edge, Value]]) -> dict[int, tuple[Any, Any]]:
        """Each leaf or target that a gradient reaches, with that gradient, by its `id`."""
        recording = local.recording
        if self._targets is not None:
            self._followed = leading_to(self._targets, [edge for edge, _ in starts])
        for edge, g in starts:
            self._send(edge, g)
        visit = self._visit_watched if listeners or settings.panic else self._visit
        with set_grad_enabled(self._purpose != "values"):  # for the user's hooks and functions
            while self._waiting:
                visit(heapq.heappop(self._waiting)[1])
                after_op(recording)
            for key, (leaf, g) in self._arrived.items():
                if not isinstance(leaf, Entry) and leaf._hooks is not None:
                    self._arrived[key] = leaf, self._hooked(leaf._hooks, g)
        return self._arrived

    def _hooked(self, hooks: Any, g: Any) -> Any:
        return g if self._purpose == "transposition" else hooks.run(g)

    def _visit_watched(self, entry: Entry) -> None:
        """`_visit`, with its work put down to the forward op, for a profile or a panic."""
        origin = entry.origin or Origin("", "", Scope())
        origin = origin if origin.op else origin._replace(op=entry.op.name)
        made = self._suspects.setdefault(origin, set())
        with origins.running(origins.Rule(origin, op_frame(), made)):
            self._visit(entry)
        if made:
            # What one entry of a composite op makes, an earlier one may mask.
            outside = [
                x for x in entry.parents if x is not None and getattr(x, "origin", None) != origin
            ]
            panic.judge_gradients(origin, made, [g for x in outside for g in self._sent_to(x)])

    def _sent_to(self, edge: Edge) -> list[Node]:
        if isinstance(edge, Entry):
            found = self._gradients.get(edge, [])
        else:
            found = list(self._arrived.get(id(edge), ())[1:])
        return [tracked(g.rows if isinstance(g, Rows) else g).node for g in found if g is not None]

    def _visit(self, entry: Entry) -> None:
        gradients = self._gradients.pop(entry)
        if entry.hooks is not None:
            gradients[0] = self._hooked(entry.hooks, gradients[0])
        if self._followed is not None:
            if id(entry) in self._wanted:
                self._arrived[id(entry)] = entry, gradients[0]
            if self._followed.isdisjoint(map(id, entry.parents)):
                return
        if entry.op is ITEM:
            self._send(entry.parents[0], gradients[0], entry.attrs)
            return
        results = self._differentiate(entry, gradients)
        for parent, g, operand in zip(entry.parents, results, entry.types):  # noqa: B905
            if parent is not None and g is not None:
                fits = g.shape == operand.shape or g.__class__ is Rows
                self._send(parent, g if fits else g.sum_to(operand.shape))
        if entry.saved and not self._retain and not _are_numbers(entry.saved):
            entry.saved = None

    def _differentiate(self, entry: Entry, gradients: list[Any]) -> Sequence[Any]:
        op, call = entry.op, entry
        if entry.saved is None:
            raise RuntimeError(
                f"backward: the values saved by {op} were freed by an earlier backward "
                "pass; give that one retain_graph=True, or detach what carries over between steps"
            )
        if op.gradient is None:
            raise NotImplementedError(f"backward: the derivative of {op} is not built")
        if callable(entry.saved):
            entry.saved = entry.saved()
        if self._purpose != "values":
            call = tracked_call(entry, is_transposed=self._purpose == "transposition")  # type: ignore[assignment]
            gradients = [g and tracked(g) for g in gradients]
        first = gradients[0] or next(filter(None, gradients))
        if not (first.dtype.is_complex and entry.saved) or op.conjugates:
            return op.gradient(call, *gradients)
        results = op.gradient(call, *[g and conj(g) for g in gradients])
        return [g and conj(row_sparse.densified(g)) for g in results]

    def _send(self, edge: Edge, g: Value | Rows, result: int = 0) -> None:
        if self._followed is not None and id(edge) not in self._followed:
            return
        if isinstance(edge, Entry):
            gradients = self._gradients.get(edge)
            if gradients is None:
                gradients = self._gradients[edge] = [None] * edge.results
                heapq.heappush(self._waiting, (-edge.serial, edge))
            elif gradients[result] is not None:
                g = plus(gradients[result], g)
            gradients[result] = row_sparse.densified(g) if g.__class__ is Rows else g
        elif edge is not None:
            earlier = self._arrived.get(key := id(edge))
            g = g if self._purpose == "values" else row_sparse.densified(g)
            self._arrived[key] = edge, (g if earlier is None else plus(earlier[1], g))


def _are_numbers(saved: Sequence[Any]) -> bool:
    """Whether saved values are at most Python numbers, which there is no point in freeing."""
    for each in saved:
        if each is not None and (each.__class__ is not Node or each.signature.op is not SCALAR):
            return False
    return True


def plus(a: Any, b: Any) -> Any:
    if a is None:
        return b
    if a.__class__ is not Node or b.__class__ is not Node:
        is_sparse = isinstance(a, Rows) or isinstance(b, Rows)
        return row_sparse.add(a, b) if is_sparse else tracked(a) + tracked(b)
    if b.signature.op.is_update and (total := _added_in_region(a, b)):
        return total
    if a.signature.op.is_update and (total := _added_in_region(b, a)):
        return total
    return a.apply(elementwise.add, (a, b), None)


def _added_in_region(total: Node, part: Node) -> Value | None:
    """The sum, if `part` is the gradient of a slice or of one row, and so is zero elsewhere.

    Adding only that region keeps the cost of a loop over `x[t]` linear.
    """
    with execute.lock:  # another thread may be committing these nodes
        step, operands = part.signature, list(part.operands)
        if part.owner is not local.recording or not _is_zeros(operands[0]):
            return None
    if step.op is views.WRITE:
        _, new, *offsets = operands
        region = views.follow(total, step.attrs, offsets)
        return views.write(total, step.attrs, offsets, region + new)
    # With an index that repeats, this would change the order of the sum.
    if step.op is SCATTER_ADD and operands[1].shape[step.attrs] == 1 and total.dtype is part.dtype:
        return SCATTER_ADD(total, *operands[1:], attrs=step.attrs)
    return None


def _is_zeros(node: Node) -> bool:
    fill = node.operands[0].signature if node.signature.op is views.EXPAND else None
    return fill is not None and fill.op is LITERAL and fill.attrs[1] == 0
