"""Max and mean pooling to a given size, with windows chosen to suit."""

import math
from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.graph.convolution import Geometry
from rushlight.graph.elementwise import floor_divide, remainder
from rushlight.graph.indexing import GATHER, gather
from rushlight.graph.primitive import Shape
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value
from rushlight.nn._arguments import PerAxis, as_tuple
from rushlight.nn.functional import _taps
from rushlight.nn.functional._pooling import maxima, with_indices
from rushlight.nn.functional._shared import widened
from rushlight.nn.functional._spatial import (
    as_given,
    batched,
    channels_to_end,
    channels_to_front,
    per_axis,
)
from rushlight.tensor import Tensor, arguments, dispatch, promotion
from rushlight.tensor.factories import arange
from rushlight.tensor.random import rand
from rushlight.tensor.viewing import in_shape

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices",
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_with_indices",
    "fractional_max_pool2d",
    "fractional_max_pool2d_with_indices",
    "fractional_max_pool3d",
    "fractional_max_pool3d_with_indices",
]

#: A size for each spatial axis, or one for all. None keeps the input's.
OutputSize = int | Sequence[int | None]
Ratios = float | Sequence[float]


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of even, perhaps overlapping, windows of (N, C, L) signals."""
    return adaptive_means("adaptive_avg_pool1d", input, output_size, 1)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of even, perhaps overlapping, windows of (N, C, H, W) images."""
    return adaptive_means("adaptive_avg_pool2d", input, output_size, 2)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """The means of even, perhaps overlapping, windows of (N, C, D, H, W) volumes."""
    return adaptive_means("adaptive_avg_pool3d", input, output_size, 3)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """The maxima of even, perhaps overlapping, windows of (N, C, L) signals."""
    return adaptive_maxima(1, input, output_size, return_indices)


def adaptive_max_pool1d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """`adaptive_max_pool1d`, always with the positions."""
    return adaptive_maxima(1, input, output_size, True)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """The maxima of even, perhaps overlapping, windows of (N, C, H, W) images."""
    return adaptive_maxima(2, input, output_size, return_indices)


def adaptive_max_pool2d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """`adaptive_max_pool2d`, always with the positions."""
    return adaptive_maxima(2, input, output_size, True)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """The maxima of even, perhaps overlapping, windows of (N, C, D, H, W) volumes."""
    return adaptive_maxima(3, input, output_size, return_indices)


def adaptive_max_pool3d_with_indices(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """`adaptive_max_pool3d`, always with the positions."""
    return adaptive_maxima(3, input, output_size, True)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """The maxima of windows of (N, C, H, W) images at randomly rounded steps."""
    return fractional_maxima(
        2, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def fractional_max_pool2d_with_indices(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """`fractional_max_pool2d`, always with the positions."""
    return fractional_maxima(
        2, input, kernel_size, output_size, output_ratio, True, _random_samples
    )


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """The maxima of windows of (N, C, D, H, W) volumes at randomly rounded steps."""
    return fractional_maxima(
        3, input, kernel_size, output_size, output_ratio, return_indices, _random_samples
    )


def fractional_max_pool3d_with_indices(
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """`fractional_max_pool3d`, always with the positions."""
    return fractional_maxima(
        3, input, kernel_size, output_size, output_ratio, True, _random_samples
    )


def _counts(name: str, input: Tensor, output_size: OutputSize, rank: int) -> Shape:
    """The size of the result, once the input is known to be of floats with enough axes."""
    promotion.require_floats(name, input)
    if isinstance(output_size, Sequence) and rank > 1 and input.ndim <= len(output_size):
        raise ValueError(f"{name}: {input._shape} has too few dimensions for {output_size}")
    size = batched(name, input, rank)._shape[2:]
    given = output_size if isinstance(output_size, Sequence) else (output_size,) * rank
    if len(given) != rank:
        raise RuntimeError(f"{name}: output_size must have a length of {rank}, not {given}")
    wanted = [old if new is None else new for old, new in zip(size, given, strict=True)]
    return arguments.new_shape(name, per_axis(name, "output_size", wanted, rank, 1))


def adaptive_means(name: str, input: Tensor, output_size: OutputSize, rank: int) -> Tensor:
    counts = _counts(name, input, output_size, rank)
    x = channels_to_end(widened(name, batched(name, input, rank)))
    if max(counts) == 1:
        x = x.mean(tuple(range(1, rank + 1)), keepdim=True)
    for axis, count in enumerate(counts, 1):
        size = x._shape[axis]
        if size % count:
            x = _taps.resampled(x, axis, _taps.bin_means(_taps.Stretch(size, count, x.dtype)))
        elif size != count:
            x = x.unflatten(axis, (count, size // count)).mean(axis + 1)
    return as_given(channels_to_front(x.to(input.dtype)), input)


def _maxima_among(
    x: Tensor, members: Sequence[Value | None], counts: Shape, with_places: bool
) -> tuple[Tensor, Value | None]:
    """Max pooling of windows that lie anywhere.

    For each axis, `members` is (N or 1, C or 1, positions) and lists one window's positions after
    another. None stands for windows that tile the axis.
    """
    size, ones = x._shape[2:], (1,) * len(counts)
    for axis, listed in enumerate(members):
        if listed is not None:
            line = listed.reshape((*listed.shape[:2], *replaced(ones, axis, listed.shape[2])))
            x = dispatch.apply(GATHER, (x, line), axis + 2)
    kernel = tuple(n // count for n, count in zip(x._shape[2:], counts, strict=True))
    zeros = (0,) * len(counts)
    values, places = maxima(x, Geometry(kernel, kernel, ones, zeros, zeros), with_places)
    if places is None or all(each is None for each in members):
        return values, places
    places = places.reshape((*values._shape[:2], math.prod(counts)))
    found = places.literal(0)
    for axis, listed in enumerate(members):
        step, length = math.prod(x._shape[axis + 3 :]), x._shape[axis + 2]
        along = remainder(floor_divide(places, places.extent(step)), places.extent(length))
        along = along if listed is None else gather(listed, 2, along)
        found = along + along.extent(size[axis]) * found
    return values, found.reshape(values._shape)


def adaptive_maxima(rank: int, input: Tensor, output_size: OutputSize, return_indices: bool) -> Any:
    name = f"adaptive_max_pool{rank}d"
    counts, x = _counts(name, input, output_size, rank), batched(name, input, rank)
    members = [
        _taps.table(_taps.bin_members(axis)[None, None], x) if axis.size % axis.length else None
        for axis in map(_taps.Stretch, x._shape[2:], counts)
    ]
    return with_indices(*_maxima_among(x, members, counts, return_indices), input)


def fractional_maxima(
    rank: int,
    input: Tensor,
    kernel_size: PerAxis,
    output_size: PerAxis | None,
    output_ratio: Ratios | None,
    return_indices: bool,
    samples: Tensor | None,
) -> Any:
    name = f"fractional_max_pool{rank}d"
    x = batched(name, input, rank)
    promotion.require_floats(name, x)
    size, kernel = x._shape[2:], per_axis(name, "kernel_size", kernel_size, rank, 1)
    if output_size is None:
        ratios = () if output_ratio is None else as_tuple(output_ratio, rank)
        if len(ratios) != rank:
            raise ValueError(f"{name}: give an output_size, or one or {rank} of output_ratio")
        output_size = [int(n * ratio) for n, ratio in zip(size, ratios, strict=True)]
    counts = per_axis(name, "output_size", output_size, rank, 1)
    if any(count + taps - 1 > n for count, taps, n in zip(counts, kernel, size, strict=True)):
        raise RuntimeError(f"{name}: {counts} different windows of {kernel} do not fit in {size}")
    wanted = (*x._shape[:2], rank)
    if samples is None:
        samples = rand(wanted, dtype=x.dtype, device=x.device)
    promotion.require_same_dtype(name, x, samples)
    if samples._shape[1:] != wanted[1:] or len(samples) < len(x):
        raise RuntimeError(f"{name}: _random_samples must be {wanted}, not {samples._shape}")
    # An image's samples come with the width's first, and a volume's with the depth's.
    shifts = widened(name, samples.detach()[: len(x)]).split(1, 2)[:: -1 if rank == 2 else 1]
    members = list(map(_fractional_members, shifts, size, kernel, counts))
    values, places = _maxima_among(x, members, counts, return_indices)
    # PyTorch's result is row-major whatever the input's format.
    return with_indices(values, places, input.contiguous())


def _fractional_members(shift: Tensor, size: int, taps: int, count: int) -> Value:
    """Windows at even steps from a random shift, rounded down. The last one ends with the axis."""
    step = (size - taps) / max(count - 1, 1)
    numbers = arange(count, device=shift.device)
    starts = ((numbers + shift) * step).to(dtypes.int64) - (shift * step).to(dtypes.int64)
    starts = starts.where(numbers < count - 1, size - taps).clamp(0, size - taps)
    members = starts.unsqueeze(3) + arange(taps, device=shift.device)
    return dispatch.read(in_shape(members, (*shift._shape[:2], count * taps)))
