"""Decide whether a graph is better interpreted than compiled.

The two round differently, so the answer must follow from the recorded ops alone, and not from
whether the graph has been seen before.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress, count, pairwise, repeat
from operator import attrgetter, eq, is_

from rushlight.engine.node import Node
from rushlight.graph.updates import UPDATES

#: Any graph is interpreted if its average op touches at most so many elements.
TINY_WORK = 1024
#: A matrix that is read this often shows a loop or a recursion in Python. The data may well decide
#: its course, so that a plan would serve once. These are then the limits: in any case, and if the
#: reads are enough to tell that they follow no pattern.
_MANY_READS, _REUSING_WORK = 8, 4 * TINY_WORK
_TELLING_READS, _IRREGULAR_WORK = 16, 32 * TINY_WORK

_UPDATES = frozenset(UPDATES)
_work_of, _operands_of = attrgetter("signature.work"), attrgetter("operands")


def is_tiny(nodes: Sequence[Node]) -> bool:
    work = list(filter(None, map(_work_of, nodes)))
    if sum(work) <= TINY_WORK * len(work):
        return True
    if len(work) < _MANY_READS or sum(work) - max(work) > _IRREGULAR_WORK * len(work):
        return False
    reads = _reads_of_busiest_matrix(nodes)
    if not reads:
        return False
    # A large table's update says nothing of the rest, and takes little longer on NumPy.
    total = sum(work) - sum(x.signature.work for x in nodes if x.signature.op in _UPDATES)
    if total <= _REUSING_WORK * len(work):
        return True
    return total <= _IRREGULAR_WORK * len(work) and _is_irregular(reads)


def _reads_of_busiest_matrix(nodes: Sequence[Node]) -> list[int]:
    """Where, among all operands, the computed matrix that is read most often stands."""
    operands = list(chain.from_iterable(map(_operands_of, nodes)))
    counts = Counter(operands)
    busy = [x for x, n in counts.items() if n >= _MANY_READS and x.owner is None and x.shape[1:]]
    busiest = max(busy, key=counts.__getitem__, default=None)
    return list(compress(count(), map(is_, operands, repeat(busiest)))) if busy else []


def _is_irregular(reads: Sequence[int]) -> bool:
    """A loop's reads are evenly spaced, or come in twos or threes that are."""
    gaps = [b - a for a, b in pairwise(reads)]
    repeats = max(sum(map(eq, gaps, gaps[period:])) for period in (1, 2, 3))
    return len(reads) >= _TELLING_READS and 2 * repeats < len(gaps)
