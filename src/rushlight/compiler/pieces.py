"""Cut a long program where it repeats itself, so that each repeated piece is compiled once.

A Python loop over time steps, or over many layers, records the same ops again and again. Where
a program is cut decides what is stored, and never how it is computed.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rushlight.graph.communication import START
from rushlight.graph.program import ITEM, Program, Signature
from rushlight.graph.shapes import ceil_div

#: A shorter program is compiled whole, since a cut prevents some fusion.
LONG = 1024
#: Bounds on the steps of a repeated piece, views aside.
_SHORTEST, _LONGEST = 24, 512
_LEAST_REPEATS = 3


class Piece(NamedTuple):
    #: The values that it takes and gives, by their numbers in the whole program.
    inputs: list[int]
    outputs: list[int]
    #: As in a program of its own.
    steps: tuple[tuple[Signature, tuple[int, ...]], ...]
    results: tuple[int, ...]
    donated: tuple[tuple[int, int | None], ...]

    def program(self, layouts: Sequence[Signature]) -> Program:
        return Program(tuple(layouts), self.steps, self.results, self.donated)


def cut(program: Program) -> list[Piece]:
    """The pieces in order, or none if the program is better left whole."""
    first, outputs = len(program.inputs), set(program.outputs)
    if len(program.steps) < LONG or len(outputs) < len(program.outputs):
        return []
    steps = dict(enumerate(program.steps, first))
    # An all-reduce is moved up to its gradients, which needs the whole program in view.
    if not outputs <= steps.keys() or any(step.op is START for step, _ in program.steps):
        return []
    # A view costs nothing, so each piece takes its own. An item stays with the step that gives it.
    leaders = [n for n, (step, _) in steps.items() if not step.op.is_view and step.op is not ITEM]
    names = [steps[n][0].op.name for n in leaders]
    letters = {name: chr(number) for number, name in enumerate(sorted(set(names)))}
    bounds = sorted({0, *_repeats("".join(map(letters.__getitem__, names))), len(leaders)})
    if len(bounds) <= 2:
        return []

    homes = {
        n: at for at, ends in enumerate(itertools.pairwise(bounds)) for n in leaders[slice(*ends)]
    }
    members: list[set[int]] = [set() for _ in bounds[1:]]
    for n, (step, operands) in steps.items():
        if n not in homes:
            homes[n] = max([homes.get(each, 0) for each in operands], default=0)
        if n in outputs or not step.op.is_view:
            members[homes[n]].add(n)
    taken = [_with_views(own, program) for own in members]
    last_takers = {n: at for at, inputs in enumerate(taken) for n in inputs}

    heirs = {n: at if at is None else program.outputs[at] for n, at in program.donated}
    pieces = []
    for at, (own, inputs) in enumerate(zip(members, taken, strict=True)):
        made = sorted(own)
        given = [n for n in made if homes[n] == at and (n in outputs or n in last_takers)]
        local = {n: number for number, n in enumerate([*inputs, *made])}
        places: dict[int | None, int | None] = {None: None}
        places |= {n: place for place, n in enumerate(given)}
        donated = [
            (local[n], places[heirs.get(n)])
            for n in inputs
            if last_takers[n] == at
            and (n in heirs if n < first else n not in outputs)
            and heirs.get(n) in places
        ]
        body = [
            (step, tuple(map(local.__getitem__, of))) for step, of in map(steps.__getitem__, made)
        ]
        results = tuple(map(local.__getitem__, given))
        pieces.append(Piece(inputs, given, tuple(body), results, tuple(donated)))
    return pieces


def _with_views(members: set[int], program: Program) -> list[int]:
    """Add the views that some steps read, and give the values that they need from outside."""
    first, waiting = len(program.inputs), sorted(members, reverse=True)
    taken: dict[int, None] = {}
    while waiting:
        for n in program.steps[waiting.pop() - first][1]:
            if n in members:
                continue
            if n >= first and program.steps[n - first][0].op.is_view:
                members.add(n)
                waiting.append(n)
            else:
                taken[n] = None
    return list(taken)


def _repeats(text: str) -> Iterator[int]:
    """The bounds of equal stretches that follow one another."""
    at = 0
    while at + _LEAST_REPEATS * _SHORTEST <= len(text):
        bounds = next(filter(None, (_run(text, at, each) for each in _periods(text, at))), None)
        yield from bounds or ()
        at = bounds[-1] if bounds else at + _SHORTEST


def _periods(text: str, at: int) -> Iterator[int]:
    window, found = text[at : at + _SHORTEST], at
    while (found := text.find(window, found + 1, at + _LONGEST + _SHORTEST)) >= 0:
        yield found - at


def _run(text: str, at: int, period: int) -> range | None:
    # A flush may start anywhere in a loop's body. The least rotation is the same for all.
    start = min(range(at, at + period), key=lambda each: text[each : each + period])
    length = ceil_div(_SHORTEST, period) * period
    piece, stop = text[start : start + length], start
    while text.startswith(piece, stop):
        stop += length
    return range(start, stop + 1, length) if stop - start >= _LEAST_REPEATS * length else None
