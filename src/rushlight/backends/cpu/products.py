"""Lower a matrix product, or a convolution's product over windows, to launches."""

import math
from collections.abc import Sequence

from rushlight import dtypes
from rushlight.backends.cpu import tiles, vector_products
from rushlight.backends.cpu.chunks import along
from rushlight.backends.cpu.pack_kernel import Pack
from rushlight.backends.cpu.product_kernel import (
    IN_PLACE,
    MOST_STAGED_ROWS,
    STAGED_ACROSS,
    STAGED_BY_LINES,
    Product,
)
from rushlight.backends.cpu.target import Target
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.factors import AXES, factors, product_shape
from rushlight.compiler.refs import Ref
from rushlight.compiler.symbols import greatest, least, round_up
from rushlight.compiler.tasks import Launch
from rushlight.graph.primitive import Shape
from rushlight.graph.reductions import SUM
from rushlight.graph.shapes import ceil_div, dense_strides

#: A chunk should hold at least so many multiply-adds, and a product aims for so many chunks.
_CHUNK_WORK = 1 << 17
_CHUNKS_A_CORE = 4
#: A product with few results and this many terms is shared out along K.
_FEW_RESULTS, _MANY_TERMS = 1 << 17, 2048
_MOST_PARTS, _LEAST_PART = 16, 512
#: The right operand is read in place if its rows lie at most so many bytes apart.
_NEAR_ROWS = 256
#: The left operand is staged if its columns lie at least so many bytes apart.
_FAR_COLUMNS = 512
#: So it is if its rows lie a multiple of this apart.
_CROWDING_STRIDE = 4096
#: The right operand is packed beforehand if more chunks than this would each stage the same part.
_MOST_STAGINGS = 2
#: Each block of columns stages the left operand again.
_LEAST_STAGED_COLUMNS = 64
#: The block of the left operand and the one that is being fetched should both fit in the L2 cache.
_RESIDENT_ELEMENTS = 144 * tiles.DEPTH_BLOCK
_PACK_CHUNK_ELEMENTS = 1 << 14


def matmul(target: Target, out: Emitter, _: None, a: Ref, b: Ref) -> Ref:
    shape, last = product_shape(1, a, b), len(a.shape) - 1
    if not a.dtype.is_floating_point or 0 in (a.numel, b.numel) or 1 not in shape[-2:]:
        return contract(target, out, 1, a, b)
    if shape[-1] == 1:
        matrix, vector = a, b.drop(last)
    else:
        matrix, vector = b.permute((*range(last - 1), last, last - 1)), a.drop(last - 1)
    return out.reshape(vector_products.product(target, out, matrix, vector), shape)


def contract(
    target: Target, out: Emitter, row_rank: int, a: Ref, b: Ref, *, paired: bool = False
) -> Ref:
    shape = product_shape(row_rank, a, b)
    if a.numel == 0 or b.numel == 0:
        return out.fill(out.allocate(a.dtype, shape), 0)

    a, b, row_axes, depth_axes = factors(out, row_rank, a, b)
    (*pair, depth, columns), rows = b.shape, shape[-2]
    dtype = dtypes.float32 if paired else a.dtype
    tile = tiles.choose(target, dtype, columns)._replace(paired=paired)

    span, parts = depth, 1
    if depth >= _MANY_TERMS and math.prod(shape) <= _FEW_RESULTS:
        share = greatest(ceil_div(depth, _MOST_PARTS), _LEAST_PART)
        span = round_up(share, tiles.DEPTH_BLOCK)
        parts = ceil_div(depth, span)
    domain, a_route = (parts, *pair, rows, columns), IN_PLACE
    if columns > tile.width:
        a_route = _left_route(row_axes, depth_axes, dtype.itemsize)
    work = math.prod(domain[:3]), rows, columns, span
    height, width = _block(target, tile, work, staged=a_route != IN_PLACE)
    if a_route == STAGED_BY_LINES and (width <= _LEAST_STAGED_COLUMNS or height <= 8 * tile.rows):
        a_route = IN_PLACE
    b_route, b, b_strides = _right_route(out, tile, b, rows, height)
    blocks = (1, 1, 1, height, width)
    extents = (
        *(depth, *domain[1:]),
        *(span, *blocks[1:]),
        *a.strides[:2],
        *b.strides[:2],
        *row_axes,
        *depth_axes,
        *b_strides,
        *(a_route, b_route, tiles.depth_block(depth, columns)),
    )
    product = Launch(Product(tile), (a, b), extents, chunks=0)
    result = out.produce(product, dtype, domain, blocks, (0, 0, 0, width, 1))
    if span is not depth:
        result = along(out, SUM, 0, out.reshape(result, (parts, math.prod(shape))), dtype)
    return result.restride(shape, dense_strides(shape))


def _left_route(row_axes: Sequence[int], depth_axes: Sequence[int], itemsize: int) -> int:
    """A is staged if its elements would crowd into a few cache sets, as in a weight's gradient."""
    if row_axes[AXES - 2] != 1:
        return IN_PLACE
    if row_axes[-1] == 1:
        return STAGED_ACROSS if depth_axes[-1] * itemsize >= _FAR_COLUMNS else IN_PLACE
    is_matrix = depth_axes[AXES - 2] == 1 and depth_axes[-1] == 1
    crowded = is_matrix and row_axes[-1] * itemsize % _CROWDING_STRIDE == 0
    return STAGED_BY_LINES if crowded else IN_PLACE


def _right_route(
    out: Emitter, tile: tiles.Tile, b: Ref, rows: int, height: int
) -> tuple[int, Ref, Shape]:
    """How B is read, from where, and the strides between its panels, rows and columns."""
    depth, columns = b.shape[2:]
    down, across = b.strides[2:]
    own = tile.width * across, down, across
    if out.depth_of(b) == out.depth:  # or else one packing serves every turn of a loop
        if (
            across == 1
            and columns % tile.lanes == 0
            and 0 <= down * tile.dtype.itemsize <= _NEAR_ROWS
        ):
            return IN_PLACE, b, own
        if rows <= _MOST_STAGINGS * height and across == 1:
            return STAGED_BY_LINES, b, own
        # Transposing is the dearer copy, and the constant cache may keep an input packed.
        may_stay_packed = b.buffer.input is not None and not b.buffer.donated
        if rows <= _MOST_STAGINGS * height and down == 1 and not may_stay_packed:
            return STAGED_ACROSS, b, own
    packed = out.derive(b, tile, lambda: _pack(out, tile, b))
    return IN_PLACE, packed, (depth * tile.width, tile.width, 1)


def _block(target: Target, tile: tiles.Tile, shape: Shape, *, staged: bool) -> tuple[int, int]:
    """The results that one chunk computes: as many as fit, while leaving enough chunks."""
    copies, rows, columns, depth = shape
    wanted = least(greatest(math.prod(shape) // _CHUNK_WORK, 1), _CHUNKS_A_CORE * target.cores)
    wanted = ceil_div(wanted, copies)
    resident = _RESIDENT_ELEMENTS // least(depth, tiles.DEPTH_BLOCK)
    tallest = least(resident, MOST_STAGED_ROWS if staged else tiles.MOST_ROWS)
    panels, strips = ceil_div(columns, tile.width), ceil_div(rows, tile.rows)
    # With few terms, what matters is that the block and its epilogue's operands stay in cache.
    shrunk = 1 if depth > tiles.DEPTH_BLOCK else 2
    across = ceil_div(panels, max(tiles.MOST_COLUMNS // shrunk // tile.width, 1))
    room = tiles.MOST_BLOCK_ELEMENTS // shrunk**2
    fitting = room // (ceil_div(panels, across) * tile.width)
    down = ceil_div(strips, least(fitting, tallest) // tile.rows)
    # Further cuts go across the longer side, so that each thread reads its own part of the
    # larger operand.
    if rows > columns:
        down = least(greatest(down, ceil_div(wanted, across)), strips)
    most = ceil_div(columns, greatest(_LEAST_STAGED_COLUMNS, tile.width)) if staged else panels
    across = greatest(across, least(ceil_div(wanted, down), most))
    down = least(greatest(down, wanted // across), strips)
    return ceil_div(strips, down) * tile.rows, ceil_div(panels, across) * tile.width


def _pack(out: Emitter, tile: tiles.Tile, b: Ref) -> Ref:
    depth, columns = b.shape[2:]
    sizes = (*b.shape[:2], ceil_div(columns, tile.width), depth)
    packed = out.allocate(tile.dtype, (*sizes, tile.width))
    kernel = Pack(
        tile, "columns" if b.strides[3] == 1 else "depth" if b.strides[2] == 1 else "neither"
    )
    # A chunk follows the source's memory: whole rows if they are adjacent, else whole columns.
    blocks, room = list(sizes), _PACK_CHUNK_ELEMENTS // tile.width
    for axis in (2, 3, 1, 0) if kernel.adjacent == "columns" else (3, 2, 1, 0):
        limit = least(room, 32) if axis == 2 and kernel.adjacent == "columns" else room
        blocks[axis] = least(sizes[axis], greatest(limit, 1))
        room = room // blocks[axis]
    chunks = math.prod(map(ceil_div, sizes, blocks))
    extents = (*sizes, *blocks, *b.strides, columns)
    out.emit(Launch(kernel, (b, packed), extents, chunks, results=(packed,), is_cacheable=True))
    return packed
