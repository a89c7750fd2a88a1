"""Cut a long program where it repeats itself, so that each repeated piece is compiled once.

A Python loop over time steps, or over many layers, records the same ops again and again. Where
a program is cut decides what is stored, and never how it is computed.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rushlight.compiler.symbols import round_up
from rushlight.graph.communication import START
from rushlight.graph.program import ITEM, Program, Signature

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
    homes = _homes(program) if _may_be_cut(program) else {}
    if not homes:
        return []
    first, outputs = len(program.inputs), set(program.outputs)
    members: list[set[int]] = [set() for _ in range(max(homes.values()) + 1)]
    for n, (step, _) in enumerate(program.steps, first):
        if n in outputs or not step.op.is_view:  # a view costs nothing, so each piece takes its own
            members[homes[n]].add(n)
    taken = [_with_views(own, program) for own in members]
    last_takers = {n: at for at, inputs in enumerate(taken) for n in inputs}

    # What may be overwritten by its last taker, each with the only value that may replace it.
    heirs = {n: at if at is None else program.outputs[at] for n, at in program.donated}
    heirs |= {n: None for n in last_takers if n >= first and n not in outputs}
    pieces = []
    for at, (own, inputs) in enumerate(zip(members, taken, strict=True)):
        made = sorted(own)
        given = [n for n in made if homes[n] == at and (n in outputs or n in last_takers)]
        dying = {n: heirs[n] for n in inputs if last_takers[n] == at and n in heirs}
        pieces.append(_piece(program, inputs, made, given, dying))
    return pieces


def _may_be_cut(program: Program) -> bool:
    outputs, first = program.outputs, len(program.inputs)
    return (
        len(program.steps) >= LONG
        and len({n for n in outputs if n >= first}) == len(outputs)
        # An all-reduce is moved up to its gradients, which needs the whole program in view.
        and not any(step.op is START for step, _ in program.steps)
    )


def _homes(program: Program) -> dict[int, int]:
    """For each step's value, the number of its piece. Empty if nothing repeats."""
    steps = dict(enumerate(program.steps, len(program.inputs)))
    leaders = [n for n, (step, _) in steps.items() if not step.op.is_view and step.op is not ITEM]
    names = [steps[n][0].op.name for n in leaders]
    letters = {name: chr(number) for number, name in enumerate(sorted(set(names)))}
    bounds = sorted({0, *_repeats("".join(map(letters.__getitem__, names))), len(leaders)})
    if len(bounds) <= 2:
        return {}
    homes = {
        n: at for at, ends in enumerate(itertools.pairwise(bounds)) for n in leaders[slice(*ends)]
    }
    for n, (_, operands) in steps.items():
        if n not in homes:  # a view or an item stays with what it is taken from
            homes[n] = max([homes.get(each, 0) for each in operands], default=0)
    return homes


def _piece(
    program: Program,
    inputs: list[int],
    made: list[int],
    outputs: list[int],
    heirs: Mapping[int, int | None],
) -> Piece:
    """Number some values afresh. An input whose heir is made elsewhere is not donated."""
    local = {n: number for number, n in enumerate([*inputs, *made])}
    own = [program.steps[n - len(program.inputs)] for n in made]
    steps = tuple((step, tuple(local[n] for n in operands)) for step, operands in own)
    places: dict[int | None, int | None] = {None: None}
    places |= {n: place for place, n in enumerate(outputs)}
    donated = tuple((local[n], places[heir]) for n, heir in heirs.items() if heir in places)
    return Piece(inputs, outputs, steps, tuple(local[n] for n in outputs), donated)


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
    length = round_up(_SHORTEST, period)
    piece, stop = text[start : start + length], start
    while text.startswith(piece, stop):
        stop += length
    return range(start, stop + 1, length) if stop - start >= _LEAST_REPEATS * length else None
