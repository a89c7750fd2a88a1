"""Lower a dense 3×3 convolution, and its filters' gradient, to Winograd's kernels where they pay.

The two algorithms round differently, so the choice rests on shapes and dtype alone.
"""

from rushlight import dtypes
from rushlight.backends.cpu import products, tiles, winograd_kernels as kernels
from rushlight.backends.cpu.chunks import along
from rushlight.backends.cpu.target import Target
from rushlight.backends.cpu.winograd_kernels import FORWARD_BATCH, GRADIENT_BATCH, PLANES, SKEW
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.reduce import reduce
from rushlight.compiler.refs import Ref
from rushlight.compiler.symbols import greatest, least, round_up
from rushlight.compiler.tasks import Launch
from rushlight.graph.reductions import SUM
from rushlight.graph.shapes import ceil_div

#: With fewer, the transforms outweigh the products.
_LEAST_CHANNELS = 16
#: With fewer patches, transforming the filters costs more than it saves.
_LEAST_PATCHES = 64
_CHUNK_PATCHES = 96
_MOST_PARTS, _LEAST_PART_PATCHES = 16, 96


def _patches(x: Ref) -> int:
    return x.shape[0] * ceil_div(x.shape[1] - 2, 2) * ceil_div(x.shape[2] - 2, 2)


def _fits(per_plane: int, nbytes: int) -> bool:
    return PLANES * (per_plane + SKEW) * 4 <= nbytes


def _suits(x: Ref, tile: tiles.Tile, batch: int) -> bool:
    return (
        x.dtype is dtypes.float32
        and x.shape[3] % tile.lanes == 0
        and x.shape[3] >= _LEAST_CHANNELS
        and _fits(batch * x.shape[3], kernels.INPUT_BYTES)
        and _patches(x) >= _LEAST_PATCHES
    )


def _windows(x: Ref) -> Ref:
    (images, height, width, channels), (image, row, column, channel) = x.shape, x.strides
    shape = images, height - 2, width - 2, 3, 3, channels
    return x.restride(shape, (image, row, column, row, column, channel))


def correlate(target: Target, out: Emitter, _: None, x: Ref, filters: Ref) -> Ref:
    images, height, width = x.shape[0], x.shape[1] - 2, x.shape[2] - 2
    channels, outputs = filters.shape[2:]
    shape, tile = (images, height, width, outputs), tiles.choose(target, x.dtype, outputs)
    pitch = round_up(outputs, tile.width)
    fitting_pairs = kernels.BLOCK_BYTES // (2 * width * pitch * 4)
    if not (_suits(x, tile, FORWARD_BATCH) and outputs >= _LEAST_CHANNELS and fitting_pairs > 0):
        matrix = out.reshape(filters, (9 * channels, outputs))
        return out.reshape(products.contract(target, out, 3, _windows(x), matrix), shape)

    x, filters = out.with_adjacent_last(x), out.in_memory(filters)
    transformed = out.derive(filters, (tile, PLANES), lambda: _transformed(out, tile, filters))
    pairs = ceil_div(height, 2)
    share = least(greatest(_patches(x) // (2 * target.cores), FORWARD_BATCH), _CHUNK_PATCHES)
    wanted = least(ceil_div(share, ceil_div(width, 2)), fitting_pairs)
    rows = 2 * ceil_div(pairs, ceil_div(pairs, wanted))
    domain, blocks = (images, height * width, outputs), (greatest(wanted // pairs, 1), rows * width)
    extents = *domain[:2], *blocks, height, width, pitch, *x.strides[:3]
    producer = Launch(kernels.Forward(tile, int(channels)), (x, transformed), extents, chunks=0)
    result = out.produce(
        producer, x.dtype, domain, (*blocks, outputs), (blocks[1] * pitch, pitch, 1)
    )
    return out.reshape(result, shape)


def _transformed(out: Emitter, tile: tiles.Tile, filters: Ref) -> Ref:
    channels, outputs = filters.shape[2:]
    panels = ceil_div(outputs, tile.width)
    result = out.allocate(filters.dtype, (panels, PLANES, channels, tile.width))
    kernel = kernels.Filters(tile, adjacent=filters.strides[3] == 1)
    extents = channels, outputs, *filters.strides
    out.emit(Launch(kernel, (filters, result), extents, panels, (result,), is_cacheable=True))
    return result


def weight_gradient(target: Target, out: Emitter, _: None, x: Ref, g: Ref) -> Ref:
    (_images, height, width, outputs), channels = g.shape, x.shape[3]
    shape, tile = (3, 3, channels, outputs), tiles.choose(target, x.dtype, outputs)
    if not (
        _suits(x, tile, GRADIENT_BATCH)
        and outputs % tile.lanes == 0
        and outputs >= _LEAST_CHANNELS
        and _fits(GRADIENT_BATCH * outputs, kernels.PRODUCT_BYTES)
        and _fits(channels * outputs, kernels.BLOCK_BYTES)
    ):
        by_tap, rows = _windows(x).permute((3, 4, 5, 0, 1, 2)), g.numel // outputs
        return out.reshape(
            products.contract(target, out, 3, by_tap, out.reshape(g, (rows, outputs))), shape
        )

    x, g, patches = out.with_adjacent_last(x), out.with_adjacent_last(g), _patches(x)
    span = greatest(ceil_div(patches, _MOST_PARTS), _LEAST_PART_PATCHES)
    parts = out.allocate(x.dtype, (ceil_div(patches, span), 9 * channels * outputs))
    extents = patches, span, height, width
    strides = *x.strides[:3], *g.strides[:3]
    kernel = kernels.WeightGradient(tile, int(channels), int(outputs))
    out.emit(Launch(kernel, (x, g, parts), (*extents, *strides), parts.shape[0], (parts,)))
    return out.reshape(reduce(along, SUM, out, (0,), parts), shape)
