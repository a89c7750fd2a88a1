"""Which server holds which rows of each parameter. Rows are positions along the first axis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rushlight.graph.primitive import Array, Shape

#: No dense parameter is cut into blocks of fewer elements, which would cost more than they save.
SMALLEST_BLOCK = 1 << 12
#: Whatever may be larger than memory moves in runs of about so many elements.
CHUNK = 1 << 20


def as_rows(shape: Shape) -> Shape:
    """A single number counts as one row."""
    return tuple(shape) or (1,)


def blocks(shapes: Sequence[Shape], servers: Sequence[int]) -> list[dict[int, range]]:
    """For each dense parameter, a run of rows on each of the servers that hold least so far."""
    loads, placed = dict.fromkeys(servers, 0), []
    for height, *rest in map(as_rows, shapes):
        width = math.prod(rest)
        count = max(1, min(len(servers), height, height * width // SMALLEST_BLOCK))
        own = {
            server: range(height * n // count, height * (n + 1) // count)
            for n, server in enumerate(sorted(loads, key=loads.__getitem__)[:count])
        }
        for server, rows in own.items():
            loads[server] += len(rows) * width
        placed.append(own)
    return placed


def dealt(height: int, servers: Sequence[int]) -> dict[int, range]:
    """A table's rows, dealt out in turn, since frequent ids are usually neighbours."""
    return {server: range(n, height, len(servers)) for n, server in enumerate(servers[:height])}


def chunks(rows: range, shape: Shape) -> list[range]:
    length = max(1, CHUNK // max(1, math.prod(shape[1:])))
    return [rows[start : start + length] for start in range(0, len(rows), length)]


class Found(NamedTuple):
    #: Where the ids that were found stand among those sought, and among the rows.
    sought: Array
    held: Array


def find(ids: Array | range, rows: range) -> Found:
    ids = np.arange(ids.start, ids.stop, ids.step) if isinstance(ids, range) else ids
    places, remainders = np.divmod(ids - rows.start, rows.step)
    sought = np.flatnonzero((remainders == 0) & (places >= 0) & (places < len(rows)))
    return Found(sought, places[sought])


def may_meet(a: range, b: range) -> bool:
    is_in_phase = (a.start - b.start) % math.gcd(a.step, b.step) == 0
    return is_in_phase and a.start < b.stop and b.start < a.stop


def as_slice(rows: range) -> slice:
    return slice(rows.start, rows.stop, rows.step)


def as_list(rows: range) -> list[int]:
    return [rows.start, rows.stop, rows.step]
