"""The gradient of a scan: another loop, whose body is the tape of one turn, run backward."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from rushlight.autograd.tape import Edge, Entry, entries_behind
from rushlight.autograd.tracked import Tracked, tracked
from rushlight.autograd.traversal import Pass
from rushlight.engine.node import Node
from rushlight.graph import elementwise, views
from rushlight.graph.primitive import Call, Primitive, TensorType, like
from rushlight.graph.products import MATMUL, matmul
from rushlight.graph.value import Value
from rushlight.scanning._pruning import Origins, origins
from rushlight.scanning._tracing import Lifted, Turn, stand_in
from rushlight.tensor.row_sparse import Rows, densified

#: From the backward loop's stacks followed by its totals, to one gradient.
_Recipe = Callable[[Sequence[Value]], Any]


@dataclass(eq=False)
class Port:
    """A leaf at which a turn's tape ends. What arrives there goes on to `edge`, outside."""

    edge: Edge
    type: TensorType
    _hooks = None


class Result(NamedTuple):
    """Something that a turn gives, with its place in that turn's tape."""

    node: Node
    edge: Edge


class Backward(NamedTuple):
    lifted: Lifted
    reverse: bool
    #: For each gradient that the body takes, its result's position, and the type of that result.
    cotangents: list[tuple[int, TensorType]]
    carried: int
    recipes: list[_Recipe]
    origins: Origins
    #: What a second derivative would have to pass. It has no rule, and so raises.
    barrier: Entry


class Derivative:
    """Records the backward of a turn that has just been recorded."""

    def __init__(self, turn: Turn, results: Sequence[Result], since: int) -> None:
        self._turn, self._results = turn, results
        self._entries = entries_behind((each.edge for each in results), since)
        self._outside: dict[int, Port] = {}
        for edge, of in self._edges():
            is_inside = isinstance(edge, Port) or (isinstance(edge, Entry) and edge.serial >= since)
            if edge is not None and not is_inside:
                self._outside.setdefault(id(edge), Port(edge, of))
        #: Where the gradient goes, once `record` has run, and the forward values that it reads.
        self.ports: list[Port] = []
        self.residuals: list[Node] = []

    def _edges(self) -> Iterator[tuple[Edge, TensorType]]:
        yield from ((each.edge, each.node.type) for each in self._results)
        for entry in sorted(self._entries, key=lambda each: each.serial):
            yield from zip(entry.parents, entry.types, strict=False)

    @property
    def reaches_outside(self) -> bool:
        return bool(self._outside)

    def record(
        self, carried: dict[int, Port], sliced: Sequence[Port], count: int, *, reverse: bool
    ) -> Backward:
        """`carried` has a port for each float in the carry, by its position among the results."""
        turn, results = self._turn, self._results
        forward = dict(turn.varying())
        with_history = [n for n, each in enumerate(results) if each.edge is not None]
        positions = list(dict.fromkeys((*carried, *with_history)))
        given = [stand_in(results[n].node, results[n].node.shape) for n in positions]
        starts = [(self._inside(results[n].edge), g) for n, g in zip(positions, given, strict=True)]
        with self._cut_off():
            arrived = Pass(None, "values", retain=True).run(starts)

        def at(port: Port) -> Any:
            return arrived.get(id(port), (None, None))[1]

        sums = _Sums(turn, count, ahead=len(carried))
        pairs = zip(carried.values(), given, strict=False)
        passed_on = [_dense(at(port), g) for port, g in pairs]
        recipes = [_initial(n, count if reverse else 0) for n in range(len(carried))]
        reached = [each for each in sliced if at(each) is not None]
        recipes += [sums.stack(_dense(at(each), given[0])) for each in reached]
        outside = [each for each in self._outside.values() if at(each) is not None]
        recipes += [sums.over_turns(at(each)) for each in outside]
        self.ports = [*carried.values(), *reached, *outside]

        # Views are taken again, and whatever else the forward turn computed is kept.
        kept = [each for each in forward if not each.signature.op.is_view]
        wanted = [*passed_on, *sums.stacked, *sums.totals]
        guards = [each for each in turn.guards() if each not in forward]
        steps = turn.between([*kept, *given], wanted + guards)
        read = {x for step in steps for x in step.operands}
        self.residuals = [x for x in kept if x in read or x in wanted or x is turn.number]
        arguments = [*given, *self.residuals]
        lifted = turn.lift(arguments, passed_on, sums.stacked, sums.totals, guards=guards)
        cotangents = [(n, results[n].node.type) for n in positions]
        barrier = Entry(_SECOND_ORDER, None, (), [each.edge for each in self.ports])
        gradients, width = list(map(at, self.ports)), len(carried)
        found = origins(given, turn.varying(), steps, gradients[:width], wanted, gradients[width:])
        return Backward(lifted, not reverse, cotangents, width, recipes, found, barrier)

    def _inside(self, edge: Edge) -> Any:
        return self._outside.get(id(edge), edge)

    @contextmanager
    def _cut_off(self) -> Iterator[None]:
        """End the turn's tape at ports. It is mended after: a view's entries may outlive it."""
        parents = {entry: entry.parents for entry in self._entries}
        for entry in self._entries:
            entry.parents = list(map(self._inside, entry.parents))
        try:
            yield
        finally:
            for entry, own in parents.items():
                entry.parents = own


def _dense(g: Any, like: Value) -> Any:
    return like.zeros(like.shape) if g is None else densified(g)


def _initial(position: int, turn: int) -> _Recipe:
    return lambda results: results[position].select(0, turn)


class _Sums:
    """Plans how each outside value's gradient is added up over the turns."""

    def __init__(self, turn: Turn, count: int, ahead: int) -> None:
        self._turn, self._count, self._ahead = turn, count, ahead
        self.stacked: list[Node] = []
        self.totals: list[Node] = []

    def stack(self, node: Node) -> _Recipe:
        if node not in self.stacked:
            self.stacked.append(node)
        return itemgetter(self._ahead + self.stacked.index(node))

    def over_turns(self, g: Any) -> _Recipe:
        """A weight's gradient is one product after the loop, and not a thin one in each turn."""
        if isinstance(g, Rows):
            ids, rows, shape = self._joined(g.ids), self._joined(g.rows), g.shape
            return lambda results: Rows(ids(results), rows(results), shape)
        op, attrs, operands = g.signature.op, g.signature.attrs, g.operands
        if g in self._turn.varying():
            if op is MATMUL and len(g.shape) == 2:
                left, right = self._joined(_transposed(operands[0])), self._joined(operands[1])
                return lambda results: matmul(left(results).mT, right(results))
            if op in (elementwise.add, views.PERMUTE, views.RESHAPE):
                parts = list(map(self.over_turns, operands))
                return lambda results: op(*(each(results) for each in parts), attrs=attrs)
        self.totals.insert(0, g)  # so that its place from the end is known already
        return itemgetter(-len(self.totals))

    def _joined(self, node: Any) -> _Recipe:
        """The rows of all turns."""
        stack, shape = self.stack(node), (self._count * node.shape[0], *node.shape[1:])
        return lambda results: stack(results).reshape(shape)


def _transposed(matrix: Node) -> Value:
    is_transpose = matrix.signature.op is views.PERMUTE and matrix.signature.attrs == (1, 0)
    return matrix.operands[0] if is_transpose else matrix.mT


def _gradient(call: Call, *gradients: Value | None) -> list[Any]:
    backward: Backward = call.attrs
    saved: Any = call.saved
    sequences, constants = saved
    like, count = sequences[0], sequences[0].shape[0]
    given = [
        gradients[n] or like.literal(0, of.dtype).expand((count,) * (k >= backward.carried) + of[0])
        for k, (n, of) in enumerate(backward.cotangents)
    ]
    zeroed, exists = backward.origins.pruned([bool(gradients[n]) for n, _ in backward.cotangents])
    body = backward.lifted.body._replace(zeroed=zeroed)
    lifted = backward.lifted._replace(body=body, constants=constants)
    if any(isinstance(each, Tracked) for each in gradients):
        given = list(map(tracked, given))
        sequences = [_behind(backward.barrier, each) for each in sequences]
        lifted = lifted._replace(constants=[_behind(backward.barrier, x) for x in lifted.constants])
    carried, sliced = given[: backward.carried], given[backward.carried :]
    results = lifted.run(carried, [*sliced, *sequences], reverse=backward.reverse)
    pairs = zip(backward.recipes, exists, strict=True)
    return [recipe(results) if is_wanted else None for recipe, is_wanted in pairs]


def _behind(barrier: Entry, node: Node) -> Any:
    return Tracked(node, barrier if node.dtype.is_inexact else None)


#: Both are only ever on the tape. It saves two lists: the residuals' stacks, and the constants.
SCAN = Primitive("scan", like(0), gradient=_gradient, conjugates=True)
_SECOND_ORDER = Primitive("scan's gradient", like(0))
