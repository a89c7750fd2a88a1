"""Pooling of any rank, which the functions and layers of each rank call."""

import math
from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.engine.node import scalar
from rushlight.graph import pooling, views
from rushlight.graph.convolution import Geometry
from rushlight.graph.elementwise import floor_divide, remainder
from rushlight.graph.indexing import SCATTER, gather
from rushlight.graph.primitive import Shape
from rushlight.graph.shapes import ceil_div
from rushlight.graph.value import Value
from rushlight.nn._arguments import PerAxis
from rushlight.nn.functional._shared import widened
from rushlight.nn.functional._spatial import (
    as_given,
    as_rows,
    as_slices,
    batched,
    channels_to_end,
    channels_to_front,
    from_rows,
    from_slices,
    per_axis,
)
from rushlight.tensor import Tensor, arguments, dispatch, promotion, selecting
from rushlight.tensor.padding import padded
from rushlight.tensor.viewing import in_shape


def _window(
    name: str, rank: int, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis
) -> Geometry:
    kernel = steps = per_axis(name, "kernel_size", kernel_size, rank, 1)
    if stride is not None and not arguments.is_empty(stride):
        steps = per_axis(name, "stride", stride, rank, 1)
    widths = per_axis(name, "padding", padding, rank, 0)
    return Geometry(kernel, steps, (1,) * rank, widths, widths)


def _fitted(name: str, window: Geometry, size: Shape, ceil_mode: bool) -> Geometry:
    """The window with its padding at the far ends, once it is known to suit an input's size."""
    kernel, steps, gaps, before, _ = window
    if any(width > taps // 2 for width, taps in zip(before, kernel, strict=True)):
        raise RuntimeError(f"{name}: padding {before} is more than half of the window {kernel}")

    def after(axis: int) -> int:
        """Enough for a last window that starts before the input ends."""
        length, width, step = size[axis], before[axis], steps[axis]
        reach = gaps[axis] * (kernel[axis] - 1) + 1
        last = ceil_div(length + 2 * width - reach, step) * step
        return max(width, last + reach - length - width) if 0 <= last < length + width else width

    if ceil_mode:
        window = window._replace(after=tuple(map(after, range(len(size)))))
    for axis, count in enumerate(window.output(name, size)):
        # Only a gap wider than the input can step over all of it.
        length, gap = size[axis], gaps[axis]
        starts = range(-before[axis], 0, steps[axis])[:count] if gap > length else ()
        if any(start % gap >= length for start in starts):
            raise RuntimeError(f"{name}: with dilation {gaps}, a window covers nothing but padding")
    return window


def maxima(x: Tensor, geometry: Geometry, with_places: bool) -> tuple[Tensor, Value | None]:
    """Of a batch of any rank, and if asked where each lies in its flattened plane or volume."""
    if x.ndim == 3:
        values, places = maxima(as_rows(x), geometry.planar(), with_places)
        values = from_rows(values)
        return values, places and places.reshape(values._shape)
    if x.ndim == 4:
        values, winners = dispatch.apply_several(pooling.MAX_POOL2D, (x,), geometry)
        if not with_places:
            return values, None
        return values, pooling.positions(geometry, dispatch.read(winners), x._shape[3]).move(-1, 1)
    # Each slice first, and then across slices, which keeps the first of equal maxima.
    batch, channels, depth, height, width = x._shape
    slices, within = maxima(as_slices(x), geometry.planar(), with_places)
    plane = slices._shape[2:]
    area = math.prod(plane)
    columns = in_shape(from_slices(slices, depth), (batch, channels, depth, area))
    values, across = maxima(columns, geometry.depthward(), with_places)
    values = in_shape(values, (*values._shape[:3], *plane))
    if within is None or across is None:
        return values, None
    level = floor_divide(across, across.extent(area))
    within = gather(within.reshape((batch, depth, channels, area)).move(1, 2), 2, level)
    return values, (level * level.extent(height * width) + within).reshape(values._shape)


def with_indices(values: Tensor, places: Value | None, input: Tensor) -> Any:
    """What a max pooling returns."""
    if places is None:
        return as_given(values, input)
    # This changes nothing, but it lets unpooling prove the range without computing the indices.
    room = scalar(math.prod(input._shape[2 - values.ndim :]), dtypes.int64)
    return as_given(values, input), as_given(dispatch.finished(remainder(places, room)), input)


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    dilation: PerAxis,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    name = f"max_pool{rank}d"
    x = batched(name, input, rank)
    if x.dtype is dtypes.bool or x.dtype.is_complex:
        raise NotImplementedError(f"{name}: not defined on {x.dtype}")
    window = _window(name, rank, kernel_size, stride, padding)
    window = window._replace(dilation=per_axis(name, "dilation", dilation, rank, 1))
    geometry = _fitted(name, window, x._shape[2:], ceil_mode)
    return with_indices(*maxima(x, geometry, return_indices), input)


def _window_sums(x: Tensor, geometry: Geometry) -> Tensor:
    x = padded(channels_to_end(x), (0, *geometry.before, 0), (0, *geometry.after, 0), 0)
    for axis in range(x.ndim - 2):
        x = dispatch.apply(views.WINDOWS, (x,), geometry.along(axis)).sum(axis + 2)
    return channels_to_front(x)


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    name = f"avg_pool{rank}d"
    x = batched(name, input, rank)
    if x.dtype is not dtypes.int64:
        x = widened(name, x)
    window = _window(name, rank, kernel_size, stride, padding)
    geometry = _fitted(name, window, x._shape[2:], ceil_mode)
    if divisor_override == 0:
        raise RuntimeError(f"{name}: divisor_override must not be zero")
    counted = geometry.before if count_include_pad else (0,) * rank
    divisor: Tensor | int = divisor_override or math.prod(geometry.kernel)
    if divisor_override is None and geometry.after != counted:
        size = [n + 2 * width for n, width in zip(x._shape[2:], counted, strict=True)]
        before, after = (
            tuple(a - b for a, b in zip(widths, counted, strict=True)) for widths in geometry[3:]
        )
        rest = geometry._replace(before=before, after=after)
        divisor = _window_sums(x.new_ones(1, 1, *size), rest)
    sums = _window_sums(x, geometry)
    means = sums.div(divisor, rounding_mode=None if sums.is_floating_point() else "trunc")
    return as_given(means.to(input.dtype), input)


def lp_pool(
    rank: int,
    input: Tensor,
    norm_type: float,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    ceil_mode: bool,
) -> Tensor:
    promotion.require_tensors(f"lp_pool{rank}d", input)
    if math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        sizes = input.abs() * sign
        extreme: Tensor = max_pool(rank, sizes, kernel_size, stride, 0, 1, ceil_mode, False)
        return extreme * sign
    means = avg_pool(rank, input.pow(norm_type), kernel_size, stride, 0, ceil_mode, True, None)
    sums = means * math.prod(per_axis(f"lp_pool{rank}d", "kernel_size", kernel_size, rank, 1))
    # The root is infinitely steep at zero, where a window is to get no gradient.
    return sums.where(sums != 0, 0).pow(1 / norm_type)


def max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    output_size: Sequence[int] | None,
) -> Tensor:
    name = f"max_unpool{rank}d"
    x = batched(name, input, rank)
    promotion.require_floats(name, x)
    promotion.require_tensors(name, indices)
    if indices._shape != input._shape or indices.dtype is not dtypes.int64:
        raise RuntimeError(
            f"{name}: indices must be int64 in the input's shape {input._shape}, "
            f"not {indices.dtype} in {indices._shape}"
        )
    window = _window(name, rank, kernel_size, stride, padding)
    size = least = window.least_input(x._shape[2:])
    if output_size is not None:
        given = arguments.integers(name, (output_size,))
        size = given[2:] if len(given) == rank + 2 else given
        if len(size) != rank or any(
            abs(a - b) >= step for a, b, step in zip(size, least, window.stride, strict=True)
        ):
            raise ValueError(
                f"{name}: output_size {given} must differ from {least} "
                f"by less than the stride {window.stride}"
            )
    if min(size) < 1:
        raise ValueError(f"{name}: padding {window.before} leaves a result of size {size}")
    planes, room = x._shape[0] * x._shape[1], math.prod(size)
    flat = planes, math.prod(x._shape[2:])
    index = in_shape(selecting.checked(name, indices, 2, room, RuntimeError), flat)
    result = dispatch.apply(SCATTER, (x.new_zeros(planes, room), index, in_shape(x, flat)), 1)
    return as_given(in_shape(result, (*x._shape[:2], *size)), input)
