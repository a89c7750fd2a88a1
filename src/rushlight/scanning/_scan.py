"""From tensors in nested containers to a loop, and back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from rushlight import trees
from rushlight.autograd.tape import Edge, Entry, serials
from rushlight.engine.flush import after_op, synchronize
from rushlight.engine.node import Node, local, placed
from rushlight.graph import elementwise
from rushlight.graph.placement import HOST
from rushlight.graph.program import ITEM
from rushlight.graph.value import Value
from rushlight.scanning._backward import SCAN, Backward, Derivative, Port, Result
from rushlight.scanning._tracing import Lifted, Turn, stand_in
from rushlight.tensor import Tensor, dispatch


def scan(
    function: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run a function along the first dimension of `xs`. It is differentiable, and computes:

        carry, ys = init, []
        for x in xs:
            carry, y = function(carry, x)
            ys.append(y)
        return carry, stack(ys)

    `init`, `xs` and `y` are each a tensor, None, or tuples, lists and dicts of those. The carry
    must keep its nesting, shapes and dtypes. Without `xs`, `length` gives the number of turns.
    With `reverse` the last slice comes first, and each `y` still stands at its slice's position.

    The function is called once, whatever the length. It may use parameters and draw random numbers,
    but may neither read a value nor change an outside tensor. Its arguments are copies, so writing
    to them leaves `init` and `xs` as they were.
    """
    carry, sliced = _Tree.of("init", init), _Tree.of("xs", xs)
    count = _count(sliced.tensors, length)
    initial, sequences = (list(map(dispatch.read, each.tensors)) for each in (carry, sliced))
    traced = _trace(function, carry, sliced, count, reverse)
    device = traced.device

    # On the CPU a bad index is raised at the call, and must take no earlier work down with it.
    is_checked = traced.lifted.has_guards and device == HOST and not dispatch.is_tracing()
    if is_checked:
        synchronize()
    sequences.insert(0, placed(Node().iota(count), device))
    stacks = traced.lifted.run(initial, sequences, reverse=reverse)
    histories, outputs = stacks[: len(initial)], stacks[len(initial) :]
    finals = [each.select(0, 0 if reverse else count) for each in histories]
    results = [dispatch.wrap(placed(x, device)) for x in (*finals, *outputs[: traced.outputs])]

    if (backward := traced.backward) is not None:
        before = [each.slice(0, int(reverse), count) for each in histories]
        after = [each.slice(0, int(not reverse), count) for each in histories]
        known: list[Value] = [*before, *sequences, *after, *outputs]
        _give_history(results, backward, traced.ports, [known[n] for n in traced.residuals])
    if is_checked:
        synchronize()
    after_op(local.recording)
    return carry.rebuilt(results), traced.shell.rebuilt(results[len(initial) :])


class _Tree(NamedTuple):
    nesting: Hashable
    is_present: list[bool]
    tensors: list[Tensor]

    @classmethod
    def of(cls, name: str, tree: Any) -> _Tree:
        nesting = trees.flatten(tree, leaves := list[Any]())
        tensors = [each for each in leaves if each is not None]
        for each in tensors:
            if not isinstance(each, Tensor):
                raise TypeError(f"scan: {name} must hold tensors, not {type(each).__name__}")
        return cls(nesting, [each is not None for each in leaves], tensors)

    def rebuilt(self, tensors: Sequence[Tensor]) -> Any:
        rest = iter(tensors)
        return trees.rebuild(self.nesting, (next(rest) if x else None for x in self.is_present))


def _count(sequences: Sequence[Tensor], length: int | None) -> int:
    if not all(each.ndim for each in sequences):
        raise ValueError("scan: a tensor in xs has no dimension to run along")
    lengths = {len(each) for each in sequences} | ({length} if length is not None else set())
    if len(lengths) != 1 or min(lengths) < 0:
        raise ValueError(f"scan: xs and length must give one length, not {sorted(lengths)}")
    return lengths.pop()


class _Traced(NamedTuple):
    lifted: Lifted
    device: str
    #: The nesting of `y`, and how many tensors it holds.
    shell: _Tree
    outputs: int
    backward: Backward | None
    ports: list[Port]
    #: For each value that backward reads, its place among the body's arguments and results.
    residuals: list[int]


def _trace(function: Any, carry: _Tree, sliced: _Tree, count: int, reverse: bool) -> _Traced:
    turn, since, is_tracked = Turn(count), next(serials), local.recording.grad_enabled
    given = [(dispatch.read(x), dispatch.edge(x)) for x in (*carry.tensors, *sliced.tensors)]
    width = len(carry.tensors)
    with turn.installed():
        nodes = [stand_in(x, x.shape[n >= width :]) for n, (x, _) in enumerate(given)]
        # A float in the carry may come to need a gradient, even if its first value does not.
        ports = {
            n: Port(edge, node.type)
            for n, (node, edge) in enumerate(given)
            if is_tracked and (edge is not None or (n < width and node.dtype.is_inexact))
        }
        tensors = [_argument(node, ports.get(n)) for n, node in enumerate(nodes)]
        returned = function(carry.rebuilt(tensors), sliced.rebuilt(tensors[width:]))
        next_carry, shell = _checked(returned, carry)
        results = [
            Result(dispatch.read(x), dispatch.edge(x) if is_tracked else None)
            for x in (*next_carry.tensors, *shell.tensors)
        ]
        arguments = [*nodes[:width], turn.number, *nodes[width:]]
        known = [*arguments, *(each.node for each in results)]
        guards = turn.guards()

        derivative, backward = Derivative(turn, results, since), None
        if derivative.reaches_outside or any(each.edge is not None for each in ports.values()):
            carried = {n: port for n, port in ports.items() if n < width}
            others = [port for n, port in ports.items() if n >= width]
            backward = derivative.record(carried, others, count, reverse=reverse)
        known += [each for each in derivative.residuals if each not in known]
        made = known[len(arguments) :]
        lifted = turn.lift(arguments, made[:width], made[width:], guards=guards)
    device = next(filter(None, (each.kind.device for each in known)), HOST)
    residuals = list(map(known.index, derivative.residuals))
    shell, outputs = shell._replace(tensors=[]), len(shell.tensors)
    return _Traced(lifted, device, shell, outputs, backward, derivative.ports, residuals)


def _argument(node: Node, port: Any) -> Tensor:
    tensor = dispatch.wrap(node)
    if port is not None:  # it is no leaf, so that the function may change it in place
        tensor._edge = Entry(elementwise.copy, None, (node.type,), (port,))
    return tensor


def _checked(returned: Any, carry: _Tree) -> tuple[_Tree, _Tree]:
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise TypeError("scan: the function must return a pair: the next carry, and an output")
    after, output = _Tree.of("the carry", returned[0]), _Tree.of("the output", returned[1])
    if after[:2] != carry[:2]:
        raise TypeError("scan: the function must return a carry that is nested as init is")
    for old, new in zip(carry.tensors, after.tensors, strict=True):
        if (was := _described(old)) != (now := _described(new)):
            raise RuntimeError(f"scan: the function turns a carry of {was} into one of {now}")
    return after, output


def _described(tensor: Tensor) -> str:
    return f"{tensor.dtype.name}{list(tensor.shape)} on {tensor.device}"


def _give_history(
    results: Sequence[Tensor], backward: Backward, ports: Sequence[Port], residuals: list[Value]
) -> None:
    saved: Any = [residuals, backward.lifted.constants]
    backward = backward._replace(lifted=backward.lifted._replace(constants=[]))
    parents: list[Edge] = [each.edge for each in ports]
    entry = Entry(SCAN, backward, [each.type for each in ports], parents, saved, len(results))
    for position, _ in backward.cotangents:
        results[position]._edge = Entry(ITEM, position, (), (entry,))
