"""Turn a list of pending nodes into a program, by finding what Python can still reach.

A node is held if it has more references than the pending graph accounts for. This is how
CPython's own collector finds roots: it costs nothing while recording, and misses no holder,
whether that is a storage, the tape or another thread.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count, groupby, islice, takewhile
from operator import attrgetter, gt, itemgetter
from sys import getrefcount
from typing import NamedTuple

from rushlight.backends import memory, registry
from rushlight.backends.references import IN_ONE_LIST
from rushlight.caching import BoundedCache
from rushlight.engine.node import Node
from rushlight.graph import views
from rushlight.graph.placement import HOST
from rushlight.graph.program import Program, Signature, needed, pruned

_WIRED_NODES, _MOST_OUTLINES = 1 << 16, 8

_operands_of, _signature_of = attrgetter("operands"), attrgetter("signature")
_STRUCTURAL = attrgetter("op"), attrgetter("device"), attrgetter("types")


class Key(NamedTuple):
    """All that distinguishes one recorded graph from another."""

    signatures: tuple[Signature, ...]
    #: Each operand in turn. A pending one is its position; a computed one has a higher number.
    edges: tuple[int, ...]
    inputs: int


def number(nodes: list[Node]) -> tuple[list[Node], Key]:
    """The nodes after the computed ones that they read, and the key of the graph that they form."""
    numbers = dict(zip(nodes, count()))
    operands = chain.from_iterable(map(_operands_of, nodes))
    edges = tuple(map(numbers.setdefault, operands, count(len(nodes))))
    values = [*islice(numbers, len(nodes), None), *nodes]
    return values, Key(tuple(map(_signature_of, values)), edges, len(values) - len(nodes))


class _Outline(NamedTuple):
    """A program without its signatures, and what the flush commits after it."""

    program: Program
    steps: list[int]
    operands: list[tuple[int, ...]]
    outputs: list[int]
    views: list[int]


class _Wiring:
    """What follows from a key whatever its shapes, which may be new at every flush."""

    def __init__(self, key: Key) -> None:
        pending = range(len(key.signatures) - key.inputs)
        numbers = dict(zip([*sorted(set(key.edges).difference(pending)), *pending], count()))
        edges = list(map(numbers.__getitem__, key.edges))
        unread, uses = iter(edges), Counter(edges)
        self.operands = [tuple(islice(unread, len(each.types))) for each in key.signatures]
        # Besides its readers, a value is in the list that `number` gave, and if it is pending, in
        # its recording's list too.
        self.accounted = [
            uses[n] + IN_ONE_LIST + (n >= key.inputs) for n in range(len(key.signatures))
        ]
        self.outlines: BoundedCache[bytes, _Outline] = BoundedCache(_MOST_OUTLINES)


_wirings: BoundedCache[Hashable, _Wiring] = BoundedCache(_WIRED_NODES)


class Graph:
    """What follows from a key alone."""

    def __init__(self, key: Key) -> None:
        self.signatures, self.inputs = key.signatures, key.inputs
        ops, devices, types = (tuple(map(field, key.signatures)) for field in _STRUCTURAL)
        skeleton = key.edges, ops, devices, tuple(map(len, types))
        if (wiring := _wirings.get(skeleton)) is None:
            _wirings.put(skeleton, wiring := _Wiring(key), len(ops))
        self._wiring, self.operands = wiring, wiring.operands

    def held(self, values: list[Node]) -> list[bool]:
        return list(map(gt, map(getrefcount, values), self._wiring.accounted))

    def pending(self, held: Sequence[bool]) -> list[int]:
        """The held values that are yet to be computed."""
        numbers = range(self.inputs, len(held))
        return [n for n in numbers if held[n] and not self.signatures[n].items]

    def beyond_memory(self) -> set[int]:
        """The pending values that could not be stored even one at a time, and their dependents."""
        needs = list(map(_need, self.signatures))
        too_large: set[tuple[str, int]] = set()
        for _, own in groupby(sorted(set(needs[self.inputs :]), reverse=True), itemgetter(0)):
            too_large.update(takewhile(lambda need: not _can_hold(*need), own))
        found: set[int] = set()
        for n in range(self.inputs, len(self.signatures)):
            if needs[n] in too_large or not found.isdisjoint(self.operands[n]):
                found.add(n)
        return found

    def program(self, outputs: Sequence[int], donated: Iterable[tuple[int, int | None]]) -> Program:
        """The steps that some outputs need, with all guards."""
        return pruned(self._whole(outputs, donated))

    def cut(self, held: Sequence[bool]) -> tuple[Program, list[int], list[int]]:
        """The program for what is held, its outputs, and the views to take after it has run."""
        if (outline := self._wiring.outlines.get(bytes(held))) is None:
            self._wiring.outlines.put(bytes(held), outline := self._outline(held))
        steps = zip(map(self.signatures.__getitem__, outline.steps), outline.operands, strict=True)
        program = outline.program._replace(
            inputs=self.signatures[: self.inputs], steps=tuple(steps)
        )
        return program, outline.outputs, outline.views

    def _outline(self, held: Sequence[bool]) -> _Outline:
        outputs, later, viewed = self._separate_views(held)
        donated = [(n, None) for n in range(self.inputs) if not held[n] and n not in viewed]
        program = pruned(whole := self._whole(outputs, donated))
        steps, operands = sorted(needed(whole))[self.inputs :], [x for _, x in program.steps]
        return _Outline(program._replace(inputs=(), steps=()), steps, operands, outputs, later)

    def _whole(self, outputs: Sequence[int], donated: Iterable[tuple[int, int | None]]) -> Program:
        steps = tuple(zip(self.signatures, self.operands, strict=True))[self.inputs :]
        return Program(self.signatures[: self.inputs], steps, tuple(outputs), tuple(donated))

    def _separate_views(self, held: Sequence[bool]) -> tuple[list[int], list[int], set[int]]:
        """Split what is held into outputs, and views to be taken of them afterwards without a copy.

        Also gives the inputs that those views look at. Only the CPU's memory is viewed so.
        """
        chains = {n: self._view_chain(n) for n in self.pending(held)}
        viewers = Counter(root for _, root in chains.values())
        outputs: dict[int, None] = {}
        later: set[int] = set()
        for n, (steps, root) in chains.items():
            rearranges = all(self.signatures[s].op in (views.RESHAPE, views.PERMUTE) for s in steps)
            if root is not None and root >= self.inputs:
                # A rearrangement that is the only way to its root can stand in for the root.
                if rearranges and viewers[root] == 1:
                    outputs[n] = None
                    continue
                outputs[root] = None
            later.update(steps)
        viewed = {root for root in viewers if root is not None and root < self.inputs}
        return list(outputs), sorted(later), viewed

    def _view_chain(self, n: int) -> tuple[list[int], int | None]:
        """The views that lead to a value, and what they start from, if anything."""
        steps = []
        while self.signatures[n].is_free and self.signatures[n].device in (None, HOST):
            steps.append(n)
            if not self.operands[n]:
                return steps, None
            n = self.operands[n][0]
        return steps, n


def _need(step: Signature) -> tuple[str, int]:
    """Where a value is stored, and its bytes. On a GPU a view that is kept is copied."""
    if step.device is None or step.device == HOST:
        return HOST, step.footprint
    return step.device, step.type.numel * step.dtype.itemsize


def _can_hold(device: str, nbytes: int) -> bool:
    if device == HOST:
        return memory.is_available(nbytes)
    return device in registry.runtimes and registry.runtimes[device].can_hold(nbytes)
