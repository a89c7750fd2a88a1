"""The register tile under every product, and the block sizes around it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from rushlight import dtypes
from rushlight.backends.cpu.lookahead import Lookahead, fetch
from rushlight.backends.cpu.target import Target
from rushlight.ir.builder import Builder, Expr, Operand, Variable
from rushlight.ir.positions import divide

#: The most terms that are summed in registers at a time. A panel so deep stays in the L1 cache.
DEPTH_BLOCK = 256
#: A full tile takes so many terms in each turn of its loop.
_UNROLL = 4
#: Limits on the block of results that one chunk builds in scratch memory.
MOST_COLUMNS = 256
MOST_ROWS = 768
MOST_BLOCK_ELEMENTS = 192 * 256

#: By the number of vector registers: (rows, vectors) of each tile, from narrow to wide. A tile
#: needs a register for each sum, one for each vector of the right operand and one to broadcast.
_SHAPES = {16: ((8, 1), (6, 2)), 32: ((8, 1), (8, 2), (6, 4))}


class Tile(NamedTuple):
    dtype: dtypes.dtype
    rows: int
    vectors: int
    lanes: int
    #: Each element of the operands is really a pair of bfloat16.
    paired: bool = False

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def heights(self) -> tuple[int, ...]:
        """The tile's own height, and the shorter ones that finish a block."""
        return self.rows, 4, 2


def choose(target: Target, dtype: dtypes.dtype, columns: int) -> Tile:
    """The narrowest tile that covers the columns, or else the widest."""
    lanes = target.lanes(dtype.itemsize)
    *narrow, widest = (Tile(dtype, *shape, lanes) for shape in _SHAPES[target.vector_registers])
    return next((tile for tile in narrow if columns <= tile.width), widest)


def depth_block(depth: int, columns: int) -> int:
    """A long, narrow product reuses little of B, so it leaves more of the L1 cache to A."""
    return DEPTH_BLOCK // 2 if depth >= 16 * DEPTH_BLOCK and columns <= 32 else DEPTH_BLOCK


def cover(
    k: Builder, tile: Tile, height: Expr, width: Expr, visit: Callable[[Expr, int, Expr, int], None]
) -> None:
    """Call `visit(row, rows, column, vectors)` for each tile of a block, panel by panel.

    The last panel has no more vectors than it needs, and the last tiles are shorter.
    """
    column = Variable(k.index(0))
    for vectors in range(tile.vectors, 0, -1):
        heights = tile.heights if vectors == tile.vectors else tile.heights[:2]
        with k.repeat():
            k.leave_if(width - column.value <= (vectors - 1) * tile.lanes)
            row = Variable(k.index(0))
            for tall, shorter in zip(heights, (*heights[1:], 0), strict=True):
                with k.repeat():
                    left = height - row.value
                    k.leave_if(left <= shorter)
                    if tall == 6:  # two tiles of four keep more sums in flight than six and two
                        k.leave_if((left > tall) & (left <= 2 * shorter))
                    visit(row.value, tall, column.value, vectors)
                    row.value += tall
            column.value += tile.width


def cover_exactly(
    k: Builder, tile: Tile, height: int, width: int, visit: Callable[[Expr, int, Expr, int], None]
) -> None:
    """As `cover`, for a known block of whole vectors whose height is a multiple of 4."""
    full = next(n for n in range(height // tile.rows, -1, -1) if (height - n * tile.rows) % 4 == 0)
    whole = width - width % tile.width
    for left, right, wide in (0, whole, tile.width), (whole, width, width - whole):
        for top, bottom, tall in (0, full * tile.rows, tile.rows), (full * tile.rows, height, 4):
            if left < right and top < bottom:
                with (
                    k.loop(right, start=left, step=wide) as column,
                    k.loop(bottom, start=top, step=tall) as row,
                ):
                    visit(row, tall, column, wide // tile.lanes)


def multiply(
    k: Builder,
    tile: Tile,
    rows: list[Expr],
    offset_of: Callable[[Expr], Expr],
    depth: Expr,
    panel: Expr,
    pitch: Operand,
    ahead: Lookahead | None = None,
) -> list[list[Expr]]:
    """Sum `rows[r][offset_of(i)] * panel[i * pitch + c]` over `i`, for a tile of r and c.

    The left operand is reached through a pointer for each row and an offset for each term, so it
    can be a matrix in any layout or the windows of an image.
    """
    zero = k.constant(0, panel.pointee.vector(tile.lanes))
    sums = [[Variable(zero) for _ in range(tile.vectors)] for _ in rows]
    line = Variable(panel)

    def add_term(i: Expr) -> None:
        offset = offset_of(i)
        right = [(line.value + v * tile.lanes).load(tile.lanes) for v in range(tile.vectors)]
        line.value += pitch
        for row, row_sums in zip(rows, sums, strict=True):
            left = row[offset].splat(tile.lanes)
            for total, vector in zip(row_sums, right, strict=True):
                if tile.paired:
                    total.value = k.apply("dot_pairs", total.value, left, vector)
                elif vector.type.is_float:
                    total.value = k.fma(left, vector, total.value)
                else:
                    total.value += left * vector

    done = k.index(0)
    if len(rows) > 2:
        turns = divide(depth.at_least(0), _UNROLL)
        addresses = None if ahead is None else ahead.take(turns)
        with k.loop(turns) as turn:
            if addresses is not None:
                fetch(addresses, turn)
            for term in range(_UNROLL):
                add_term(turn * _UNROLL + term)
        done = turns * _UNROLL
    with k.loop(depth, start=done) as i:
        add_term(i)
    return [[total.value for total in row_sums] for row_sums in sums]


def deposit(
    k: Builder, sums: list[list[Expr]], corner: Expr, pitch: Operand, adds: Expr | None = None
) -> None:
    """Store a tile's sums, or if `adds` holds, add them to what is there."""
    places = [
        (corner + (pitch * r + v * total.type.lanes), total)
        for r, row in enumerate(sums)
        for v, total in enumerate(row)
    ]
    if adds is not None:
        with k.when(adds):
            for place, total in places:
                place.store(place.load(total.type.lanes) + total)
    with nullcontext() if adds is None else k.otherwise():
        for place, total in places:
            place.store(total)
