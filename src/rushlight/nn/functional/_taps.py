"""Tables that say which inputs, with which weights, make each position of a resized axis.

They follow from sizes alone, so NumPy works them out once. Positions are computed in the
precision of the data, as PyTorch's are, since the rounding decides which neighbour is nearest.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from rushlight import dtypes
from rushlight.engine.node import Node, constant
from rushlight.graph.indexing import GATHER
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import Array
from rushlight.graph.resampling import RESAMPLE
from rushlight.graph.shapes import replaced
from rushlight.tensor import Tensor, dispatch

#: Keys's parameter for cubic convolution, and the one that Pillow uses when it antialiases.
SHARP_CUBIC, SMOOTH_CUBIC = -0.75, -0.5

#: Tables for longer axes are large, so only a few of them are kept.
_LONGEST_SHORT_AXIS = 2048

_Options = ParamSpec("_Options")
_Table = TypeVar("_Table")


@dataclass(frozen=True, eq=False)
class Taps:
    """A sparse matrix as `RESAMPLE` takes it, with the length of the axis that it reads."""

    sources: Array
    weights: Array
    size: int

    def _entries(self) -> tuple[Array, Array, Array]:
        """Each position that is read, in order, with its reader and the sum of their weights."""
        used, count = self.sources >= 0, self.sources.shape[1]
        keys, places = np.unique(
            self.sources[used] * count + np.nonzero(used)[1], return_inverse=True
        )
        weights = np.bincount(places, self.weights[used]).astype(self.weights.dtype)
        return keys // count, keys % count, weights

    @functools.cached_property
    def transposed(self) -> "Taps":
        read, readers, weights = self._entries()
        ranks = np.arange(len(read)) - np.searchsorted(read, read)
        shape = ranks.max() + 1, self.size
        result = Taps(np.full(shape, -1), np.zeros(shape, weights.dtype), self.sources.shape[1])
        result.sources[ranks, read], result.weights[ranks, read] = readers, weights
        return result

    @functools.cached_property
    def fixed_point(self) -> tuple["Taps", int]:
        """With weights that fill 16-bit integers, and the number of bits after their point."""
        merged = self.transposed.transposed
        most = merged.weights.max()
        bits = next((n for n in range(22) if most * (2 << n) + 0.5 >= 1 << 15), 22)
        whole = merged.weights * (1 << bits) + np.copysign(0.5, merged.weights)
        return Taps(merged.sources, whole.astype(np.int32), self.size), bits


def table(array: Array, beside: Tensor) -> Node:
    return constant(array, beside._storage.device or HOST)


def resampled(x: Tensor, axis: int, taps: Taps) -> Tensor:
    matrices = [taps] if dispatch.edge(x) is None else [taps, taps.transposed]
    tables = [table(each, x) for matrix in matrices for each in (matrix.sources, matrix.weights)]
    return dispatch.apply(RESAMPLE, (x, *tables), axis)


def picked(x: Tensor, axis: int, positions: Array) -> Tensor:
    """`index_select`, for positions that are known to be in range."""
    line = positions.reshape(replaced((1,) * x.ndim, axis, -1))
    return dispatch.apply(GATHER, (x, table(line, x)), axis)


class Stretch(NamedTuple):
    """How one axis is resized, from `size` to `length`."""

    size: int
    length: int
    precision: dtypes.dtype = dtypes.float32
    #: The factor that the caller gave, if that is to be used in place of `length / size`.
    factor: float | None = None
    align_corners: bool = False

    def step(self) -> Any:
        """The distance between results, in the input's positions."""
        real = self.precision.numpy.type
        if self.align_corners:
            return real(self.size - 1) / real(self.length - 1) if self.length > 1 else real(0)
        return real(1 / self.factor) if self.factor else real(self.size) / real(self.length)

    def at(self, offset: float, shift: float = 0) -> Array:
        """`step * (i + offset) + shift` for each result, rounded once."""
        exact = (np.arange(self.length) + offset) * float(self.step()) + shift
        return exact.astype(self.precision.numpy)

    def centres(self) -> Array:
        """Where each result lies, with the inputs' centres at whole numbers."""
        return self.at(0) if self.align_corners else self.at(0.5, -0.5)


def _cached(
    make: Callable[Concatenate[Stretch, _Options], _Table],
) -> Callable[Concatenate[Stretch, _Options], _Table]:
    short: Callable[..., _Table] = functools.lru_cache(maxsize=128)(make)
    long: Callable[..., _Table] = functools.lru_cache(maxsize=8)(make)

    def cached(stretch: Stretch, /, *args: _Options.args, **kwargs: _Options.kwargs) -> _Table:
        is_short = max(stretch.size, stretch.length) <= _LONGEST_SHORT_AXIS
        return (short if is_short else long)(stretch, *args, **kwargs)

    return cached


@_cached
def nearest(stretch: Stretch, from_centre: bool) -> Array:
    positions: Array = stretch.at(0.5 * from_centre).astype(np.int64).clip(max=stretch.size - 1)
    return positions


@_cached
def repeats_each(stretch: Stretch, from_centre: bool) -> bool:
    """Whether `nearest` takes every input the same number of times."""
    repeated = np.arange(stretch.size).repeat(stretch.length // stretch.size)
    return np.array_equal(nearest(stretch, from_centre), repeated)


def _around(stretch: Stretch, centres: Array) -> tuple[Array, Array]:
    """The input at or before each centre, and how far the centre is past it."""
    before = np.floor(centres).clip(max=stretch.size - 1)
    return before.astype(np.int64), (centres - before).clip(0, 1)


@_cached
def linear(stretch: Stretch) -> Taps:
    before, part = _around(stretch, stretch.centres().clip(min=0))
    sources = np.stack([before, before + 1]).clip(max=stretch.size - 1)
    return Taps(sources, np.stack([1 - part, part]), stretch.size)


def cubic_near(distance: Any, a: float) -> Any:
    """The weight of cubic convolution up to a distance of 1."""
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def cubic_far(distance: Any, a: float) -> Any:
    """The same from 1 to 2."""
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a


def _cubic_weight(distance: Array, a: float) -> Array:
    near: Array = cubic_near(distance, a)
    far: Array = cubic_far(distance, a) * (distance < 2)
    return np.where(distance < 1, near, far)


@_cached
def cubic(stretch: Stretch) -> Taps:
    before, part = _around(stretch, stretch.centres())
    offsets = np.arange(-1, 3)[:, None]
    weights = _cubic_weight(abs(offsets.astype(part.dtype) - part), SHARP_CUBIC)
    return Taps((before + offsets).clip(0, stretch.size - 1), weights, stretch.size)


#: For each mode that can antialias: how far its filter reaches, and its weight at a distance.
FILTERS: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "bilinear": (1, lambda d: (1 - d).clip(min=0)),
    "bicubic": (2, lambda d: _cubic_weight(d, SMOOTH_CUBIC)),
    "lanczos": (3, lambda d: np.sinc(d) * np.sinc(d / 3) * (d < 3)),
}


@_cached
def antialiased(stretch: Stretch, mode: str) -> Taps:
    """A filter that widens with the step, so that shrinking leaves no input out."""
    (reach, weigh), widening = FILTERS[mode], max(float(stretch.step()), 1)
    centres, radius = stretch.at(0.5).astype(np.float64), reach * widening
    first = (centres - radius + 0.5).astype(np.int64).clip(0, stretch.size - 1)
    stop = (centres + radius + 0.5).astype(np.int64).clip(first + 1, stretch.size)
    sources = _spans(first, stop)
    weights = weigh(abs(sources + 0.5 - centres) / widening) * (sources >= 0)
    totals = weights.sum(0)
    weights /= np.where(totals == 0, 1, totals)
    return Taps(sources, weights.astype(stretch.precision.numpy), stretch.size)


def _spans(first: Array, stop: Array) -> Array:
    sources = first + np.arange((stop - first).max())[:, None]
    return np.where(sources < stop, sources, -1)


def _bins(stretch: Stretch) -> Array:
    """The even, perhaps overlapping, windows of adaptive pooling."""
    ends = np.arange(stretch.length + 1) * stretch.size
    return _spans(ends[:-1] // stretch.length, -(-ends[1:] // stretch.length))


@_cached
def bin_means(stretch: Stretch) -> Taps:
    sources = _bins(stretch)
    used = sources >= 0
    return Taps(sources, (used / used.sum(0)).astype(stretch.precision.numpy), stretch.size)


@_cached
def bin_members(stretch: Stretch) -> Array:
    """The positions in one bin after another. A short bin repeats its last one."""
    members: Array = np.maximum.accumulate(_bins(stretch)).T.ravel()
    return members
