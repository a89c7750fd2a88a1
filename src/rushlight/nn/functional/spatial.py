"""Ops that slide a window over images of shape (N, C, H, W) or (C, H, W)."""

from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.graph import pooling, views
from rushlight.graph.convolution import CONV2D, Convolution, Geometry, Pair
from rushlight.graph.shapes import ceil_div
from rushlight.nn.functional._shared import widened
from rushlight.tensor import Tensor, arguments, assembling, dispatch, promotion, strides
from rushlight.tensor.padding import padded
from rushlight.tensor.viewing import in_shape

__all__ = ["adaptive_avg_pool2d", "avg_pool2d", "conv2d", "max_pool2d"]

Size2d = int | Sequence[int]


def _batched(name: str, input: Tensor) -> Tensor:
    promotion.require_tensors(name, input)
    if input.ndim not in (3, 4) or 0 in input._shape[-3:]:
        raise RuntimeError(f"{name}: expected (N, C, H, W) or (C, H, W) images, got {input._shape}")
    return input if input.ndim == 4 else input.unsqueeze(0)


def _as_given(result: Tensor, input: Tensor, *others: Tensor) -> Tensor:
    """A result with the batch dimension and the memory format that the operands call for."""
    if input.ndim == 3:
        return in_shape(result, result._shape[1:])
    last = any(strides.suggests_channels_last(x._shape, x._strides) for x in (input, *others))
    return dispatch.restrided(result, strides.channels_last(result._shape) if last else None)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size2d = 1,
    padding: Size2d | str = 0,
    dilation: Size2d = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate images with (O, C / groups, KH, KW) filters."""
    operands = (_batched("conv2d", input), weight, *([] if bias is None else [bias]))
    promotion.require_same_dtype("conv2d", *operands)
    if input.dtype is dtypes.bool:
        raise NotImplementedError("conv2d: not defined on truth values")
    groups = arguments.integer("conv2d", "groups", groups)
    if weight.ndim != 4 or 0 in weight._shape or groups < 1:
        raise RuntimeError(
            f"conv2d: cannot use a weight of shape {weight._shape} in {groups} groups"
        )
    kernel = weight._shape[2], weight._shape[3]
    steps = arguments.pair("conv2d", "stride", stride, 1)
    gaps = arguments.pair("conv2d", "dilation", dilation, 1)
    if padding == "same" and steps == (1, 1):
        down, across = (gap * (size - 1) for gap, size in zip(gaps, kernel, strict=True))
        before, after = (down // 2, across // 2), (down - down // 2, across - across // 2)
    elif isinstance(padding, str) and padding != "valid":
        raise RuntimeError(f"conv2d: padding={padding!r} cannot be used with stride {steps}")
    else:
        widths = 0 if isinstance(padding, str) else padding
        before = after = arguments.pair("conv2d", "padding", widths, 0)
    attrs = Convolution(Geometry(kernel, steps, gaps, before, after), groups)
    return _as_given(dispatch.apply(CONV2D, operands, attrs), input, weight)


def _pooling(
    name: str,
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None,
    padding: Size2d,
    dilation: Size2d,
    ceil_mode: bool,
) -> Geometry:
    kernel = arguments.pair(name, "kernel_size", kernel_size, 1)
    steps = kernel
    if stride is not None and not arguments.is_empty(stride):
        steps = arguments.pair(name, "stride", stride, 1)
    gaps = arguments.pair(name, "dilation", dilation, 1)
    before = arguments.pair(name, "padding", padding, 0)
    if any(width > size // 2 for width, size in zip(before, kernel, strict=True)):
        raise RuntimeError(f"{name}: padding {before} is more than half of the window {kernel}")

    def after(axis: int) -> int:
        """With `ceil_mode`, enough for a last window that starts before the image ends."""
        size, width, step = input._shape[axis - 2], before[axis], steps[axis]
        reach = gaps[axis] * (kernel[axis] - 1) + 1
        last = ceil_div(size + 2 * width - reach, step) * step
        extends = ceil_mode and 0 <= last < size + width
        return max(width, last + reach - size - width) if extends else width

    geometry = Geometry(kernel, steps, gaps, before, (after(0), after(1)))
    for axis, count in enumerate(geometry.output(name, input._shape[-2:])):
        # Only a gap wider than the image can step over all of it.
        size, gap = input._shape[axis - 2], gaps[axis]
        starts = range(-before[axis], 0, steps[axis])[:count] if gap > size else ()
        if any(start % gap >= size for start in starts):
            raise RuntimeError(f"{name}: with dilation {gaps}, a window covers nothing but padding")
    return geometry


def max_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The greatest value in each window, and if asked its position in the flattened image."""
    images = _batched("max_pool2d", input)
    if images.dtype is dtypes.bool:
        raise NotImplementedError("max_pool2d: not defined on truth values")
    geometry = _pooling("max_pool2d", images, kernel_size, stride, padding, dilation, ceil_mode)
    values, winners = dispatch.apply_several(pooling.MAX_POOL2D, (images,), geometry)
    if not return_indices:
        return _as_given(values, input)
    places = pooling.positions(geometry, dispatch.read(winners), images._shape[3]).move(-1, 1)
    return _as_given(values, input), _as_given(dispatch.finished(places), input)


def _window_sums(images: Tensor, geometry: Geometry) -> Tensor:
    x = padded(images.permute(0, 2, 3, 1), (0, *geometry.before, 0), (0, *geometry.after, 0), 0)
    for axis in (0, 1):
        x = dispatch.apply(views.WINDOWS, (x,), geometry.along(axis)).sum(axis + 2)
    return dispatch.apply(views.PERMUTE, (x,), (0, 3, 1, 2))


def avg_pool2d(
    input: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""
    images = _batched("avg_pool2d", input)
    if images.dtype is not dtypes.int64:
        images = widened("avg_pool2d", images)
    geometry = _pooling("avg_pool2d", images, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override == 0:
        raise RuntimeError("avg_pool2d: divisor_override must not be zero")
    counted = geometry.before if count_include_pad else (0, 0)
    divisor: Tensor | int = divisor_override or geometry.kernel[0] * geometry.kernel[1]
    if divisor_override is None and geometry.after != counted:
        size = [n + 2 * width for n, width in zip(images._shape[2:], counted, strict=True)]
        rest = geometry._replace(
            before=_less(geometry.before, counted), after=_less(geometry.after, counted)
        )
        divisor = _window_sums(images.new_ones(1, 1, *size), rest)
    sums = _window_sums(images, geometry)
    means = sums.div(divisor, rounding_mode=None if sums.is_floating_point() else "trunc")
    return _as_given(means.to(input.dtype), input)


def _less(a: Pair, b: Pair) -> Pair:
    return a[0] - b[0], a[1] - b[1]


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of as many even, perhaps overlapping, windows as the output has places."""
    promotion.require_floats("adaptive_avg_pool2d", input)
    if input.ndim < 3:
        raise ValueError(f"adaptive_avg_pool2d: {input._shape} has too few dimensions for an image")
    images = _batched("adaptive_avg_pool2d", input)
    given = output_size if isinstance(output_size, Sequence) else (output_size, output_size)
    if len(given) != 2:
        raise RuntimeError(f"adaptive_avg_pool2d: output_size must have two entries, not {given}")
    wanted = [
        old if new is None else new for old, new in zip(images._shape[2:], given, strict=True)
    ]
    counts = arguments.pair("adaptive_avg_pool2d", "output_size", wanted, 1)
    x = widened("adaptive_avg_pool2d", images).permute(0, 2, 3, 1)
    if counts == (1, 1):
        x = x.mean((1, 2), keepdim=True)
    for axis, count in enumerate(counts, 1):
        size = x._shape[axis]
        if size % count:
            spans = [(i * size // count, ceil_div((i + 1) * size, count)) for i in range(count)]
            x = assembling.stack([x.narrow(axis, a, b - a).mean(axis) for a, b in spans], axis)
        elif size != count:
            x = x.unflatten(axis, (count, size // count)).mean(axis + 1)
    return _as_given(dispatch.apply(views.PERMUTE, (x.to(input.dtype),), (0, 3, 1, 2)), input)
