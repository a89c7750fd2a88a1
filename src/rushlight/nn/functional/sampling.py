"""Read images and volumes at positions that a grid names, as spatial transformers do."""

import math
import warnings
from collections.abc import Sequence

from rushlight import dtypes
from rushlight.graph.indexing import GATHER
from rushlight.nn.functional._shared import widened
from rushlight.nn.functional._spatial import MANY_CHANNELS, channels_to_end, channels_to_front
from rushlight.nn.functional._taps import SHARP_CUBIC, cubic_far, cubic_near
from rushlight.tensor import Tensor, arguments, dispatch, promotion
from rushlight.tensor.autocasting import in_float32
from rushlight.tensor.factories import arange
from rushlight.tensor.viewing import in_shape

__all__ = ["affine_grid", "grid_sample"]

_MODES = ("bilinear", "nearest", "bicubic")
_PADDING_MODES = ("zeros", "border", "reflection")


def _aligns_corners(name: str, given: bool | None) -> bool:
    if given is None:
        warnings.warn(f"{name}: align_corners is not given, and is taken as False", stacklevel=3)
    return bool(given)


@in_float32
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Interpolate (N, C, H, W) at each (x, y) of an (N, H', W', 2) grid, giving (N, C, H', W').

    Volumes take a grid of (x, y, z). -1 and 1 are the input's outer edges, or with `align_corners`
    the centres of its first and last elements. `padding_mode` says what lies beyond them.
    """
    for option, given, known in (
        ("mode", mode, _MODES),
        ("padding_mode", padding_mode, _PADDING_MODES),
    ):
        if given not in known:
            raise ValueError(f"grid_sample: {option} is one of {', '.join(known)}, not {given!r}")
    aligned = _aligns_corners("grid_sample", align_corners)
    promotion.require_floats("grid_sample", input, grid)
    rank = input.ndim - 2
    if (
        rank not in (2, 3)
        or grid.ndim != input.ndim
        or grid._shape[:: rank + 1] != (len(input), rank)
    ):
        raise RuntimeError(
            "grid_sample: expected (N, C, H, W) with a grid of (N, H', W', 2), or (N, C, D, H, W) "
            f"with (N, D', H', W', 3), got {input._shape} with {grid._shape}"
        )
    batch, channels, *size = input._shape
    if 0 in size or (mode == "bicubic" and rank == 3):
        raise RuntimeError(f"grid_sample: cannot sample {input._shape} with mode={mode!r}")

    # Every tap of every point is read by one gather, so the gradient is one scatter.
    count = math.prod(grid._shape[1:-1])
    points = in_shape(widened("grid_sample", grid), (batch, 1, count, rank)).unbind(3)
    index, weight, inside = _taps_along(points[-1], size[0], mode, padding_mode, aligned)
    for point, length in zip(points[-2::-1], size[1:], strict=True):
        places, share, valid = _taps_along(point, length, mode, padding_mode, aligned)
        shape = batch, index._shape[1] * places._shape[1], count
        index = in_shape(index.unsqueeze(2) * length + places.unsqueeze(1), shape)
        weight = in_shape(weight.unsqueeze(2) * share.unsqueeze(1), shape)
        inside = in_shape(inside.unsqueeze(2) & valid.unsqueeze(1), shape)
    x = in_shape(widened("grid_sample", input), (batch, channels, math.prod(size)))
    blended = _blended(x, index, weight, inside).to(input.dtype)
    return in_shape(blended, (batch, channels, *grid._shape[1:-1]))


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sample` with its modes as numbers, as PyTorch has it at the top level."""
    if not (0 <= interpolation_mode < len(_MODES) and 0 <= padding_mode < len(_PADDING_MODES)):
        raise RuntimeError(
            f"grid_sampler: modes are 0, 1 or 2, not {interpolation_mode} and {padding_mode}"
        )
    modes = _MODES[interpolation_mode], _PADDING_MODES[padding_mode]
    return grid_sample(input, grid, *modes, align_corners)


def _blended(x: Tensor, index: Tensor, weight: Tensor, inside: Tensor) -> Tensor:
    """From (N, C, positions) to (N, C, points), given tables of (N, taps, points)."""
    is_moved = x._shape[1] >= MANY_CHANNELS
    x, axis, across = (channels_to_end(x), 1, 3) if is_moved else (x, 2, 1)
    line = index.unsqueeze(across).flatten(axis, axis + 1)
    taps = dispatch.apply(GATHER, (x, line), axis).unflatten(axis, index._shape[1:])
    sums = (taps.where(inside.unsqueeze(across), 0) * weight.unsqueeze(across)).sum(axis)
    return channels_to_front(sums) if is_moved else sums


def _taps_along(
    point: Tensor, size: int, mode: str, padding_mode: str, aligned: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """For (N, 1, points) coordinates, the (N, taps, points) positions, weights and which exist."""
    at = (point + 1) * ((size - 1) / 2) if aligned else (point + 1) * (size / 2) - 0.5
    if mode != "bicubic":
        at = _brought_inside(at, size, padding_mode, aligned)
    if mode == "nearest":
        # The weight is 1, with a history that gives the grid a gradient of zeros.
        places, weights = at.round(), at.where(at.new_zeros((), dtype=dtypes.bool), 1)
    else:
        before = at.detach().floor()
        first, stop = (0, 2) if mode == "bilinear" else (-1, 3)
        offsets = arange(first, stop, dtype=at.dtype, device=at.device).unsqueeze(1)
        places, part = before + offsets, at - before
        distance = (offsets - part).where(offsets > 0, part - offsets)
        if mode == "bilinear":
            weights = 1 - distance
        else:
            near, far = cubic_near(distance, SHARP_CUBIC), cubic_far(distance, SHARP_CUBIC)
            weights = near.where((offsets == 0) | (offsets == 1), far)
            places = _brought_inside(places, size, padding_mode, aligned)
    inside = (places >= 0) & (places < size)
    return places.where(inside, 0).to(dtypes.int64), weights, inside


def _brought_inside(at: Tensor, size: int, padding_mode: str, aligned: bool) -> Tensor:
    """Positions after padding. Those on or beyond a border get no gradient."""
    if padding_mode == "zeros":
        return at
    low, span = (0, size - 1) if aligned else (-0.5, size)
    if padding_mode == "reflection" and span:
        folded = (at - low).abs().fmod(2 * span)
        at = folded.where(folded <= span, 2 * span - folded) + low
    at = at.where(at > 0, 0)
    return at.where(at < size - 1, size - 1)


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """The grid that samples a result of `size` through (N, 2, 3) or (N, 3, 4) affine maps."""
    aligned = _aligns_corners("affine_grid", align_corners)
    promotion.require_tensors("affine_grid", theta)
    shape = arguments.integers("affine_grid", (size,))
    rank = len(shape) - 2
    if rank not in (2, 3):
        raise NotImplementedError(
            f"affine_grid: size is (N, C, H, W) or (N, C, D, H, W), not {shape}"
        )
    if not theta.is_floating_point() or theta._shape[1:] != (rank, rank + 1) or min(shape[2:]) < 1:
        raise ValueError(
            f"affine_grid: needs a positive size and floats of shape (N, {rank}, {rank + 1}), "
            f"got {shape} and {theta.dtype} of shape {theta._shape}"
        )
    if len(theta) != shape[0]:
        raise RuntimeError(f"affine_grid: {len(theta)} maps do not fit a batch of {shape[0]}")
    maps = in_shape(widened("affine_grid", theta), (shape[0], *(1,) * rank, rank, rank + 1))
    *columns, grid = maps.unbind(-1)
    for behind, (column, length) in enumerate(zip(columns, shape[:1:-1], strict=True), 1):
        steps = arange(1 - length, length, 2, dtype=maps.dtype, device=maps.device)
        centres = steps / max(length - aligned, 1)
        grid = grid + column * in_shape(centres, (length, *(1,) * behind))
    return in_shape(grid.to(theta.dtype), grid._shape)
