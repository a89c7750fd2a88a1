"""Generate the kernel that leaves one block of a product in scratch memory.

    chunk: (part of K, batch, batch, block of M, block of N)
      for each depth block of the part:
        copy the blocks of A and B to scratch memory, if they are staged
        for each panel of the block's columns:     the panel of B stays in L1
          for each tile of the block's rows:       the block of A stays in L2
            block[tile] += A[tile rows, depth] @ B[depth, panel]

Tiles are always whole: rows past the edge repeat the last one, and B's panels are padded. The
nest that runs next copies the valid part out, through whatever epilogue has fused with it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rushlight.backends.cpu import lookahead, tiles
from rushlight.backends.cpu.abi import SCRATCH_BYTES, Kernel
from rushlight.backends.cpu.pack_kernel import Matrix, Pack
from rushlight.backends.cpu.target import Target
from rushlight.compiler.factors import AXES
from rushlight.ir.builder import Expr, Variable
from rushlight.ir.function import Function
from rushlight.ir.positions import digits, divide, dot
from rushlight.ir.types import I64, in_memory

#: How each operand reaches the tile. It is chosen at run time, so that one kernel serves all.
IN_PLACE, STAGED_BY_LINES, STAGED_ACROSS = range(3)
#: The tallest block of A that can be staged.
MOST_STAGED_ROWS = 192

_TABLE_LANES = 4
#: A staged strip of A has one slot of this many elements for each step of the depth.
_SLOT = 8
_STRIP = (tiles.DEPTH_BLOCK + 2) * _SLOT
#: Staged rows and panels are a little longer than they need be, to fall in different cache sets.
_LINE = tiles.DEPTH_BLOCK + 16
_PANEL_DEPTH = tiles.DEPTH_BLOCK + 1

# Scratch memory holds the block of results, two tables of offsets into A, the lines to fetch next,
# and the staged blocks. No element has more than 8 bytes.
_ROW_TABLE = 8 * tiles.MOST_BLOCK_ELEMENTS
_DEPTH_TABLE = _ROW_TABLE + 8 * (tiles.MOST_ROWS + 32)
_LOOKAHEAD = _DEPTH_TABLE + 8 * (tiles.DEPTH_BLOCK + 32)
_B_STAGE = _LOOKAHEAD + lookahead.LIST_BYTES
_A_STAGE = _B_STAGE + 8 * _PANEL_DEPTH * tiles.MOST_COLUMNS
assert _A_STAGE + 8 * (MOST_STAGED_ROWS // 6) * _STRIP <= SCRATCH_BYTES


class Product(NamedTuple):
    tile: tiles.Tile

    def generate(self, _: Target) -> Function:
        return _Generator(self.tile).function()


class _Block(NamedTuple):
    """The part of both operands that one pass over the block of results multiplies."""

    batch: Sequence[Expr]
    top: Expr
    height: Expr
    left: Expr
    width: Expr
    first: Expr
    depth: Expr


class _Generator:
    def __init__(self, tile: tiles.Tile) -> None:
        self.k, self.tile, self.element = Kernel(), tile, in_memory(tile.dtype)
        k = self.k
        self.a, self.b = k.pointer(self.element), k.pointer(self.element)
        self.sizes, self.blocks = k.words(5), k.words(5)
        self.a_batch, self.b_batch = k.words(2), k.words(2)
        self.row_axes, self.depth_axes = [(k.words(AXES), k.words(AXES)) for _ in range(2)]
        #: B's strides: between its panels and between their rows, and between its columns.
        self.panel_stride, self.pitch, self.column_stride = k.words(3)
        self.a_route, self.b_route, self.depth_block = k.words(3)
        self.upcoming = k.remaining_words()
        self.row_table, self.depth_table = k.scratch(I64, _ROW_TABLE), k.scratch(I64, _DEPTH_TABLE)
        self.ahead = lookahead.Lookahead(k, _LOOKAHEAD)

    def function(self) -> Function:
        k = self.k
        box = k.box(self.sizes, self.blocks)
        following = self._block(k.box(self.sizes, self.blocks, k.chunk + 1))
        (shallow, deep), whole = box[0], self._block(box)
        self._tabulate_rows(whole)
        with k.loop(deep, start=shallow, step=self.depth_block) as first:
            block = whole._replace(first=first, depth=(deep - first).at_most(self.depth_block))
            a, b = self._left_operand(block), self._right_operand(block)
            end = first + block.depth
            later = whole._replace(first=end, depth=(deep - end).at_most(self.depth_block))
            self.ahead.clear()
            with k.when(end.equals(deep)):
                corner = [k.index(0), *block.batch, block.top, block.left]
                self.ahead.add_epilogue(self.upcoming, corner, block.height, block.width)
            self._foresee(_either(end < deep, later, following), block)
            self.ahead.close()
            self._multiply(block, a, *b, adds=first.differs(shallow))
        return k.function

    def _block(self, box: Sequence[tuple[Expr, Expr]]) -> _Block:
        """A chunk's first block."""
        (shallow, deep), *batch, (top, bottom), (left, right) = box
        depth, starts = (deep - shallow).at_most(self.depth_block), [start for start, _ in batch]
        return _Block(starts, top, bottom - top, left, right - left, shallow, depth)

    def _multiply(
        self, block: _Block, a: Expr, b: Expr, panel_stride: Expr, pitch: Expr, adds: Expr
    ) -> None:
        k, tile, block_pitch = self.k, self.tile, self.blocks[-1]

        def multiply_tile(row: Expr, tall: int, column: Expr, vectors: int) -> None:
            rows = [a + self.row_table[row + r] for r in range(tall)]
            panel = b + divide(column, tile.width) * panel_stride
            sums = tiles.multiply(
                k,
                tile._replace(vectors=vectors),
                rows,
                self.depth_table.__getitem__,
                block.depth,
                panel,
                pitch,
                self.ahead,
            )
            corner = k.scratch(self.element) + (row * block_pitch + column)
            tiles.deposit(k, sums, corner, block_pitch, adds)

        tiles.cover(k, tile, block.height, block.width, multiply_tile)

    # Operands

    def _tabulate_rows(self, block: _Block) -> None:
        k, table, rows = self.k, self.row_table, self.tile.rows
        with k.when(self.a_route.equals(IN_PLACE)):
            _tabulate(k, table, block.top, block.height, *self.row_axes)
        with k.otherwise(), k.loop(block.height) as row:
            in_strip = divide(row, rows) * (_STRIP - rows) + row
            table[row] = self.a_route.equals(STAGED_ACROSS).select(in_strip, row * _LINE)
        with k.loop(block.height + rows, start=block.height) as row:
            table[row] = table[block.height - 1]

    def _corner_of_a(self, block: _Block) -> Expr:
        """If its rows and its depth each have one axis."""
        strides = [*self.a_batch, self.row_axes[1][-1], self.depth_axes[1][-1]]
        return self.a + dot([*block.batch, block.top, block.first], strides)

    def _corner_of_b(self, block: _Block) -> Expr:
        at = [*block.batch, block.first, divide(block.left, self.tile.width)]
        return self.b + dot(at, [*self.b_batch, self.pitch, self.panel_stride])

    def _left_operand(self, block: _Block) -> Expr:
        """Fill the depth table, and give the address that both tables count from."""
        k, stage = self.k, self.k.scratch(self.element, _A_STAGE)
        a = self.a + dot(block.batch, self.a_batch)
        _tabulate(k, self.depth_table, block.first, block.depth, *self.depth_axes)
        with k.when(self.a_route.equals(STAGED_ACROSS)):
            self._stage_strips(a + block.top, block, stage)
        with k.when(self.a_route.equals(STAGED_BY_LINES)):
            self._stage_lines(self._corner_of_a(block), block, stage)
        return self.a_route.equals(IN_PLACE).select(a, stage)

    def _stage_strips(self, a: Expr, block: _Block, stage: Expr) -> None:
        """From adjacent rows to one strip for each tile."""
        k, rows, height = self.k, self.tile.rows, block.height
        whole = divide((height - _SLOT + rows).at_least(0), rows)
        with k.loop(block.depth) as i:
            line, slot = Variable(a + self.depth_table[i]), Variable(stage + i * _SLOT)
            with k.loop(whole):
                slot.value.store(line.value.load(_SLOT))
                line.value, slot.value = line.value + rows, slot.value + _STRIP
            with k.loop(height, start=whole * rows, step=rows) as row:
                slot.value.store(line.value.load(_SLOT, k.first_lanes(height - row, _SLOT)))
                line.value, slot.value = line.value + rows, slot.value + _STRIP
            self.depth_table[i] = i * _SLOT

    def _stage_lines(self, a: Expr, block: _Block, stage: Expr) -> None:
        k, lanes = self.k, self.tile.lanes
        whole = block.depth & -lanes
        rest = k.first_lanes(block.depth - whole, lanes)
        with k.loop(block.height) as row:
            line, place = a + row * self.row_axes[1][-1], stage + row * _LINE
            with k.loop(whole, step=lanes) as i:
                (place + i).store((line + i).load(lanes))
            with k.when(whole < block.depth):
                (place + whole).store((line + whole).load(lanes, rest))
        with k.loop(block.depth) as i:
            self.depth_table[i] = i

    def _right_operand(self, block: _Block) -> tuple[Expr, Expr, Expr]:
        """Its first panel, and the strides between panels and between their rows."""
        k, width, stage = self.k, self.tile.width, self.k.scratch(self.element, _B_STAGE)
        corner = self._corner_of_b(block)
        source = Matrix(corner, block.depth, block.width, self.pitch, self.column_stride)
        with k.when(self.b_route.equals(STAGED_BY_LINES)):
            Pack(self.tile, "columns").copy(k, source, stage, _PANEL_DEPTH * width)
        with k.when(self.b_route.equals(STAGED_ACROSS)):
            Pack(self.tile, "depth").copy(k, source, stage, _PANEL_DEPTH * width)
        in_place = self.b_route.equals(IN_PLACE)
        return (
            in_place.select(corner, stage),
            in_place.select(self.panel_stride, _PANEL_DEPTH * width),
            in_place.select(self.pitch, width),
        )

    def _foresee(self, block: _Block, current: _Block) -> None:
        """List what the next block reads, and the current one does not."""
        k, size, width = self.k, self.tile.dtype.itemsize, self.tile.width
        a, b = self._corner_of_a(block), self._corner_of_b(block)
        (rows, row_strides), (depths, depth_strides) = self.row_axes, self.depth_axes
        is_matrix = rows[-2].equals(1) & depths[-2].equals(1)
        with k.when(is_matrix & _differs(a, self._corner_of_a(current))):
            by_rows = depth_strides[-1].equals(1)
            runs = by_rows.select(block.height, row_strides[-1].equals(1).select(block.depth, 0))
            stride = by_rows.select(row_strides[-1], depth_strides[-1])
            self.ahead.add(a, runs, stride * size, by_rows.select(block.depth, block.height) * size)
        with k.when(_differs(b, self._corner_of_b(current))):
            across, packed = self.b_route.equals(STAGED_ACROSS), self.pitch.equals(width)
            packed &= self.b_route.equals(IN_PLACE)
            panels = divide(block.width + (width - 1), width)
            runs = across.select(block.width, packed.select(panels, block.depth))
            stride = across.select(self.column_stride, packed.select(self.panel_stride, self.pitch))
            length = across.select(block.depth, packed.select(block.depth * width, block.width))
            self.ahead.add(b, runs, stride * size, length * size)


def _either(condition: Expr, one: _Block, other: _Block) -> _Block:
    batch = list(map(condition.select, one.batch, other.batch))
    return _Block(batch, *map(condition.select, one[1:], other[1:]))


def _differs(one: Expr, other: Expr) -> Expr:
    return one.reinterpret(I64).differs(other.reinterpret(I64))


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
