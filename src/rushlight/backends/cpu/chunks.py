"""Divide loop nests among the CPU's threads, in a way that their number does not affect."""

import functools
import math

from rushlight import dtypes
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.loop_order import INNER_UNIT
from rushlight.compiler.reduce import partial_results
from rushlight.compiler.refs import Ref
from rushlight.compiler.strategy import Rule
from rushlight.compiler.symbols import greatest, least, round_up
from rushlight.compiler.tasks import Assign, Form, Nest
from rushlight.graph.indexing import SCATTERS
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.reductions import Reduction
from rushlight.graph.shapes import ceil_div

#: A chunk should outweigh the cost of claiming it: this many elements times operations.
_CHUNK_WORK = 1 << 16
_MOST_CHUNKS = 64
#: The most results that one chunk accumulates side by side.
COLUMN_BLOCK = 1024
#: With fewer independent pieces than this, the reduced axis is shared out too.
_ENOUGH_PIECES = 16
_MOST_PARTS = 32
_LEAST_PART_ELEMENTS = 16384
_MOST_BRANCHES, _LEAST_BRANCH_ROWS, _MANY_WEIGHTS = 8, 8, 1 << 20


def blocks(cores: int, parallel_from: int, nest: Nest, operations: int) -> Shape:
    """The box of points that makes one chunk, filled from the innermost loop outward."""
    points = math.prod(nest.domain)
    room = greatest(_CHUNK_WORK // operations, points // _MOST_CHUNKS)
    # Three chunks would take two threads as long as four. One stays one.
    count = ceil_div(points, room)
    room = ceil_div(points, least(round_up(count, cores), (count - 1) * cores + 1))
    if parallel_from and nest.form is Form.MAP:
        room = points if points < parallel_from else least(room, ceil_div(points, 2))
    box = list(nest.domain)
    if nest.form is Form.MAP and len(box) > 1 and not nest.producer:
        # An operand that lies across the innermost loop needs several rows to use its cache lines.
        refs = [ref for each in nest.body for ref, _ in each.accesses()]
        if any(ref.strides[-2] == 1 and ref.strides[-1] > 1 for ref in refs):
            room = greatest(room, least(box[-2], INNER_UNIT) * least(box[-1], COLUMN_BLOCK))
            box[-1] = least(box[-1], COLUMN_BLOCK)
    if nest.axis is not None:
        box[nest.axis] = nest.span or nest.domain[nest.axis]
        room = room // box[nest.axis]
    for axis in reversed(range(len(box))):
        if axis == nest.axis:
            continue
        size, unit = box[axis], 1
        if axis == len(box) - 1:
            unit = INNER_UNIT
            # Where an axis is followed, a narrow block would use little of each cache line.
            limit = greatest(room, COLUMN_BLOCK) if nest.axis is not None else room
            limit = COLUMN_BLOCK if nest.form in (Form.COLUMNS, Form.ROWS_ACROSS) else limit
        else:
            limit = room
        even = ceil_div(size, ceil_div(size, greatest(limit, 1)))
        box[axis] = least(round_up(even, unit), size)
        room = room // box[axis]
    return tuple(box)


def branches(cores: int, rows: int, constants: int) -> int:
    """Threads that each take some rows through a whole recurrent loop need never meet.

    But each reads all the weights, so those must be few. So few, too, that no product's sum is cut
    into parts, whose length would follow from the number of rows.
    """
    count = min(cores, _MOST_BRANCHES)
    return count if rows >= count * _LEAST_BRANCH_ROWS and constants < _MANY_WEIGHTS else 1


def along(out: Emitter, op: Reduction, axis: int, source: Ref, dtype: dtypes.dtype | None) -> Ref:
    """Reduce one axis, in two stages if the others leave too few chunks."""
    length, outer = source.shape[axis], math.prod(source.shape[:axis])
    inner, wide = math.prod(source.shape[axis + 1 :]), op.accumulator(source.dtype)
    unit = 64 if inner == 1 else 16
    span = greatest(ceil_div(length, _MOST_PARTS), ceil_div(_LEAST_PART_ELEMENTS, outer * inner))
    span = round_up(span, unit)
    pieces = outer * ceil_div(inner, COLUMN_BLOCK)
    if pieces < _ENOUGH_PIECES and length > greatest(span, _MOST_PARTS):
        source, axis = partial_results(out, op, axis, source, span, wide), 0
    return partial_results(out, op, axis, source, source.shape[axis], dtype or wide).drop(0)


def _scatter(op: Primitive, out: Emitter, axis: int, base: Ref, index: Ref, new: Ref) -> Ref:
    """Each chunk follows the whole index in order, for its own part of the other axes."""
    if base.numel != 0:
        assign = Assign(
            base.slice(axis, 0, 1).expand(new.shape),
            op,
            None,
            (index.expand(new.shape), new.expand(new.shape)),
            overwrites=True,
            indexed=(base.strides[axis], base.shape[axis]),
        )
        out.nest(Nest(new.shape, [assign], Form.SCATTER, axis), base.order)
    return base


SCATTER_RULES: dict[Primitive, Rule] = {op: functools.partial(_scatter, op) for op in SCATTERS}
