"""Run the pieces of a long program in turn, with the values that pass between them in the arena."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from rushlight.backends import memory
from rushlight.backends.cpu.plan import Arena, CompiledPlan, argument, inherit
from rushlight.backends.memory import ALIGNMENT, Block
from rushlight.compiler.pieces import Piece
from rushlight.compiler.symbols import round_up
from rushlight.graph.program import Program, Signature


class Chain:
    """A value has a *home*: its own number, or that of the first value whose memory it took over.

    A home is an input, a new block if an output ends up in it, or else a slot in the arena.
    """

    def __init__(
        self,
        program: Program,
        pieces: Sequence[Piece],
        prepare: Callable[[Program], CompiledPlan],
        arena: Arena,
    ) -> None:
        self._arena, layouts = arena, dict(enumerate(program.inputs))
        homes = {n: n for n in layouts}
        #: Each plan, with its inputs, and the homes of those and of its new outputs.
        self._links: list[tuple[CompiledPlan, list[int], list[int]]] = []
        prepare = functools.cache(prepare)
        for piece in pieces:
            plan = prepare(piece.program([layouts[n] for n in piece.inputs]))
            for n, (of, donor) in zip(piece.outputs, plan.outputs, strict=True):
                layouts[n], homes[n] = of, n if donor is None else homes[piece.inputs[donor]]
            new = [n for n in piece.outputs if homes[n] == n]
            self._links.append((plan, piece.inputs, [homes[n] for n in piece.inputs] + new))
        self._outputs = [(layouts[n], homes[n]) for n in program.outputs]
        self._new = {home: of for of, home in self._outputs if home >= len(program.inputs)}
        passing = {n: layouts[n] for n in homes.values() if n >= len(program.inputs)}
        self._offsets, self._arena_bytes = self._slots(passing)

    def _slots(self, layouts: dict[int, Signature]) -> tuple[dict[int, int], int]:
        """Offsets for the homes that lie in the arena, beyond what any one plan uses."""
        sizes = {
            n: round_up(of.footprint, ALIGNMENT) for n, of in layouts.items() if n not in self._new
        }
        last_use = {n: at for at, (_, _, homes) in enumerate(self._links) for n in homes}
        end = round_up(max(plan.arena_bytes for plan, _, _ in self._links), ALIGNMENT)
        offsets: dict[int, int] = {}
        free: defaultdict[int, list[int]] = defaultdict(list)
        for at, (_, _, homes) in enumerate(self._links):
            own = [n for n in homes if n in sizes]
            for n in own:
                if n not in offsets and free[sizes[n]]:
                    offsets[n] = free[sizes[n]].pop()
                elif n not in offsets:
                    offsets[n], end = end, end + sizes[n]
            for n in own:
                if last_use[n] == at:
                    free[sizes[n]].append(offsets[n])
        return offsets, end

    def demand(self) -> int:
        return self._arena_bytes + sum(each.footprint for each in self._new.values())

    def allocate(self) -> dict[int, Block]:
        self._arena.reserve(self._arena_bytes)
        new = {home: memory.allocate(of) for home, of in self._new.items()}
        memory.note_peak(self._arena_bytes)
        return new

    def run(self, inputs: Sequence[Any], new: dict[int, Block]) -> list[Block]:
        given, start = dict(enumerate(inputs)), self._arena.address
        words = {n: argument(each) for n, each in (given | new).items()}
        words |= {n: start + offset for n, offset in self._offsets.items()}
        for plan, taken, homes in self._links:
            plan.execute(list(map(given.get, taken)), map(words.__getitem__, homes))
        return [new.get(home) or inherit(inputs[home], of) for of, home in self._outputs]
