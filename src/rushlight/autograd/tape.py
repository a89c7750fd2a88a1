"""The history of a tensor: one entry for each primitive that led to it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight.backends.timing import listeners
from rushlight.engine import origins
from rushlight.engine.node import Node, placed
from rushlight.graph.placement import HOST, PLACE, Move
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.program import ITEM
from rushlight.graph.value import Value
from rushlight.settings import settings

if TYPE_CHECKING:
    from rushlight.autograd.hooks import Hooks
    from rushlight.tensor.core import Tensor

#: Where a gradient goes next: to an earlier entry, to a leaf's `grad`, or nowhere.
Edge: TypeAlias = "Entry | Tensor | None"

serials = itertools.count()
_type_of = attrgetter("kind.type")


class CustomPrimitive(Primitive):
    """Only ever on the tape: a user's `Function`."""

    def __post_init__(self) -> None:
        """Its name is the user's, and must not displace one of ours."""


class Entry:
    """A recorded call. It is what `Tensor.grad_fn` shows, and what gradient rules are given."""

    __slots__ = (
        "__weakref__",
        "attrs",
        "exposed",
        "hooks",
        "op",
        "origin",
        "parents",
        "results",
        "saved",
        "serial",
        "types",
    )

    def __init__(
        self,
        op: Primitive,
        attrs: Any,
        types: Sequence[TensorType],
        parents: Sequence[Edge],
        saved: Sequence[Value] = (),
        results: int = 1,
    ) -> None:
        self.op = op
        self.attrs = attrs
        self.types = types
        self.parents = parents
        #: None once a backward pass has released it, or a function that computes it again.
        self.saved: Any = saved
        #: How many results it has, and how many of them, from the first, have a history.
        self.results = self.exposed = results
        self.hooks: Hooks | None = None
        self.origin = origins.current() if listeners or settings.panic else None
        #: Later than that of every parent, so falling order is a valid order for backward.
        self.serial = next(serials)

    @property
    def needs(self) -> list[bool]:
        return [parent is not None for parent in self.parents]

    def name(self) -> str:
        if self.op is ITEM and isinstance(whole := self.parents[0], Entry):
            return whole.name()
        if isinstance(self.op, CustomPrimitive):
            return f"{self.op.name}Backward"
        return self.op.name.title().replace("_", "") + "Backward0"

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


def entry_for(
    op: Primitive, attrs: Any, nodes: Sequence[Node], parents: list[Edge], result: Any
) -> Entry:
    """The entry for a call, with what its gradient rule will read."""
    several = result.__class__ is tuple
    saved: list[Any] = []
    for i in op.saves:
        if i >= len(nodes):
            break
        saved.append(nodes[i])
    for i in op.linear_in:
        if parents[1 - i] is None:
            saved[i] = None
    if op.saves_results:
        saved += map(result.__getitem__, op.saves_results) if several else (result,)
    first = result[0] if several else result
    types = list(map(_type_of, nodes))
    if first.signature.is_mixed:
        parents, saved = _on_device(first.kind.device, nodes, parents, saved)
    return Entry(op, attrs, types, parents, saved, len(result) if several else 1)


def _on_device(
    device: str, nodes: Sequence[Node], parents: list[Edge], saved: list[Any]
) -> tuple[list[Edge], list[Any]]:
    parents = [_from_host(*pair, device) for pair in zip(nodes, parents, strict=True)]
    # A gradient may have no device yet, and would take the CPU's from a saved number.
    return parents, [placed(x, device) if x and x.kind.device == HOST else x for x in saved]


def _from_host(node: Node, parent: Edge, device: str) -> Edge:
    """A number that has gone from the CPU to a GPU gets its gradient back the same way."""
    if parent is None or node.kind.device != HOST:
        return parent
    return Entry(PLACE, Move(HOST, device), (node.type,), (parent,))


def entries_behind(roots: Iterable[Edge], since: int = 0) -> set[Entry]:
    """The history of some tensors, back to a serial number."""
    entries: set[Entry] = set()
    waiting = list(roots)
    while waiting:
        edge = waiting.pop()
        if isinstance(edge, Entry) and edge not in entries and edge.serial >= since:
            entries.add(edge)
            waiting += edge.parents
    return entries


def leading_to(targets: Iterable[Edge], roots: Iterable[Edge]) -> set[int]:
    """The `id` of each target, and of each entry between the roots and one of them."""
    found = {id(each) for each in targets if each is not None}
    for entry in sorted(entries_behind(roots), key=lambda each: each.serial):
        if not found.isdisjoint(map(id, entry.parents)):
            found.add(id(entry))
    return found
