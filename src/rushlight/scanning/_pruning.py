"""Leave the results that got no gradient out of a scan's backward loop.

That loop is recorded before it is known which results will be used. Zeros cannot stand for the
missing gradients: zero times an infinite slope is NaN, and an optimizer decays a weight whose
gradient is zero, but not one that has none.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rushlight.engine.node import Node
from rushlight.graph import elementwise
from rushlight.tensor.row_sparse import Rows


class Origins(NamedTuple):
    """The incoming gradients that some values depend on, each set as a bit mask."""

    #: Of what a turn passes on for each float in the carry, if anything, and of the other results.
    carried: list[int | None]
    gradients: list[int]
    #: Of each step that is added to another or is a result, by its place counted from the end.
    terms: dict[int, int]

    def pruned(self, arrived: Sequence[bool]) -> tuple[tuple[int, ...], list[bool]]:
        """The steps that must count as zero, and whether each gradient exists."""
        live = sum(1 << n for n, each in enumerate(arrived) if each)
        for _ in self.carried:  # each turn may reach one more part of the carry
            live |= sum(1 << n for n, mask in enumerate(self.carried) if _exists(mask, live))
        zeroed = tuple(place for place, mask in self.terms.items() if not _exists(mask, live))
        exists = [bool(live >> n & 1) for n in range(len(self.carried))]
        return zeroed, exists + [_exists(mask, live) for mask in self.gradients]


def _exists(mask: int | None, live: int) -> bool:
    """A rule may give a gradient that depends on none of the incoming ones."""
    return mask is not None and (not mask or bool(mask & live))


def origins(
    given: Sequence[Node],
    recorded: Iterable[Node],
    steps: Sequence[Node],
    carried: Sequence[Node | Rows | None],
    results: Sequence[Node],
    gradients: Sequence[Node | Rows],
) -> Origins:
    """`steps` are those of the `recorded` nodes that stay inside the loop."""
    masks: dict[object, int] = defaultdict(int, {node: 1 << n for n, node in enumerate(given)})
    for node in recorded:
        for operand in node.operands:
            masks[node] |= masks[operand]
    added = (x for step in steps if step.signature.op is elementwise.add for x in step.operands)
    terms = {*added, *results}

    def of(g: Node | Rows) -> int:
        return masks[g.rows if isinstance(g, Rows) else g]

    return Origins(
        [None if each is None else of(each) for each in carried],
        list(map(of, gradients)),
        {n: masks[step] for n, step in enumerate(steps, -len(steps)) if step in terms},
    )
