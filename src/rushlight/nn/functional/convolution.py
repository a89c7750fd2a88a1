"""Convolution and its transpose in one to three dimensions.

Every rank runs on the two-dimensional primitives. A signal is an image of one row. A volume is a
batch of slices, with the taps along its depth counted as more channels.
"""

from rushlight import dtypes
from rushlight.graph import views
from rushlight.graph.convolution import CONV2D, CONV2D_INPUT_GRADIENT, Convolution, Geometry
from rushlight.graph.primitive import Shape, Sizes
from rushlight.nn._arguments import PerAxis
from rushlight.nn.functional._spatial import (
    as_given,
    as_rows,
    as_slices,
    batched,
    channels_to_end,
    channels_to_front,
    from_rows,
    from_slices,
    overlap_add,
    per_axis,
    permuted,
)
from rushlight.tensor import Tensor, arguments, dispatch, promotion
from rushlight.tensor.autocasting import narrowed
from rushlight.tensor.padding import padded
from rushlight.tensor.viewing import in_shape

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (N, C, L) signals with (O, C / groups, K) filters."""
    return convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (N, C, H, W) images with (O, C / groups, KH, KW) filters."""
    return convolve(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate (N, C, D, H, W) volumes with (O, C / groups, KD, KH, KW) filters."""
    return convolve(3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """The transpose of `conv1d`, with (C, O / groups, K) filters."""
    return spread(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """The transpose of `conv2d`, with (C, O / groups, KH, KW) filters.

    Each input adds a scaled copy of its filters to the result, `stride` apart. `padding` is cut
    from both ends of an axis, and `output_padding` is given back at the far end.
    """
    return spread(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """The transpose of `conv3d`, with (C, O / groups, KD, KH, KW) filters."""
    return spread(3, input, weight, bias, stride, padding, output_padding, groups, dilation)


def _groups(
    name: str, x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, *, transposed: bool
) -> int:
    """The number of groups, once the operands are known to fit together."""
    promotion.require_same_dtype(name, x, weight, *([] if bias is None else [bias]))
    if x.dtype is dtypes.bool:
        raise NotImplementedError(f"{name}: not defined on truth values")
    groups, shape = arguments.integer(name, "groups", groups), weight._shape
    if weight.ndim != x.ndim or 0 in shape or groups < 1 or shape[0] % groups:
        raise RuntimeError(f"{name}: cannot use a weight of shape {shape} in {groups} groups")
    inputs, outputs = (shape[0], shape[1] * groups)[:: 1 if transposed else -1]
    if x._shape[1] != inputs:
        raise RuntimeError(
            f"{name}: input {x._shape} has {x._shape[1]} channels, but weight {shape} "
            f"with groups={groups} expects {inputs}"
        )
    if bias is not None and bias._shape != (outputs,):
        raise RuntimeError(f"{name}: bias {bias._shape} does not fit {outputs} filters")
    return groups


def _geometry(
    name: str, kernel: Shape, stride: PerAxis, padding: PerAxis | str, dilation: PerAxis
) -> Geometry:
    steps = per_axis(name, "stride", stride, len(kernel), 1)
    gaps = per_axis(name, "dilation", dilation, len(kernel), 1)
    if not isinstance(padding, str):
        before = after = per_axis(name, "padding", padding, len(kernel), 0)
    elif padding == "valid" or (padding == "same" and max(steps) == 1):
        before, after = named_padding(padding, kernel, gaps)
    else:
        raise RuntimeError(f"{name}: padding={padding!r} cannot be used with stride {steps}")
    return Geometry(kernel, steps, gaps, before, after)


def named_padding(padding: str, kernel: Shape, dilation: Shape) -> tuple[Shape, Shape]:
    """The widths before and after each axis that "same" or "valid" stands for."""
    pairs = zip(kernel, dilation, strict=True)
    totals = [gap * (size - 1) if padding == "same" else 0 for size, gap in pairs]
    return tuple(n // 2 for n in totals), tuple(n - n // 2 for n in totals)


@narrowed
def convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis | str,
    dilation: PerAxis,
    groups: int,
) -> Tensor:
    """Convolution of any rank."""
    name = f"conv{rank}d"
    x = batched(name, input, rank)
    groups = _groups(name, x, weight, bias, groups, transposed=False)
    geometry = _geometry(name, weight._shape[2:], stride, padding, dilation)
    rest = () if bias is None else (bias,)
    if rank == 2:
        result = dispatch.apply(CONV2D, (x, weight, *rest), Convolution(geometry, groups))
        return as_given(result, input, weight)
    size, attrs = geometry.output(name, x._shape[2:]), Convolution(geometry.planar(), groups)
    if rank == 1:
        result = from_rows(dispatch.apply(CONV2D, (as_rows(x), as_rows(weight), *rest), attrs))
    else:
        operands = _stacked_slices(x, geometry, groups), _depth_as_channels(weight), *rest
        result = from_slices(dispatch.apply(CONV2D, operands, attrs), size[0])
    return as_given(result, input)


def _depth_as_channels(weight: Tensor) -> Tensor:
    """From (A, B, KD, KH, KW) to (A, KD * B, KH, KW)."""
    first, second, depth, *plane = weight._shape
    return in_shape(permuted(weight, 0, 2, 1, 3, 4), (first, depth * second, *plane))


def _stacked_slices(x: Tensor, geometry: Geometry, groups: int) -> Tensor:
    """An image for each depth of the result, with the slices that it reads as its channels."""
    before, after = ((0, widths[0], 0, 0, 0) for widths in (geometry.before, geometry.after))
    x = padded(channels_to_end(x), before, after, 0)
    x = dispatch.apply(views.WINDOWS, (x,), geometry.along(0))
    batch, depth, taps, *plane, channels = x._shape
    x = permuted(in_shape(x, (*x._shape[:5], groups, channels // groups)), 0, 1, 3, 4, 5, 2, 6)
    return channels_to_front(in_shape(x, (batch * depth, *plane, taps * channels)))


@narrowed
def spread(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis,
    output_padding: PerAxis,
    groups: int,
    dilation: PerAxis,
) -> Tensor:
    """Transposed convolution of any rank."""
    name = f"conv_transpose{rank}d"
    x = batched(name, input, rank)
    groups = _groups(name, x, weight, bias, groups, transposed=True)
    widths = per_axis(name, "padding", padding, rank, 0)
    geometry = _geometry(name, weight._shape[2:], stride, widths, dilation)
    extra = per_axis(name, "output_padding", output_padding, rank, 0)
    if any(n >= max(pair) for n, *pair in zip(extra, *geometry[1:3], strict=True)):
        raise RuntimeError(
            f"{name}: output_padding {extra} must be less than the stride {geometry.stride} "
            f"or the dilation {geometry.dilation}"
        )
    size = tuple(a + b for a, b in zip(geometry.least_input(x._shape[2:]), extra, strict=True))
    if min(size) < 1:
        raise RuntimeError(f"{name}: padding {widths} leaves a result of size {size}")
    # The convolution that this transposes has a window for every stride of output padding.
    lacking = [n // step for n, step in zip(extra, geometry.stride, strict=True)]
    # Slices and the bias are added after the product, and narrow floats must round only once.
    wide = promotion.unrounded(x.dtype)
    x = padded(promotion.as_dtype(x, wide), (0,) * x.ndim, (0, 0, *lacking), 0)

    def planar(images: Tensor, filters: Tensor) -> Tensor:
        shape = images._shape[0], filters._shape[1] * groups, *(1, *size)[-2:]
        attrs = Convolution(geometry.planar(), groups), Sizes(arguments.new_shape(name, shape))
        return dispatch.apply(
            CONV2D_INPUT_GRADIENT, (images, promotion.as_dtype(filters, wide)), attrs
        )

    if rank == 1:
        result = from_rows(planar(as_rows(x), as_rows(weight)))
    elif rank == 2:
        result = planar(x, weight)
    else:
        stacks = planar(as_slices(x), _depth_as_channels(weight))
        result = _summed_slices(stacks, geometry, groups, x._shape[2], size[0])
    if bias is not None:
        result = result + in_shape(bias, (*bias._shape, *(1,) * rank))
    return as_given(result.to(input.dtype), input, *([weight] if rank == 2 else []))


def _summed_slices(x: Tensor, geometry: Geometry, groups: int, count: int, depth: int) -> Tensor:
    """The transpose of `_stacked_slices`, from `count` images for each volume."""
    (images, channels, *plane), taps = x._shape, geometry.kernel[0]
    shape = images // count, count, *plane, groups, taps, channels // taps // groups
    x = permuted(in_shape(channels_to_end(x), shape), 0, 1, 5, 2, 3, 4, 6)
    x = overlap_add(x, geometry.along(0), depth, geometry.before[0])
    return channels_to_front(in_shape(x, (*x._shape[:4], channels // taps)))
