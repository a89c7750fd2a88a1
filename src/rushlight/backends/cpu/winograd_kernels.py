"""Generate the kernels for 3×3 convolution by Winograd's F(2×2, 3×3), after Lavin and Gray.

A *patch* is 2×2 outputs and the 4×4 inputs under them. With inputs and filters transformed, a patch
takes 16 products of channels instead of 36. Each transform is one rule applied along both axes.
Patches are transformed a batch at a time in scratch memory, so the larger forms stay in cache.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rushlight.backends.cpu import tiles
from rushlight.backends.cpu.abi import Kernel
from rushlight.backends.cpu.target import Target
from rushlight.ir.builder import Expr
from rushlight.ir.function import Function
from rushlight.ir.positions import digits, divide
from rushlight.ir.types import F32, I64

PLANES = 16
#: How many patches are transformed at a time. The first is a multiple of every tile's height.
FORWARD_BATCH, GRADIENT_BATCH = 24, 48
#: Scratch memory holds a block of results, a batch's inputs, its products, and a table.
BLOCK_BYTES, INPUT_BYTES, PRODUCT_BYTES = 528 << 10, 416 << 10, 288 << 10
_INPUTS, _PRODUCTS = BLOCK_BYTES, BLOCK_BYTES + INPUT_BYTES
_TABLE = _PRODUCTS + PRODUCT_BYTES
#: Added to the size of a plane, so that the planes fall in different cache sets.
SKEW = _LINE_FLOATS = 16
_ROWS_AHEAD = 4


def _data(a: Expr, b: Expr, c: Expr, d: Expr) -> list[Expr]:
    return [a - c, b + c, c - b, b - d]


def _filter(a: Expr, b: Expr, c: Expr) -> list[Expr]:
    return [a, (a + c + b) * 0.5, (a + c - b) * 0.5, c]


def _result(a: Expr, b: Expr, c: Expr, d: Expr) -> list[Expr]:
    return [a + b + c, b - c - d]


def _result_transposed(a: Expr, b: Expr) -> list[Expr]:
    return [a, a + b, a - b, -b]


def _filter_transposed(a: Expr, b: Expr, c: Expr, d: Expr) -> list[Expr]:
    return [a + (b + c) * 0.5, (b - c) * 0.5, (b + c) * 0.5 + d]


def _both_ways(rule: Callable[..., list[Expr]], square: Sequence[Expr], side: int) -> list[Expr]:
    """Apply a rule to each row of a square in reading order, and then to each column."""
    rows = [rule(*square[start : start + side]) for start in range(0, side * side, side)]
    columns = [rule(*column) for column in zip(*rows, strict=True)]
    return [value for row in zip(*columns, strict=True) for value in row]


def _spread(values: Sequence[Expr], first: Expr, plane: Expr) -> None:
    for n, value in enumerate(values):
        (first + plane * n).store(value)


def _collect(first: Expr, plane: Expr, lanes: int) -> list[Expr]:
    return [(first + plane * n).load(lanes) for n in range(PLANES)]


class _Images(NamedTuple):
    """Images with channels last and adjacent."""

    start: Expr
    height: Expr
    width: Expr
    channels: Expr
    strides: list[Expr]

    def square(self, image: Expr, top: Expr, left: Expr, side: int) -> list[Expr]:
        """The pixels from a corner. Past the edge, the last row or column repeats.

        Also starts fetching the four pixels that the patch some rows further down will add.
        """
        rows = [(top + i).at_most(self.height - 1) * self.strides[1] for i in range(side)]
        columns = [(left + j).at_most(self.width - 1) * self.strides[2] for j in range(side)]
        origin = self.start + image * self.strides[0]
        later = origin + (self.strides[1] * _ROWS_AHEAD + columns[-2])
        with origin.k.loop(self.channels * 2, step=_LINE_FLOATS) as at:
            for row in rows[-2:]:
                (later + (row + at)).prefetch()
        return [origin + row + column for row in rows for column in columns]


def _transform_input(
    k: Kernel, pixels: list[Expr], channels: Expr, lanes: int, first: Expr, plane: Expr
) -> None:
    with k.loop(channels, step=lanes) as c:
        _spread(_both_ways(_data, [(each + c).load(lanes) for each in pixels], 4), first + c, plane)


class Filters(NamedTuple):
    """From (3, 3, C, O) to (panel, plane, C, width). A chunk is one panel."""

    tile: tiles.Tile
    adjacent: bool

    def generate(self, _: Target) -> Function:
        k, width, lanes = Kernel(), self.tile.width, self.tile.lanes
        source, target = k.pointer(F32), k.pointer(F32)
        channels, outputs, down, across, channel, output = k.words(6)
        plane = channels * width
        with k.loop(channels) as c, k.loop(width, step=lanes) as lane:
            first = k.chunk * width + lane
            mask = k.first_lanes(outputs - first, lanes)
            at = source + (c * channel + first * output)
            taps = [at + (down * i + across * j) for i in range(3) for j in range(3)]
            steps = k.lane_numbers(lanes) * output
            square = [x.load(lanes, mask) if self.adjacent else x.gather(steps, mask) for x in taps]
            place = target + (k.chunk * PLANES * plane + c * width + lane)
            _spread(_both_ways(_filter, square, 3), place, plane)
        return k.function


class Forward(NamedTuple):
    """Leaves a block of outputs in scratch memory, for an epilogue to store.

    chunk: some images, an even number of their rows, all channels
      for each batch of patches:
        transform the inputs
        for each panel:  for each plane:  products = inputs @ filters
                         transform the products into the block
    """

    tile: tiles.Tile
    #: Compiled in, which makes the transforms' many offsets constants.
    channels: int

    def generate(self, _: Target) -> Function:
        k, tile = Kernel(), self.tile
        start, filters = k.pointer(F32), k.pointer(F32)
        sizes, blocks, (height, width, pitch) = k.words(2), k.words(2), k.words(3)
        channels, batch = k.index(self.channels), k.index(FORWARD_BATCH)
        x = _Images(start, height + 2, width + 2, channels, k.words(3))
        (first_image, last_image), pixels = k.box(sizes, blocks)
        top, bottom = (divide(each, width) for each in pixels)
        grid = [last_image - first_image, (bottom - top + 1) >> 1, (width + 1) >> 1]
        patches = grid[0] * grid[1] * grid[2]
        inputs, products = k.scratch(F32, _INPUTS), k.scratch(F32, _PRODUCTS)
        table, input_plane = k.scratch(I64, _TABLE), batch * channels + SKEW
        product_plane = batch * tile.width + SKEW

        with k.loop(patches, step=batch) as first:
            count = (patches - first).at_most(batch)
            with k.loop(count) as p:
                image, i, j = digits(first + p, grid)
                square = x.square(first_image + image, top + i * 2, j * 2, 4)
                _transform_input(
                    k, square, channels, tile.lanes, inputs + p * channels, input_plane
                )
                # Where the patch goes, and its steps right and down: 0 if it hangs over that edge.
                table[p * 3] = (image * blocks[1] + (i * width + j) * 2) * pitch
                table[p * 3 + 1] = (j * 2 + 1 < width).select(pitch, 0)
                table[p * 3 + 2] = (top + i * 2 + 1 < bottom).select(width * pitch, 0)
            with k.loop(pitch, step=tile.width) as column:
                with k.loop(PLANES) as n, k.loop(count, step=tile.rows) as p:
                    # Rows past `count` hold stale numbers, and nothing reads their products.
                    left = inputs + (n * input_plane + p * channels)
                    rows = [left + r * self.channels for r in range(tile.rows)]
                    panel = filters + (column * PLANES + n * tile.width) * channels
                    sums = tiles.multiply(k, tile, rows, lambda c: c, channels, panel, tile.width)
                    corner = products + (n * product_plane + p * tile.width)
                    tiles.deposit(k, sums, corner, tile.width)
                with k.loop(count) as p, k.loop(tile.width, step=tile.lanes) as lane:
                    planes = _collect(products + (p * tile.width + lane), product_plane, tile.lanes)
                    offset, right, down = (table[p * 3 + i] for i in range(3))
                    corner = k.scratch(F32) + (offset + column + lane)
                    places = corner, corner + right, corner + down, corner + (right + down)
                    # In reverse, so that an output inside the image replaces one past its edge.
                    for place, value in reversed(
                        [*zip(places, _both_ways(_result, planes, 4), strict=True)]
                    ):
                        place.store(value)
        return k.function


class WeightGradient(NamedTuple):
    """Gives one part's share of the filters' gradient, as (3, 3, C, O).

    chunk: a run of patches
      for each batch of patches:
        transform the inputs, and the outputs' gradients
        for each plane:  sums[plane] += inputs[plane]ᵀ @ gradients[plane]
      transform the sums
    """

    tile: tiles.Tile
    channels: int
    outputs: int

    def generate(self, _: Target) -> Function:
        k, lanes = Kernel(), self.tile.lanes
        x_start, g_start, result = (k.pointer(F32) for _ in range(3))
        patches, span, height, width = k.words(4)
        channels, outputs, batch = map(k.index, (self.channels, self.outputs, GRADIENT_BATCH))
        x = _Images(x_start, height + 2, width + 2, channels, k.words(3))
        g = _Images(g_start, height, width, outputs, k.words(3))
        ((start, stop),) = k.box([patches], [span])
        grid = [patches, (height + 1) >> 1, (width + 1) >> 1]
        sums, inputs, gradients = (k.scratch(F32, at) for at in (0, _INPUTS, _PRODUCTS))
        input_plane, gradient_plane = batch * channels + SKEW, batch * outputs + SKEW
        sum_plane = channels * outputs + SKEW

        with k.loop(stop, start=start, step=batch) as first:
            count = (stop - first).at_most(batch)
            with k.loop(count) as p:
                image, i, j = digits(first + p, grid)
                square = x.square(image, i * 2, j * 2, 4)
                _transform_input(k, square, channels, lanes, inputs + p * channels, input_plane)
                right, down = j * 2 + 1 < width, i * 2 + 1 < height
                square = g.square(image, i * 2, j * 2, 2)
                with k.loop(outputs, step=lanes) as o:
                    a, b, c, d = ((each + o).load(lanes) for each in square)
                    inside = a, right.select(b, 0), down.select(c, 0), (right & down).select(d, 0)
                    planes = _both_ways(_result_transposed, inside, 2)
                    _spread(planes, gradients + (p * outputs + o), gradient_plane)
            with k.loop(PLANES) as n:
                operands = inputs + n * input_plane, gradients + n * gradient_plane
                self._add_products(k, *operands, count, sums + n * sum_plane, first.differs(start))
        size = channels * outputs
        with k.loop(size, step=lanes) as at:
            taps = _both_ways(_filter_transposed, _collect(sums + at, sum_plane, lanes), 4)
            _spread(taps, result + (k.chunk * 9 * size + at), size)
        return k.function

    def _add_products(
        self, k: Kernel, inputs: Expr, gradients: Expr, count: Expr, sums: Expr, adds: Expr
    ) -> None:
        def multiply_tile(row: Expr, tall: int, column: Expr, vectors: int) -> None:
            tile = self.tile._replace(vectors=vectors)
            rows = [inputs + row + r for r in range(tall)]
            part = tiles.multiply(
                k, tile, rows, lambda p: p * self.channels, count, gradients + column, self.outputs
            )
            tiles.deposit(k, part, sums + (row * self.outputs + column), self.outputs, adds)

        tiles.cover_exactly(k, self.tile, self.channels, self.outputs, multiply_tile)
