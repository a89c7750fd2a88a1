"""Generate what attention does to its blocks in scratch memory, forward and backward alike.

Tiles are always whole. Past an edge they are given zeros or repeats, since stale bits could be
denormals, which some processors are slow on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rushlight.backends.cpu import lookahead, tiles
from rushlight.backends.cpu.abi import SCRATCH_BYTES, Kernel
from rushlight.backends.cpu.pack_kernel import Matrix, Pack
from rushlight.compiler.symbols import round_up
from rushlight.graph.attention import Attention
from rushlight.ir.builder import Expr, Operand
from rushlight.ir.positions import dot
from rushlight.ir.types import I32, in_memory

#: So many queries, and so many keys.
BLOCK = 128
#: The longest row of queries or values for which the blocks fit in scratch memory.
WIDEST_BYTES = 1024
#: A block has room for the tile that hangs over its end.
_ROWS, PITCH = BLOCK + 8, BLOCK + 16

#: From a row of a product, a column and one vector of sums.
_Finish = Callable[[Expr, Expr, Expr], None]


class Problem(NamedTuple):
    tile: tiles.Tile
    options: Attention
    #: The lengths of a query and of a value. Compiled in, they make most offsets constants.
    query_width: int
    value_width: int


class Rows(NamedTuple):
    """A matrix whose columns are adjacent."""

    start: Expr
    stride: Operand
    width: int

    def __call__(self, row: Operand) -> Expr:
        return self.start + self.start.k.index(row) * self.stride

    def skip(self, rows: Expr) -> Rows:
        return self._replace(start=self(rows))


class Blocks:
    """`widths` are the lengths of the rows of the operands that follow the dropout mask."""

    def __init__(
        self, problem: Problem, widths: Sequence[int], queries_a_chunk: int | None
    ) -> None:
        self.k, (self.tile, self.options, query, value) = Kernel(), problem
        k, self.lanes, self.element = self.k, self.tile.lanes, in_memory(self.tile.dtype)
        self._used = lookahead.LIST_BYTES
        self.ahead = lookahead.Lookahead(k, 0)
        of_scores = [0] * (self.options.biased + self.options.dropped)
        widths = [query, query, value, 1, *of_scores, *widths]
        starts, sizes, self.keys = [k.pointer(self.element) for _ in widths], k.words(3), k.word()
        strides = [k.words(3) for _ in widths]
        blocks = [k.index(1), k.index(1), k.index(queries_a_chunk or sizes[2])]

        def operands(box: Sequence[tuple[Expr, Expr]]) -> list[Rows]:
            head = [start for start, _ in box[:2]]
            return [
                Rows(start + dot(head, own), own[2], width)
                for start, own, width in zip(starts, strides, widths, strict=True)
            ]

        box, following = k.box(sizes, blocks), k.box(sizes, blocks, k.chunk + 1)
        self.queries, self.next_query = box[2], following[2][0]
        self.q, self.key_rows, self.v, scale, *rest = operands(box)
        self.next_operands, self.scale = operands(following), scale.start.load()
        self.bias = rest.pop(0) if self.options.biased else None
        self.mask = rest.pop(0) if self.options.dropped else None
        self.others = rest

    def block(self, width: int, rows: int = _ROWS) -> Rows:
        """Rows of whole vectors in scratch memory."""
        pitch = round_up(width, self.lanes)
        start = self.k.scratch(self.element, self._used)
        self._used += round_up(rows * pitch * self.tile.dtype.itemsize, 64) + 64
        assert self._used <= SCRATCH_BYTES
        return Rows(start, pitch, width)

    def foresee(self, *parts: tuple[Rows, Expr]) -> None:
        self.ahead.clear()
        size = self.tile.dtype.itemsize
        for rows, count in parts:
            self.ahead.add(rows.start, count, rows.stride * size, self.k.index(rows.width * size))
        self.ahead.close()

    # Copies

    def vectors(self, width: int, visit: Callable[[Expr, Expr | None], None]) -> None:
        """Call `visit(column, mask)` for each vector of a row."""
        k, whole = self.k, width - width % self.lanes
        if whole <= 4 * self.lanes:
            for at in range(0, whole, self.lanes):
                visit(k.index(at), None)
        else:
            with k.loop(whole, step=self.lanes) as column:
                visit(column, None)
        if whole < width:
            visit(k.index(whole), k.first_lanes(k.index(width - whole), self.lanes))

    def stage(self, source: Rows, count: Expr, block: Rows) -> None:
        with self.k.loop(count) as i:
            line, place = source(i), block(i)

            def copy(at: Expr, mask: Expr | None) -> None:
                (place + at).store((line + at).load(self.lanes, mask))

            self.vectors(source.width, copy)
        self.clear(block.skip(count), self.k.index(self.tile.rows))

    def clear(self, block: Rows, count: Expr) -> None:
        with self.k.loop(count * block.stride, step=self.lanes) as at:
            (block.start + at).store(self.k.constant(0, self.element.vector(self.lanes)))

    def transpose(self, source: Rows, count: Expr, panels: Rows) -> None:
        k = self.k
        matrix = Matrix(
            source.start, k.index(source.width), count, k.index(1), k.index(source.stride)
        )
        Pack(self.tile, "depth").copy(k, matrix, panels.start, source.width * self.tile.width)

    # Products

    def dot_products(self, strip: Rows, panels: Rows, count: Expr, results: Rows) -> None:
        """Of a strip with the first `count` transposed rows."""
        k, tile = self.k, self.tile
        rows, depth = [strip(r) for r in range(tile.rows)], k.index(strip.width)
        with k.loop(count, step=tile.width) as column:
            panel = panels.start + column * strip.width
            sums = tiles.multiply(k, tile, rows, lambda i: i, depth, panel, tile.width, self.ahead)
            tiles.deposit(k, sums, results.start + column, results.stride)

    def mixtures(
        self, weights: Sequence[Expr], step: int, count: Expr, mixed: Rows, finish: _Finish
    ) -> None:
        """For each row of the tile, the sum of `count` rows under weights that lie `step` apart."""
        k, width = self.k, self.tile.width

        def panel(column: Expr, tile: tiles.Tile) -> None:
            start, rows = mixed.start + column, list(weights)
            sums = tiles.multiply(
                k, tile, rows, lambda i: i * step, count, start, mixed.stride, self.ahead
            )
            for r, row in enumerate(sums):
                for v, total in enumerate(row):
                    finish(k.index(r), column + v * self.lanes, total)

        whole = round_up(mixed.width, self.lanes) // width * width
        if whole:
            with k.loop(whole, step=width) as column:
                panel(column, self.tile)
        if whole < mixed.width:
            panel(k.index(whole), self.tile._replace(vectors=1))

    # Scores

    def reach(self, strip_end: Expr, first_key: Expr, count: Expr) -> Expr:
        """How many of a block's keys the queries before `strip_end` can see."""
        return (strip_end - first_key).at_most(count).at_least(0) if self.options.causal else count

    def along(self, matrix: Rows, query: Expr, key: Expr, keys: Expr) -> Expr:
        """A vector of the bias or the mask, of which `keys` lanes exist."""
        line = matrix(query.at_most(self.queries[1] - 1))
        return (line + key).load(self.lanes, self.k.first_lanes(keys, self.lanes))

    def score(self, dots: Expr, query: Expr, first_key: Expr, at: Expr, count: Expr) -> Expr:
        score = dots.load(self.lanes) * self.scale
        if self.bias is not None:
            score += self.along(self.bias, query, first_key + at, count - at)
        return score

    def sees(self, query: Expr, first_key: Expr, at: Expr, count: Expr) -> Expr:
        limit = self.reach(query + 1, first_key, count)
        return self.k.lane_numbers(self.lanes, I32) + at.to(I32) < limit.to(I32)
