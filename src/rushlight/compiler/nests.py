"""Change the loops of a nest without changing what it computes, and merge two nests into one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rushlight.compiler.refs import Ref
from rushlight.compiler.tasks import Form, Nest


class Loop(NamedTuple):
    """A new loop that takes `step` positions of an old one at a time."""

    old: int | None
    size: int
    step: int = 1


def with_loops(nest: Nest, loops: Sequence[Loop]) -> Nest:
    domain = tuple(loop.size for loop in loops)

    def moved(ref: Ref) -> Ref:
        strides = [0 if old is None else ref.strides[old] * step for old, _, step in loops]
        return ref.restride(domain, strides)

    body = [
        each._replace(target=moved(each.target), sources=tuple(map(moved, each.sources)))
        for each in nest.body
    ]
    axis = None if nest.axis is None else [loop.old for loop in loops].index(nest.axis)
    return dataclasses.replace(nest, domain=domain, body=body, axis=axis)


def coalesced(nest: Nest, order: Sequence[int] | None = None) -> Nest:
    """The nest with its loops in `order`, and as few of them as its strides allow."""
    if nest.producer is not None:
        return nest
    all_strides = {ref.strides: None for each in nest.body for ref, _ in each.accesses()}
    loops: list[Loop] = []
    for axis in range(len(nest.domain)) if order is None else order:
        size = nest.domain[axis]
        if size == 1 and axis != nest.axis:
            continue
        outer = loops[-1].old if loops else None
        if (
            outer is not None
            and nest.axis not in (outer, axis)
            and all(strides[outer] == strides[axis] * size for strides in all_strides)
        ):
            size = loops.pop().size * size
        loops.append(Loop(axis, size))
    return with_loops(nest, loops)


def merged(first: Nest, second: Nest) -> Nest | None:
    """One nest that does the work of both, in that order, if there is one."""
    if not _forms_agree(first, second):
        return None
    # The anchor keeps its order of loops, and the other nest is made to follow it.
    first_anchors = first.form is not Form.MAP or first.producer is not None
    anchor, guest = (first, second) if first_anchors else (second, first)
    link = next(_links(anchor, guest), None)
    aligned = link and _aligned(anchor, guest, *link)
    if not aligned:
        return None
    anchor, guest = aligned
    first, second = (anchor, guest) if first_anchors else (guest, anchor)
    if _hazard(first, second):
        return None
    return coalesced(dataclasses.replace(anchor, body=first.body + second.body))


def _forms_agree(first: Nest, second: Nest) -> bool:
    if second.producer is not None or first.form is Form.SCATTER:
        return False
    if first.producer is not None:
        return second.form is Form.MAP
    if Form.MAP in (first.form, second.form):
        return True
    return first.form is second.form and first.span == second.span


def _links(anchor: Nest, guest: Nest) -> Iterator[tuple[Ref, Ref]]:
    """Pairs of references by which both nests visit each element of one region exactly once."""
    theirs = [ref for each in guest.body for ref, pointwise in each.accesses() if pointwise]
    for assign in reversed(anchor.body):
        for ref, pointwise in assign.accesses():
            for other in theirs if pointwise else ():
                if other.buffer is ref.buffer and ref.is_dense and other.is_dense:
                    yield ref, other


def _aligned(anchor: Nest, guest: Nest, ours: Ref, theirs: Ref) -> tuple[Nest, Nest] | None:
    """Both nests over the same loops, so that they reach each linked element at the same point."""
    if ours.numel != theirs.numel:
        return None
    guest = coalesced(guest, theirs.order)
    # Each nest's loops now spell the linked element's offset in some mixed radix. Cut both, from
    # the least significant digit up, until they spell it in the same one.
    mine = [Loop(axis, anchor.domain[axis]) for axis in ours.order]
    yours = [Loop(axis, size) for axis, size in enumerate(guest.domain)]
    pairs: list[tuple[Loop, Loop]] = []
    while mine:
        a = mine.pop()
        if a.size == 1:
            pairs.append((a, Loop(None, 1)))
            continue
        b = yours.pop()
        if a.size > b.size:
            if a.size % b.size != 0 or anchor.producer is not None or a.old == anchor.axis:
                return None
            mine.append(Loop(a.old, a.size // b.size, a.step * b.size))
            a = a._replace(size=b.size)
        elif b.size > a.size:
            if b.size % a.size != 0 or b.old == guest.axis:
                return None
            yours.append(Loop(b.old, b.size // a.size, b.step * a.size))
            b = b._replace(size=a.size)
        if guest.axis is not None and (a.old == anchor.axis) != (b.old == guest.axis):
            return None
        pairs.append((a, b))
    pairs.reverse()  # so that the parts of one loop come outermost first
    pairs.sort(key=lambda pair: pair[0].old or 0)
    return with_loops(anchor, [a for a, _ in pairs]), with_loops(guest, [b for _, b in pairs])


def _hazard(first: Nest, second: Nest) -> bool:
    """Whether one point of the merged nest could touch an element that another point writes."""
    if first.producer and set(first.producer.reads()) & set(second.writes()):
        return True
    for writer, other in ((first, second), (second, first)):
        written = set(writer.writes())
        for access in other.body:
            for ref, pointwise in access.accesses():
                for write in writer.body if ref.buffer in written else ():
                    if write.target.buffer is not ref.buffer:
                        continue
                    if ref is access.target and not (access.overwrites or write.overwrites):
                        continue  # different parts of a buffer that is being assembled
                    if not (pointwise and write.target_is_pointwise):
                        return True
                    if not ref.same_elements(write.target):
                        return True
    return False
