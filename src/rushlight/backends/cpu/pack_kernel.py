"""Generate the code that copies a product's right operand into panels.

From (batch, batch, K, N) with any strides to (batch, batch, N / width, K, width) with none to
spare. The last panel is padded.
"""

from typing import Literal, NamedTuple

from rushlight.backends.cpu.abi import Kernel
from rushlight.backends.cpu.target import Target
from rushlight.backends.cpu.tiles import Tile
from rushlight.ir.builder import Expr, Operand, Variable
from rushlight.ir.function import Function
from rushlight.ir.positions import divide, dot
from rushlight.ir.types import in_memory

#: Which of a matrix's axes has stride 1, if either has.
Adjacent = Literal["columns", "depth", "neither"]


class Matrix(NamedTuple):
    start: Expr
    depth: Expr
    columns: Expr
    depth_stride: Expr
    column_stride: Expr


class Pack(NamedTuple):
    tile: Tile
    adjacent: Adjacent

    def generate(self, _: Target) -> Function:
        k, width = Kernel(), self.tile.width
        element = in_memory(self.tile.dtype)
        source, packed = k.pointer(element), k.pointer(element)
        sizes, blocks, batch_strides, strides = k.words(4), k.words(4), k.words(2), k.words(2)
        columns = k.word()
        outer, inner, (first, last), (shallow, deep) = k.box(sizes, blocks)
        count = (last * width).at_most(columns) - first * width
        with k.loop(outer[1], start=outer[0]) as g, k.loop(inner[1], start=inner[0]) as h:
            corner = source + dot([g, h, shallow, first * width], batch_strides + strides)
            panels = packed + (((g * sizes[1] + h) * sizes[2] + first) * sizes[3] + shallow) * width
            self.copy(k, Matrix(corner, deep - shallow, count, *strides), panels, sizes[3] * width)
        return k.function

    def copy(self, k: Kernel, source: Matrix, panels: Expr, panel_stride: Operand) -> None:
        """Whole vectors follow the source's memory. What is left goes under a mask."""
        width = self.tile.width
        whole = divide(source.columns, width) if self.adjacent == "columns" else k.index(0)
        if self.adjacent == "columns":
            self._whole_lines(k, source, whole, panels, panel_stride)
        with k.loop(divide(source.columns + (width - 1), width), start=whole) as p:
            start = source.start + p * width * source.column_stride
            own = source._replace(start=start, columns=source.columns - p * width)
            panel, done = panels + p * panel_stride, k.index(0)
            if self.adjacent == "depth":
                done = source.depth & -self.tile.lanes
                self._squares(k, own._replace(depth=done), panel)
            self._masked_lines(k, own, done, panel)

    def _whole_lines(
        self, k: Kernel, source: Matrix, count: Expr, panels: Expr, panel_stride: Operand
    ) -> None:
        width, lanes = self.tile.width, self.tile.lanes
        with k.loop(source.depth) as i:
            line = Variable(source.start + i * source.depth_stride)
            place = Variable(panels + i * width)
            with k.loop(count):
                for at in range(0, width, lanes):
                    (place.value + at).store((line.value + at).load(lanes))
                line.value, place.value = line.value + width, place.value + panel_stride

    def _masked_lines(self, k: Kernel, source: Matrix, start: Expr, panel: Expr) -> None:
        width, lanes = self.tile.width, self.tile.lanes
        masks = {at: k.first_lanes(source.columns - at, lanes) for at in range(0, width, lanes)}
        with k.loop(source.depth, start=start) as i:
            for at, mask in masks.items():
                line = source.start + (i * source.depth_stride + source.column_stride * at)
                if self.adjacent == "columns":
                    vector = line.load(lanes, mask)
                else:
                    vector = line.gather(k.lane_numbers(lanes) * source.column_stride, mask)
                (panel + (i * width + at)).store(vector)

    def _squares(self, k: Kernel, source: Matrix, panel: Expr) -> None:
        # Columns past the edge repeat the last one. Nothing reads their products.
        width, lanes = self.tile.width, self.tile.lanes
        with k.loop(width, step=lanes) as c:
            lines = [
                source.start + (c + j).at_most(source.columns - 1) * source.column_stride
                for j in range(lanes)
            ]
            with k.loop(source.depth, step=lanes) as i:
                square = transposed([(line + i).load(lanes) for line in lines])
                for j, vector in enumerate(square):
                    (panel + ((i + j) * width + c)).store(vector)


def transposed(vectors: list[Expr]) -> list[Expr]:
    """Transpose a square by swapping ever smaller off-diagonal blocks."""
    lanes, vectors = len(vectors), list(vectors)
    distance = lanes // 2
    while distance:
        low = [i + (lanes - distance if i & distance else 0) for i in range(lanes)]
        high = [i + (lanes if i & distance else distance) for i in range(lanes)]
        for i in (i for i in range(lanes) if not i & distance):
            a, b = vectors[i], vectors[i + distance]
            vectors[i], vectors[i + distance] = a.shuffle(b, low), a.shuffle(b, high)
        distance //= 2
    return vectors
