"""Decide whether a graph is better interpreted than compiled.

The two round differently, so the answer must follow from the recorded ops alone, and not from
whether the graph has been seen before.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress, count, pairwise, repeat
from operator import attrgetter, eq, is_
from sys import getrefcount

from rushlight.engine.node import Node
from rushlight.graph.updates import UPDATES

#: Any graph is interpreted if its average op touches at most so many elements.
TINY_WORK = 1024
#: A matrix that is read so often shows a loop or a recursion in Python. If the data decides its
#: course, a plan would serve only once.
_MANY_READS = 8
#: The limit then depends on how evenly the reads are spaced. A steady loop gets no allowance.
_DOUBTFUL_WORK, _IRREGULAR_WORK = 4 * TINY_WORK, 32 * TINY_WORK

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
    # A large table's update says nothing of the rest, and is run apart from it.
    total = sum(work) - sum(x.signature.work for x in nodes if x.signature.op in _UPDATES)
    return total <= _allowance(reads) * len(work)


def before_updates(nodes: Sequence[Node]) -> int:
    """Where a tiny graph's updates start if one is large, or else 0.

    They repeat even if the rest does not, and a kernel makes one pass where NumPy makes a dozen.
    """
    if max(map(_work_of, nodes)) <= _IRREGULAR_WORK:
        return 0
    updates = [n for n, each in enumerate(nodes) if each.signature.op in _UPDATES]
    return updates[0] if any(_work_of(nodes[n]) > _IRREGULAR_WORK for n in updates) else 0


def _reads_of_busiest_matrix(nodes: Sequence[Node]) -> list[int]:
    """Where, among all operands, the computed matrix that is read most often stands."""
    operands = list(chain.from_iterable(map(_operands_of, nodes)))
    # Each read is a reference in its node and one in this list, so most graphs need no counting.
    if max(map(getrefcount, operands), default=0) < 2 * _MANY_READS:
        return []
    counts = Counter(operands)
    busy = [x for x, n in counts.items() if n >= _MANY_READS and x.owner is None and x.shape[1:]]
    busiest = max(busy, key=counts.__getitem__, default=None)
    return list(compress(count(), map(is_, operands, repeat(busiest)))) if busy else []


def _allowance(reads: Sequence[int]) -> int:
    """A loop's reads are evenly spaced, or come in twos or threes that are. Few can tell little."""
    gaps = [b - a for a, b in pairwise(reads)]
    evenness = max(sum(map(eq, gaps, gaps[period:])) for period in (1, 2, 3)) / len(gaps)
    if evenness < 0.5 and len(reads) >= 2 * _MANY_READS:
        return _IRREGULAR_WORK
    return 0 if evenness > 0.9 and len(reads) >= 8 * _MANY_READS else _DOUBTFUL_WORK
