"""Two-dimensional max pooling. Its attributes are a `Geometry`."""

import math

from rushlight import dtypes
from rushlight.graph import views
from rushlight.graph.convolution import UNROLLED_TAPS, Geometry, taps
from rushlight.graph.elementwise import floor_divide, maximum, remainder, where
from rushlight.graph.indexing import scatter_add
from rushlight.graph.joining import pad
from rushlight.graph.primitive import Call, Gradients, Primitive, Sizes, TensorType
from rushlight.graph.reductions import ARG_EXTREMUM, MAX
from rushlight.graph.value import Value


def _max_pool_type(geometry: Geometry, x: TensorType) -> list[TensorType]:
    size = geometry.output("max_pool2d", x.shape[2:])
    return [
        TensorType((*x.shape[:2], *size), x.dtype),
        TensorType((x.shape[0], *size, x.shape[1]), dtypes.int32),
    ]


def _max_pool(geometry: Geometry, x: Value) -> tuple[Value, Value]:
    windows = geometry.windows(x.move(1, -1), dtypes.bounds(x.dtype)[0])
    shape, count = (*windows.shape[:3], x.shape[1]), math.prod(geometry.kernel)
    if count <= UNROLLED_TAPS:
        best, *others = taps(windows)
        winner = x.literal(0, dtypes.int32).expand(shape)
        for number, tap in enumerate(others, 1):
            better = (tap > best) | tap.differs(tap)
            best, winner = where(better, tap, best), where(better, number, winner)
    else:
        flat = windows.reshape((*shape[:3], count, shape[3]))
        best = flat.max(3).reshape(shape)
        winner = ARG_EXTREMUM(flat, attrs=(MAX, 3)).reshape(shape).cast(dtypes.int32)
    if any(geometry.before):
        # Padding must not win a tie with an input that is as low as it is.
        down, across = (_first_inside(geometry, axis, winner) for axis in (0, 1))
        winner = maximum(winner, down * geometry.kernel[1] + across)
    return best.move(-1, 1), winner


def _corners(geometry: Geometry, axis: int, winner: Value) -> Value:
    """Where each window starts along one axis of the input."""
    counted = winner.iota(winner.shape[axis + 1], 2 - axis, winner.dtype)
    return counted * geometry.stride[axis] - geometry.before[axis]


def _first_inside(geometry: Geometry, axis: int, winner: Value) -> Value:
    return maximum(-floor_divide(_corners(geometry, axis, winner), geometry.dilation[axis]), 0)


def positions(geometry: Geometry, winner: Value, width: int) -> Value:
    """The winners as positions within their flattened images, with channels last."""
    winner, columns = winner.cast(dtypes.int64), geometry.kernel[1]
    row = _corners(geometry, 0, winner) + floor_divide(winner, columns) * geometry.dilation[0]
    column = _corners(geometry, 1, winner) + remainder(winner, columns) * geometry.dilation[1]
    return row * row.extent(width) + column


def _max_pool_backward(attrs: tuple[Geometry, Sizes], g: Value, winner: Value) -> Value:
    geometry, (batch, channels, height, width) = attrs
    g = views.ROW_MAJOR(g.move(1, -1))
    down, across = g.shape[1:3]
    if geometry == Geometry(geometry.kernel, geometry.kernel, (1, 1)):
        # The windows tile the image, so each input is one comparison away from its gradient.
        rows, columns = geometry.kernel
        spread = (batch, down, 1, across, 1, channels)
        numbers = g.iota(rows * columns, dtype=dtypes.int32).reshape((rows, 1, columns, 1))
        tiled = where(winner.reshape(spread).equals(numbers), g.reshape(spread), 0)
        covered = tiled.reshape((batch, down * rows, across * columns, channels))
        rest = (0, height - down * rows, width - across * columns, 0)
        return pad(covered, (0, 0, 0, 0), rest).move(-1, 1)
    flat = (batch, down * across, channels)
    index = positions(geometry, winner, width).reshape(flat)
    total = scatter_add(g.zeros((batch, height * width, channels)), 1, index, g.reshape(flat))
    return total.reshape((batch, height, width, channels)).move(-1, 1)


def _max_pool_gradient(call: Call, g: Value, _: None) -> Gradients:
    return [MAX_POOL2D_BACKWARD(g, *call.saved, attrs=(call.attrs, Sizes(call.types[0].shape)))]


#: The results are the maxima, and with channels last the number of the tap that held each.
MAX_POOL2D = Primitive(
    "max_pool2d",
    _max_pool_type,
    decomposition=_max_pool,
    gradient=_max_pool_gradient,
    saves_results=(1,),
)
MAX_POOL2D_BACKWARD = Primitive(
    "max_pool2d_backward",
    lambda attrs, g, _: TensorType(tuple(attrs[1]), g.dtype),
    decomposition=_max_pool_backward,
)
