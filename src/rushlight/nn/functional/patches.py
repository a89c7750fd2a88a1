"""Move blocks of an image to and from its channels."""

import math
from collections.abc import Sequence

from rushlight.graph import views
from rushlight.graph.convolution import Geometry
from rushlight.nn._arguments import PerAxis
from rushlight.nn.functional._spatial import (
    as_given,
    batched,
    overlap_add,
    per_axis,
    permuted,
)
from rushlight.tensor import Tensor, arguments, dispatch, promotion
from rushlight.tensor.padding import padded
from rushlight.tensor.viewing import in_shape

__all__ = [
    "channel_shuffle",
    "fold",
    "native_channel_shuffle",
    "pixel_shuffle",
    "pixel_unshuffle",
    "unfold",
]


def _geometry(
    name: str, kernel_size: PerAxis, dilation: PerAxis, padding: PerAxis, stride: PerAxis
) -> Geometry:
    widths = per_axis(name, "padding", padding, 2, 0)
    return Geometry(
        per_axis(name, "kernel_size", kernel_size, 2, 1),
        per_axis(name, "stride", stride, 2, 1),
        per_axis(name, "dilation", dilation, 2, 1),
        widths,
        widths,
    )


def unfold(
    input: Tensor,
    kernel_size: PerAxis,
    dilation: PerAxis = 1,
    padding: PerAxis = 0,
    stride: PerAxis = 1,
) -> Tensor:
    """Each window of (N, C, H, W) images as a column of (N, C * KH * KW, windows)."""
    x = batched("unfold", input, 2)
    geometry = _geometry("unfold", kernel_size, dilation, padding, stride)
    count = math.prod(geometry.output("unfold", x._shape[2:]))
    x = padded(x, (0, 0, *geometry.before), (0, 0, *geometry.after), 0)
    for axis in (1, 0):
        x = dispatch.apply(views.WINDOWS, (x,), geometry.along(axis)._replace(axis=axis + 2))
    rows = x._shape[1] * math.prod(geometry.kernel)
    return in_shape(permuted(x, 0, 1, 3, 5, 2, 4), (*input._shape[:-3], rows, count))


def fold(
    input: Tensor,
    output_size: PerAxis,
    kernel_size: PerAxis,
    dilation: PerAxis = 1,
    padding: PerAxis = 0,
    stride: PerAxis = 1,
) -> Tensor:
    """The transpose of `unfold`: put the windows back, adding where they overlap."""
    batch, rows, count = batched("fold", input, 1)._shape
    geometry = _geometry("fold", kernel_size, dilation, padding, stride)
    size = per_axis("fold", "output_size", output_size, 2, 1)
    counts, taps = geometry.output("fold", size), math.prod(geometry.kernel)
    if rows % taps or count != math.prod(counts):
        raise RuntimeError(
            f"fold: an image of {size} has {counts} windows of {geometry.kernel}, so the input "
            f"must end in (C * {taps}, {math.prod(counts)}), not {input._shape[-2:]}"
        )
    x = in_shape(input, (batch, rows // taps, *geometry.kernel, *counts))
    x = permuted(x, 0, 1, 4, 2, 5, 3)
    for axis in (0, 1):
        windows = geometry.along(axis)._replace(axis=axis + 2)
        x = overlap_add(x, windows, size[axis], geometry.before[axis])
    return in_shape(x, (*input._shape[:-2], rows // taps, *size))


def _factor(name: str, input: Tensor, option: str, given: int) -> int:
    promotion.require_tensors(name, input)
    factor = arguments.integer(name, option, given)
    if input.ndim < 3:
        raise RuntimeError(f"{name}: expected at least three dimensions, got {input._shape}")
    if factor < 1:
        raise RuntimeError(f"{name}: {option} must be positive, not {factor}")
    return factor


def _shuffled(
    input: Tensor, split: Sequence[int], order: Sequence[int], joined: Sequence[int]
) -> Tensor:
    """Reorder the last axes, as many as `joined` has, by way of smaller ones."""
    lead = input._shape[: -len(joined)]
    x = permuted(in_shape(input, (math.prod(lead), *split)), 0, *(axis + 1 for axis in order))
    return as_given(in_shape(x, (*lead, *joined)), input)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """From (*, C * r * r, H, W) to (*, C, H * r, W * r): channels become r × r blocks."""
    r = _factor("pixel_shuffle", input, "upscale_factor", upscale_factor)
    stacked, height, width = input._shape[-3:]
    channels, rest = divmod(stacked, r * r)
    if rest:
        raise RuntimeError(f"pixel_shuffle: {stacked} channels do not make blocks of {r} × {r}")
    split = channels, r, r, height, width
    return _shuffled(input, split, (0, 3, 1, 4, 2), (channels, height * r, width * r))


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    r = _factor("pixel_unshuffle", input, "downscale_factor", downscale_factor)
    channels, height, width = input._shape[-3:]
    if height % r or width % r:
        raise RuntimeError(f"pixel_unshuffle: blocks of {r} × {r} do not tile {(height, width)}")
    split = channels, height // r, r, width // r, r
    return _shuffled(input, split, (0, 2, 4, 1, 3), (channels * r * r, height // r, width // r))


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Interleave the `groups` runs of channels of (N, C, *)."""
    groups = _factor("channel_shuffle", input, "groups", groups)
    channels, *size = input._shape[1:]
    if channels % groups:
        raise RuntimeError(f"channel_shuffle: {channels} channels cannot form {groups} groups")
    split = groups, channels // groups, math.prod(size)
    return _shuffled(input, split, (1, 0, 2), input._shape[1:])


native_channel_shuffle = channel_shuffle
