"""Resize signals, images and volumes by interpolation."""

import math
import numbers
import warnings
from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.graph.primitive import Shape
from rushlight.graph.shapes import replaced
from rushlight.nn._arguments import PerAxis
from rushlight.nn.functional import _taps
from rushlight.nn.functional._shared import widened
from rushlight.nn.functional._spatial import (
    MANY_CHANNELS,
    as_given,
    batched,
    channels_to_end,
    channels_to_front,
)
from rushlight.nn.functional.adaptive_pooling import adaptive_means
from rushlight.tensor import Tensor, arguments, promotion
from rushlight.tensor.viewing import in_shape

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Factors = float | Sequence[float]

_NEAREST = ("nearest", "nearest-exact")
#: The modes that blend neighbours, with the number of spatial axes that each takes.
_BLENDING = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}


def interpolate(
    input: Tensor,
    size: PerAxis | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the axes after the channels of (N, C, *), to a `size` or by a `scale_factor`.

    | `mode`                      | A result is                                    |
    |-----------------------------|------------------------------------------------|
    | nearest, nearest-exact      | The input under its first edge, or its centre  |
    | linear, bilinear, trilinear | A blend of 2 neighbours along each axis        |
    | bicubic, lanczos            | A blend of 4, or 6. Only for images            |
    | area                        | The mean of the inputs that it covers          |

    `align_corners` lines up the centres of the first and last elements, in place of their outer
    edges. `antialias` widens the blend when an image shrinks. A `scale_factor` also places the
    results, unless `recompute_scale_factor` says to use the ratio of the rounded sizes.
    """
    promotion.require_tensors("interpolate", input)
    rank = input.ndim - 2
    counts, factors = _targets(input._shape[2:], size, scale_factor, recompute_scale_factor)
    _check_mode(mode, input._shape, align_corners, antialias)
    batched("interpolate", input, rank)
    if min(counts) < 1:
        raise RuntimeError(f"interpolate: cannot resize {input._shape[2:]} to {counts}")
    arguments.new_shape("interpolate", (*input._shape[:2], *counts))
    if mode == "area":
        return adaptive_means("interpolate", input, counts, rank)

    is_bytes = input.dtype is dtypes.uint8 and (mode in _NEAREST or rank == 2)
    x = input if is_bytes else widened("interpolate", input)
    precision = x.dtype if not is_bytes else dtypes.float32 if mode in _NEAREST else dtypes.float64
    is_moved = input._shape[1] >= MANY_CHANNELS
    x = channels_to_end(x) if is_moved else x
    for n in reversed(range(rank)):
        axis = n + (1 if is_moved else 2)
        stretch = _taps.Stretch(
            x._shape[axis], counts[n], precision, factors[n], bool(align_corners)
        )
        x = _resized(x, axis, stretch, mode, antialias)
    x = channels_to_front(x) if is_moved else in_shape(x, x._shape)
    return as_given(promotion.as_dtype(x, input.dtype), input)


def _targets(
    old: Shape, size: PerAxis | None, scale_factor: Factors | None, recompute: bool | None
) -> tuple[Shape, Sequence[float | None]]:
    """The new sizes, and the factor that places the results along each axis, if one does."""
    given = scale_factor if size is None else size
    if given is None or (size is not None and scale_factor is not None):
        raise ValueError("interpolate: give either size or scale_factor")
    listed: Sequence[Any] = tuple(given) if isinstance(given, tuple | list) else (given,) * len(old)
    if len(listed) != len(old):
        raise ValueError(f"interpolate: {given} does not have one entry for each axis of {old}")
    if size is not None:
        if recompute:
            raise ValueError("interpolate: recompute_scale_factor needs a scale_factor, not a size")
        return arguments.integers("interpolate", (listed,)), [None] * len(old)
    if not all(isinstance(each, numbers.Real) for each in listed):
        raise TypeError(f"interpolate: scale_factor must be numbers, not {given!r}")
    if not all(map(math.isfinite, listed)):
        raise RuntimeError(f"interpolate: scale_factor must be finite, not {given}")
    factors = list(map(float, listed))
    counts = tuple(math.floor(n * factor) for n, factor in zip(old, factors, strict=True))
    return counts, [None] * len(old) if recompute else factors


def _check_mode(mode: str, shape: Shape, align_corners: bool | None, antialias: bool) -> None:
    rank, picks = len(shape) - 2, mode in (*_NEAREST, "area")
    if picks and align_corners is not None:
        raise ValueError(f"interpolate: mode={mode!r} takes no align_corners; leave it out")
    if antialias and (mode not in _taps.FILTERS or rank != 2):
        raise ValueError(
            f"interpolate: antialias is for (N, C, H, W) images in the modes "
            f"{', '.join(_taps.FILTERS)}, not for {shape} in mode={mode!r}"
        )
    if not picks and mode not in _BLENDING:
        modes = ", ".join([*_NEAREST, "area", *_BLENDING])
        raise NotImplementedError(f"interpolate: mode is one of {modes}, not {mode!r}")
    if rank not in ((1, 2, 3) if picks else (_BLENDING[mode],)):
        axes = "1 to 3" if picks else _BLENDING[mode]
        raise NotImplementedError(
            f"interpolate: mode={mode!r} takes a batch, channels and {axes} more axes, not {shape}"
        )
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("interpolate: mode='lanczos' needs antialias=True and no align_corners")


def _resized(x: Tensor, axis: int, stretch: _taps.Stretch, mode: str, antialias: bool) -> Tensor:
    keeps_size = stretch.length == stretch.size
    if keeps_size and stretch.step() == 1:
        return x
    if mode in _NEAREST:
        if not _taps.repeats_each(stretch, mode == "nearest-exact"):
            return _taps.picked(x, axis, _taps.nearest(stretch, mode == "nearest-exact"))
        repeats = replaced(x._shape, axis, stretch.size, stretch.length // stretch.size)
        repeated = x.unsqueeze(axis + 1).expand(repeats)
        return in_shape(repeated, replaced(x._shape, axis, stretch.length))
    # A factor too near 1 to change the size moves nothing, except in PyTorch's bicubic floats.
    if keeps_size and (mode != "bicubic" or antialias or x.dtype is dtypes.uint8):
        return x
    if antialias:
        taps = _taps.antialiased(stretch, mode)
    else:
        taps = _taps.cubic(stretch) if mode == "bicubic" else _taps.linear(stretch)
    if x.dtype is not dtypes.uint8:
        return _taps.resampled(x, axis, taps)
    taps, bits = taps.fixed_point
    sums = _taps.resampled(x.to(dtypes.int32), axis, taps)
    return ((sums + (1 << bits - 1)) >> bits).clamp(0, 255).to(dtypes.uint8)


def _warn_of_old_name(name: str) -> None:
    warnings.warn(f"{name} is deprecated; use interpolate", stacklevel=3)


def upsample(
    input: Tensor,
    size: PerAxis | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """An older name for `interpolate`."""
    _warn_of_old_name("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: PerAxis | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """An older name for `interpolate` in its default mode."""
    _warn_of_old_name("upsample_nearest")
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: PerAxis | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """An older name for `interpolate` with `mode="bilinear", align_corners=True`."""
    _warn_of_old_name("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)
