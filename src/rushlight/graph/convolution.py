"""Two-dimensional convolution and its gradients, as products over sliding windows.

Operands are in PyTorch's order, (N, C, H, W), but all the work is done with channels last, so
that is how the results come to be stored.
"""

import math
from typing import NamedTuple

from rushlight.graph import views
from rushlight.graph.joining import pad
from rushlight.graph.overlapping import overlap_add
from rushlight.graph.primitive import Call, Gradients, Primitive, Shape, Sizes, TensorType
from rushlight.graph.products import CONTRACT, PRODUCT_DISCOUNT
from rushlight.graph.shapes import ceil_div
from rushlight.graph.value import Value

#: Up to this many taps, a window is spelt out as elementwise work that fuses into one kernel.
UNROLLED_TAPS = 25
#: A product computes so many columns at once, and adding up an element of its result afterwards
#: costs about so many multiply-adds.
_LANES, _ADDING_COST = 16, 64
#: Each phase of a stride is a product of its own, to compile and to launch.
_MOST_PHASES = 16
#: The fields of a `Geometry` along an axis that it leaves alone.
_STILL = (1, 1, 1, 0, 0)


class Geometry(NamedTuple):
    """How a window moves, along each spatial axis. The primitives take those of images."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    before: Shape = (0, 0)
    after: Shape = (0, 0)

    def planar(self) -> "Geometry":
        """For the slices of a volume, or for a signal as an image of one row."""
        return Geometry(*((still, *field)[-2:] for still, field in zip(_STILL, self, strict=True)))

    def depthward(self) -> "Geometry":
        """For a volume as an image in which each slice is a row."""
        return Geometry(*((field[0], still) for still, field in zip(_STILL, self, strict=True)))

    def unpadded(self) -> "Geometry":
        return Geometry(self.kernel, self.stride, self.dilation)

    def along(self, axis: int) -> views.Windows:
        return views.Windows(axis + 1, self.kernel[axis], self.stride[axis], self.dilation[axis])

    def output(self, name: str, size: Shape) -> Shape:
        padded = [self.before[i] + n + self.after[i] for i, n in enumerate(size)]
        result = tuple(self.along(i).along(n) for i, n in enumerate(padded))
        if any(count < 1 for count in result):
            raise RuntimeError(
                f"{name}: a {self.kernel} window with dilation {self.dilation} does not fit "
                f"in an input of {tuple(size)}, which is {tuple(padded)} with its padding"
            )
        return result

    def least_input(self, output: Shape) -> Shape:
        """The smallest size that has so many windows."""
        return tuple(
            (count - 1) * stride + (kernel - 1) * dilation + 1 - before - after
            for count, kernel, stride, dilation, before, after in zip(output, *self, strict=True)
        )

    def padded(self, x: Value, fill: float = 0) -> Value:
        return pad(x, (0, *self.before, 0), (0, *self.after, 0), fill)

    def windows(self, x: Value, fill: float = 0) -> Value:
        """From (N, H, W, C) to (N, OH, OW, KH, KW, C)."""
        x = self.padded(x, fill)
        x = views.WINDOWS(views.WINDOWS(x, attrs=self.along(1)), attrs=self.along(0))
        return x.permute(0, 1, 3, 2, 4, 5)


_DENSE_3X3 = Geometry((3, 3), (1, 1), (1, 1))


class Convolution(NamedTuple):
    geometry: Geometry
    groups: int


def taps(windows: Value) -> list[Value]:
    """The (N, OH, OW, C) slice at each position within the window, in reading order."""
    rows, columns = windows.shape[3:5]
    return [windows.select(3, i).select(3, j) for i in range(rows) for j in range(columns)]


def _by_group(windows: Value, groups: int) -> Value:
    """From (..., C) to (G, ..., C / G)."""
    return windows.reshape((*windows.shape[:-1], groups, windows.shape[-1] // groups)).move(-2, 0)


def _is_dense_3x3(geometry: Geometry, groups: int) -> bool:
    return geometry[:3] == _DENSE_3X3[:3] and groups == 1


def _correlate(geometry: Geometry, x: Value, filters: Value) -> Value:
    """Apply (G, KH, KW, C / G, O / G) filters to (N, H, W, C), giving (N, OH, OW, O)."""
    if _is_dense_3x3(geometry, filters.shape[0]):
        return CORRELATE_3X3(geometry.padded(x), filters.reshape(filters.shape[1:]))
    if filters.shape[3:] == (1, 1) and x.dtype.is_floating_point:
        weights = filters.move(0, -1).reshape((*geometry.kernel, x.shape[3]))
        return DEPTHWISE(geometry.padded(x), weights, attrs=geometry.unpadded())
    return _apply_filters(geometry.windows(x), filters)


def _apply_filters(windows: Value, filters: Value) -> Value:
    groups, rows, columns, inputs, outputs = filters.shape
    if inputs == 1 and outputs == 1 and rows * columns <= UNROLLED_TAPS:
        weights = views.ROW_MAJOR(filters.move(0, -1)).reshape((1, 1, 1, rows, columns, groups))
        first, *rest = (x * w for x, w in zip(taps(windows), taps(weights), strict=True))
        return sum(rest, first)
    matrix = filters.reshape((groups, rows * columns * inputs, outputs))
    y = CONTRACT(_by_group(windows, groups), matrix, attrs=3)
    return y.move(0, 1).reshape((*windows.shape[:3], groups * outputs))


def _depthwise(geometry: Geometry, x: Value, weights: Value) -> Value:
    filters = weights.move(-1, 0).reshape((x.shape[3], *geometry.kernel, 1, 1))
    return _apply_filters(geometry.windows(x), filters)


def _depthwise_gradient(geometry: Geometry, x: Value, g: Value) -> Value:
    found = _filter_gradient(geometry.windows(x), g, x.shape[3])
    return found.reshape(found.shape[:3]).move(0, -1)


def _split_groups(weight: Value, groups: int) -> Value:
    """From (O, C / G, KH, KW) to (G, O / G, C / G, KH, KW)."""
    return weight.reshape((groups, weight.shape[0] // groups, *weight.shape[1:]))


def _conv_type(attrs: Convolution, x: TensorType, w: TensorType, *bias: TensorType) -> TensorType:
    size = attrs.geometry.output("conv2d", x.shape[2:])
    return TensorType((x.shape[0], w.shape[0], *size), x.dtype)


def _conv(attrs: Convolution, x: Value, weight: Value, *bias: Value) -> Value:
    filters = _split_groups(weight, attrs.groups).permute(0, 3, 4, 2, 1)
    y = _correlate(attrs.geometry, x.move(1, -1), filters)
    return (y + bias[0] if bias else y).move(-1, 1)


def _weight_gradient(attrs: Convolution, g: Value, x: Value) -> Value:
    (geometry, groups), g, x = attrs, g.move(1, -1), x.move(1, -1)
    if _is_dense_3x3(geometry, groups):
        return CORRELATE_3X3_GRADIENT(geometry.padded(x), g).permute(3, 2, 0, 1)
    if x.shape[3] == groups == g.shape[3]:
        found = DEPTHWISE_GRADIENT(geometry.padded(x), g, attrs=geometry.unpadded())
        return found.move(-1, 0).reshape((groups, 1, *geometry.kernel))
    result = _filter_gradient(geometry.windows(x), g, groups).permute(0, 4, 3, 1, 2)
    return result.reshape((g.shape[-1], *result.shape[2:]))


def _filter_gradient(windows: Value, g: Value, groups: int) -> Value:
    """The gradient of `_apply_filters` with respect to its filters."""
    rows, columns, channels = windows.shape[3:]
    shape = groups, rows, columns, channels // groups, g.shape[-1] // groups
    if shape[3:] == (1, 1) and rows * columns <= UNROLLED_TAPS:
        products = windows * g.reshape((*g.shape[:3], 1, 1, groups))
        return products.sum(2).sum(0, 1).move(-1, 0).reshape(shape)
    by_tap = _by_group(windows, groups).permute(0, 4, 5, 6, 1, 2, 3)
    return CONTRACT(by_tap, _by_group(g.rows(), groups), attrs=3).reshape(shape)


class _Phase(NamedTuple):
    """The input positions `first`, `first + stride`, ... along one axis, and what reaches them.

    The j-th is reached by `taps[m]` from the output at `j + origin + m * spacing`.
    """

    first: int
    length: int
    taps: range
    origin: int
    spacing: int

    @property
    def reach(self) -> int:
        return self.length + (len(self.taps) - 1) * self.spacing


def _phases(geometry: Geometry, axis: int, size: int) -> list[_Phase]:
    kernel, stride, dilation, before, _ = (field[axis] for field in geometry)
    common = math.gcd(stride, dilation)
    phases = []
    for first in range(stride):
        reaching = [t for t in range(kernel) if (first + before - t * dilation) % stride == 0]
        if reaching and first < size:
            backward = range(reaching[-1], -1, -stride // common)
            origin = (first + before - reaching[-1] * dilation) // stride
            length = ceil_div(size - first, stride)
            phases.append(_Phase(first, length, backward, origin, dilation // common))
    return phases


def _input_gradient(attrs: tuple[Convolution, Sizes], g: Value, weight: Value) -> Value:
    (geometry, groups), shape = attrs
    if groups == 1 and _patches_pay(geometry, g.shape, shape):
        return _by_patches(geometry, g, weight, shape)
    return _by_phases(attrs, g, weight)


def _patches_pay(geometry: Geometry, source: Shape, result: Shape) -> bool:
    """Whether `_by_patches` is the cheaper way.

    Phases multiply the zeros around an image, which are most of a tiny one, and they leave a
    vector's lanes idle if the result has few channels.
    """
    taps, (depth, *plane), (channels, *size) = math.prod(geometry.kernel), source[1:], result[1:]
    lanes = ceil_div(channels, _LANES) * _LANES
    by_phases = math.prod(size) * taps * depth * lanes
    patch = ceil_div(taps * channels, _LANES) * _LANES
    by_patches = math.prod(plane) * patch * (depth + _ADDING_COST)
    phases = math.prod(geometry.stride)
    return phases > _MOST_PHASES or by_patches * phases < by_phases


def _by_patches(geometry: Geometry, g: Value, weight: Value, shape: Shape) -> Value:
    """One product gives the patch that each position sends back, and then the patches add up."""
    (batch, depth, down, across), (channels, rows, columns) = g.shape, weight.shape[1:]
    matrix = weight.move(1, -1).reshape((depth, rows * columns * channels))
    patches = CONTRACT(g.move(1, -1), matrix, attrs=3)
    total = patches.reshape((batch, down, across, rows, columns, channels)).move(3, 2)
    for axis, size in enumerate(shape[2:]):
        length = geometry.before[axis] + size + geometry.after[axis]
        total = overlap_add(total, geometry.along(axis), length)
        total = total.slice(axis + 1, geometry.before[axis], size)
    return total.move(-1, 1)


def _by_phases(attrs: tuple[Convolution, Sizes], g: Value, weight: Value) -> Value:
    # Each phase of the stride is an ordinary convolution of the gradient with some of the taps,
    # mirrored. Taking them one by one multiplies no inserted zeros.
    (geometry, groups), (batch, channels, *size) = attrs
    phases = [_phases(geometry, axis, size[axis]) for axis in (0, 1)]
    before = [max([0, *(-p.origin for p in each)]) for each in phases]
    after = [max([0, *(p.origin + p.reach - g.shape[2 + i] for p in phases[i])]) for i in (0, 1)]
    g = pad(g.move(1, -1), (0, *before, 0), (0, *after, 0))
    filters = _split_groups(weight, groups).permute(0, 3, 4, 1, 2)
    total = g.zeros((batch, *size, channels))
    for pair in ((down, across) for down in phases[0] for across in phases[1]):
        source, chosen, path = g, filters, []
        for axis, phase in enumerate(pair, 1):
            source = source.slice(axis, phase.origin + before[axis - 1], phase.reach)
            chosen = chosen.slice(axis, phase.taps[0], len(phase.taps), phase.taps.step)
            place = views.Slice(axis, geometry.stride[axis - 1], Sizes((phase.first, phase.length)))
            path.append(views.Step(views.SLICE, place))
        down, across = pair
        moves = Geometry((len(down.taps), len(across.taps)), (1, 1), (down.spacing, across.spacing))
        part = _correlate(moves, source, chosen)
        total = part if geometry.stride == (1, 1) else views.write(total, tuple(path), (), part)
    return total.move(-1, 1)


def _conv_gradient(call: Call, g: Value) -> Gradients:
    (x, weight), needs, attrs = call.saved, call.needs, call.attrs
    size = Sizes(call.types[0].shape)
    return [
        CONV2D_INPUT_GRADIENT(g, weight, attrs=(attrs, size)) if needs[0] else None,
        CONV2D_WEIGHT_GRADIENT(g, x, attrs=attrs) if needs[1] else None,
        g.move(1, -1),
    ]


def _input_gradient_gradient(call: Call, h: Value) -> Gradients:
    (g, weight), needs, attrs = call.saved, call.needs, call.attrs[0]
    return [
        CONV2D(h, weight, attrs=attrs) if needs[0] else None,
        CONV2D_WEIGHT_GRADIENT(g, h, attrs=attrs) if needs[1] else None,
    ]


def _weight_gradient_gradient(call: Call, h: Value) -> Gradients:
    (g, x), needs, attrs = call.saved, call.needs, call.attrs
    size = Sizes(call.types[1].shape)
    return [
        CONV2D(x, h, attrs=attrs) if needs[0] else None,
        CONV2D_INPUT_GRADIENT(g, h, attrs=(attrs, size)) if needs[1] else None,
    ]


def _conv_work(attrs: Convolution, x: TensorType, w: TensorType, *bias: TensorType) -> int:
    outputs = _conv_type(attrs, x, w, *bias).numel
    return outputs * math.prod(w.shape[1:]) // PRODUCT_DISCOUNT + outputs + x.numel + w.numel


def _weight_type(attrs: Convolution, g: TensorType, x: TensorType) -> TensorType:
    return TensorType((g.shape[1], x.shape[1] // attrs.groups, *attrs.geometry.kernel), g.dtype)


# The gradients of each of these three are the other two, so every order runs on the same kernels.
CONV2D = Primitive(
    "conv2d",
    _conv_type,
    decomposition=_conv,
    gradient=_conv_gradient,
    saves=(0, 1),
    linear_in=(0, 1),
    work=_conv_work,
)
#: It is also transposed convolution. Attributes: a `Convolution`, and the result's shape.
CONV2D_INPUT_GRADIENT = Primitive(
    "conv2d_input_gradient",
    lambda attrs, g, _: TensorType(tuple(attrs[1]), g.dtype),
    decomposition=_input_gradient,
    gradient=_input_gradient_gradient,
    saves=(0, 1),
    linear_in=(0, 1),
    work=lambda attrs, g, w: _conv_work(attrs[0], TensorType(tuple(attrs[1]), g.dtype), w),
)
CONV2D_WEIGHT_GRADIENT = Primitive(
    "conv2d_weight_gradient",
    _weight_type,
    decomposition=_weight_gradient,
    gradient=_weight_gradient_gradient,
    saves=(0, 1),
    linear_in=(0, 1),
)

# Two common cases stay whole for one more step, since they have algorithms of their own. Images
# are padded already, with channels last. Filters are (3, 3, C, O), or depthwise (KH, KW, C).
CORRELATE_3X3 = Primitive(
    "correlate_3x3",
    lambda _, x, w: TensorType((x.shape[0], x.shape[1] - 2, x.shape[2] - 2, w.shape[3]), x.dtype),
    decomposition=lambda _, x, w: _apply_filters(_DENSE_3X3.windows(x), w.reshape((1, *w.shape))),
)
CORRELATE_3X3_GRADIENT = Primitive(
    "correlate_3x3_gradient",
    lambda _, x, g: TensorType((3, 3, x.shape[3], g.shape[3]), x.dtype),
    decomposition=lambda _, x, g: _filter_gradient(_DENSE_3X3.windows(x), g, 1).select(0, 0),
)
DEPTHWISE = Primitive(
    "depthwise",
    lambda geometry, x, _: TensorType(
        (x.shape[0], *geometry.output("conv2d", x.shape[1:3]), x.shape[3]), x.dtype
    ),
    decomposition=_depthwise,
)
DEPTHWISE_GRADIENT = Primitive(
    "depthwise_gradient",
    lambda geometry, x, _: TensorType((*geometry.kernel, x.shape[3]), x.dtype),
    decomposition=_depthwise_gradient,
)
