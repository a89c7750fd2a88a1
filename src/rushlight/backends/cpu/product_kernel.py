"""Generate the kernel that leaves one block of a product in scratch memory.

    chunk: (part of K, batch, batch, block of M, block of N)
      for each DEPTH_BLOCK of the part:
        for each panel of the block's columns:     the panel of B stays in L1
          for each tile of the block's rows:       the block of A stays in L2
            block[tile] += A[tile rows, depth] @ B[depth, panel]

Tiles are always whole: rows past the edge repeat the last one, and B's panels are padded. The
nest that runs next copies the valid part out, through whatever epilogue has fused with it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rushlight.backends.cpu import tiles
from rushlight.backends.cpu.abi import SCRATCH_BYTES, Kernel, digits, dot
from rushlight.backends.cpu.target import Target
from rushlight.ir.builder import Expr, Variable
from rushlight.ir.function import Function
from rushlight.ir.types import I64, in_memory

#: How many axes of A may make up M, and how many K.
AXES = 3
_TABLE_LANES = 4
_TABLE_BYTES = 8 << 10
_ROW_TABLE, _DEPTH_TABLE = SCRATCH_BYTES - 2 * _TABLE_BYTES, SCRATCH_BYTES - _TABLE_BYTES


class Product(NamedTuple):
    tile: tiles.Tile

    def generate(self, _: Target) -> Function:
        k, tile = Kernel(), self.tile
        element = in_memory(tile.dtype)
        a, b = k.pointer(element), k.pointer(element)
        sizes, blocks = k.words(5), k.words(5)
        a_batch, b_batch = k.words(2), k.words(2)
        row_axes, depth_axes = [(k.words(AXES), k.words(AXES)) for _ in range(2)]
        panel_stride, pitch, block_pitch = k.words(3)

        (shallow, deep), *batch, (top, bottom), (left, right) = k.box(sizes, blocks)
        a += dot([start for start, _ in batch], a_batch)
        b += dot([start for start, _ in batch], b_batch)
        block, height = k.scratch(element), bottom - top
        row_table, depth_table = k.scratch(I64, _ROW_TABLE), k.scratch(I64, _DEPTH_TABLE)
        _tabulate(k, row_table, top, height, *row_axes)
        with k.loop(height + tile.rows, start=height) as row:
            row_table[row] = row_table[height - 1]

        with k.loop(deep, start=shallow, step=tiles.DEPTH_BLOCK) as first:
            depth = (deep - first).at_most(tiles.DEPTH_BLOCK)
            _tabulate(k, depth_table, first, depth, *depth_axes)
            with k.loop(right, start=left, step=tile.width) as column:
                panel = b + (column // tile.width * panel_stride + first * pitch)
                row = Variable(k.index(0))
                for tall, shorter in zip(tile.heights, (*tile.heights[1:], 0), strict=True):
                    with k.repeat():
                        at = row.value
                        k.leave_if(height - at <= shorter)
                        rows = [a + row_table[at + r] for r in range(tall)]
                        sums = tiles.multiply(k, tile, rows, depth_table, depth, panel, pitch)
                        corner = block + (at * block_pitch + column - left)
                        places = [
                            (corner + (block_pitch * r + v * tile.lanes), total)
                            for r, row_sums in enumerate(sums)
                            for v, total in enumerate(row_sums)
                        ]
                        with k.when(first.equals(shallow)):
                            for place, total in places:
                                place.store(total)
                        with k.otherwise():
                            for place, total in places:
                                place.store(place.load(tile.lanes) + total)
                        row.value = at + tall
        return k.function


def _tabulate(
    k: Kernel, table: Expr, start: Expr, count: Expr, sizes: Sequence[Expr], strides: Sequence[Expr]
) -> None:
    """Write the offsets of `count` consecutive positions among some axes, a line at a time."""
    done = Variable(k.index(0))
    with k.repeat():
        k.leave_if(done.value >= count)
        position = digits(start + done.value, sizes)
        length = (sizes[-1] - position[-1]).at_most(count - done.value)
        offsets = Variable(k.lane_numbers(_TABLE_LANES) * strides[-1] + dot(position, strides))
        with k.loop(length, step=_TABLE_LANES) as i:
            (table + (done.value + i)).store(offsets.value)
            offsets.value += strides[-1] * _TABLE_LANES
        done.value += length
