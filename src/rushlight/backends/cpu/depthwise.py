"""Lower a depthwise convolution, and its filters' gradient, to their kernels."""

from rushlight.backends.cpu.chunks import along
from rushlight.backends.cpu.depthwise_kernels import PIXELS, Depthwise, DepthwiseGradient
from rushlight.backends.cpu.target import Target
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.reduce import reduce
from rushlight.compiler.refs import Ref
from rushlight.compiler.symbols import greatest, least, round_up
from rushlight.compiler.tasks import Launch
from rushlight.graph.convolution import Geometry
from rushlight.graph.primitive import Shape
from rushlight.graph.reductions import SUM
from rushlight.graph.shapes import ceil_div

_BLOCK_ELEMENTS, _MOST_CHANNELS, _MOST_COLUMNS = 1 << 13, 256, 8 * PIXELS
_MOST_PARTS, _LEAST_PART_ELEMENTS = 32, 1 << 13


def _walk(geometry: Geometry, x: Ref) -> Shape:
    """The strides from one output to the next, a window's size, and the strides within it."""
    (image, *plane, _), (kernel, stride, dilation, *_) = x.strides, geometry
    between = [a * b for a, b in zip(plane, stride, strict=True)]
    return image, *between, *kernel, *(a * b for a, b in zip(plane, dilation, strict=True))


def correlate(target: Target, out: Emitter, geometry: Geometry, x: Ref, filters: Ref) -> Ref:
    domain = (x.shape[0], *geometry.output("conv2d", x.shape[1:3]), x.shape[3])
    if x.numel == 0:
        return out.allocate(x.dtype, domain)
    x, filters = out.with_adjacent_last(x), out.row_major(filters)
    pitch = least(round_up(domain[3], target.lanes(x.dtype.itemsize)), _MOST_CHANNELS)
    width = least(round_up(domain[2], PIXELS), _MOST_COLUMNS)
    blocks = (1, greatest(_BLOCK_ELEMENTS // (width * pitch), 1), width, pitch)
    extents = (*domain, *blocks, *_walk(geometry, x), width * pitch, pitch)
    producer = Launch(Depthwise(x.dtype), (x, filters), extents, chunks=0)
    return out.produce(producer, x.dtype, domain, blocks, (0, width * pitch, pitch, 1))


def filter_gradient(target: Target, out: Emitter, geometry: Geometry, x: Ref, g: Ref) -> Ref:
    (images, height, width, channels), lines = g.shape, g.shape[0] * g.shape[1]
    if g.numel == 0:
        return out.fill(out.allocate(x.dtype, (*geometry.kernel, channels)), 0)
    x, g = out.with_adjacent_last(x), out.with_adjacent_last(g)
    pitch = round_up(channels, target.lanes(x.dtype.itemsize))
    span = greatest(ceil_div(lines, _MOST_PARTS), ceil_div(_LEAST_PART_ELEMENTS, width * channels))
    parts = out.allocate(x.dtype, (ceil_div(lines, span), *geometry.kernel, pitch))
    extents = (images, height, width, channels, span, pitch, *_walk(geometry, x), *g.strides[:3])
    out.emit(Launch(DepthwiseGradient(x.dtype), (x, g, parts), extents, parts.shape[0], (parts,)))
    return reduce(along, SUM, out, (0,), parts.slice(3, 0, channels)).drop(0)
