"""Interpret a tiny graph straight from its nodes.

Such a graph may never be seen again, and a key, a program and a plan for it would cost more than
its arithmetic. Reference counts do their work here: they free each array after its last reader,
and say when a write may be made in place.
"""

from __future__ import annotations

from collections import Counter
from itertools import chain, compress, repeat
from operator import attrgetter, sub
from sys import getrefcount
from typing import Any

import numpy as np

from rushlight._interrupts import Uninterrupted
from rushlight.backends.memory import Block
from rushlight.backends.reference.routines import Routine, routine_of
from rushlight.backends.references import IN_ONE_LIST
from rushlight.compiler.legalize import is_legal
from rushlight.engine.node import Node, Recording, abandon, commit, is_donatable
from rushlight.graph.placement import HOST, PLACE
from rushlight.graph.program import Program, Signature

_MOST_ROUTINES = 1 << 13
#: For a larger result, a plan first makes sure that the memory can be had.
_LARGEST_RESULT = 64 << 20

_ARRAY = np.ndarray
_operands_of, _signature_of = attrgetter("operands"), attrgetter("signature")


class _Routines(dict[Signature, Routine | None]):
    """None stands for a step that needs a plan."""

    def __missing__(self, step: Signature) -> Routine | None:
        if len(self) >= _MOST_ROUTINES:
            self.clear()
        routine = self[step] = routine_of(step) if _is_plain(step) else None
        return routine


def _is_plain(step: Signature) -> bool:
    devices = {step.device, step.attrs.source if step.op is PLACE else None}
    is_watched = step.scope is not None or step.op.has_effect
    if is_watched or not devices <= {None, HOST} or step.footprint > _LARGEST_RESULT:
        return False
    is_wide = all(each.dtype.computed_as is each.dtype for each in step.types)
    return is_wide and is_legal(Program((step, *step.items), (), ()))


_routines = _Routines()


def run(recording: Recording, nodes: list[Node]) -> list[Node] | None:
    """Compute the first nodes of a recording, and return those that something still holds.

    It empties `nodes`. If a step needs a plan, it does nothing and returns None.
    """
    routines: list[Any] = list(map(_routines.__getitem__, map(_signature_of, nodes)))
    if None in routines:
        return None
    with Uninterrupted(), np.errstate(all="ignore"):
        del recording.nodes[: len(nodes)]
        try:
            return _compute(nodes, routines)
        except BaseException as error:
            abandon([each for each in nodes if each is not None], error)
            raise
        finally:
            nodes.clear()


def _compute(nodes: list[Any], routines: list[Routine]) -> list[Node]:
    """Each node leaves the list once it is computed, and then lives only as long as its readers."""
    # Dropping a node that nothing needs lowers the counts of the earlier ones that it reads.
    for position, count in enumerate(map(getrefcount, reversed(nodes)), 1):
        if count <= IN_ONE_LIST:
            nodes[-position] = None
    routines = list(compress(routines, nodes))
    nodes[:] = filter(None, nodes)

    readers = _readers(nodes)
    holders = list(map(sub, map(getrefcount, nodes), readers))
    held = []
    for position, node in enumerate(nodes):
        step = node.signature
        if step.op.is_update and _is_free(node):
            node.data = step.op.reference(step.attrs, *map(_array, node.operands))
        else:
            node.data = routines[position](
                *[x.data if x.data.__class__ is _ARRAY else _array(x) for x in node.operands]
            )
        if holders[position] > IN_ONE_LIST and not step.items:
            commit(node, Block(np.asarray(node.data)))
            held.append(node)
        node.operands, nodes[position] = (), None
    return held


def _readers(nodes: list[Node]) -> list[int]:
    reads = Counter(chain.from_iterable(map(_operands_of, nodes)))
    return list(map(reads.get, nodes, repeat(0)))


def _array(node: Node) -> Any:
    data = node.data
    if data.__class__ is Block:
        return data.array
    return data if isinstance(data, tuple) else np.asarray(data, node.dtype.numpy)


def _is_free(update: Node) -> bool:
    """Whether only this update can see the memory of its first operand."""
    if next(map(getrefcount, update.operands)) > IN_ONE_LIST:
        return False
    base = update.operands[0]
    if base.data.__class__ is _ARRAY:
        commit(base, Block(base.data))
    return is_donatable(base)
