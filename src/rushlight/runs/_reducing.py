"""Reduce a tensor, on its device, to the few numbers that are kept of it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.backends.interface import DeviceBlock
from rushlight.backends.memory import Block
from rushlight.engine.flush import block_of
from rushlight.engine.node import leaf
from rushlight.graph import views
from rushlight.graph.complex import AS_REAL
from rushlight.graph.elementwise import absolute, copy, sqrt, where
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.primitive import Array, Shape
from rushlight.graph.shapes import ceil_div, is_dense
from rushlight.graph.value import Value
from rushlight.runs import _media, _plans
from rushlight.runs._format import BINS, HISTOGRAM, MOMENTS
from rushlight.runs._snapshots import Snapshot
from rushlight.tensor.dispatch import Path

#: A histogram counts an evenly spread sample of at most so many elements.
SAMPLE = 2048
#: A parameter with more elements than the first is known by about the second many. Keeping all of
#: its old value would stop it from being updated in place.
LARGEST_KEPT, THINNED = 1 << 22, 1 << 18
#: A picture of feature maps has so many of them, each of at most so many pixels a side.
MAPS, MAP_SIDE = 16, 32

#: What `measure` gives ahead of the sample.
_HEAD = ("count", "non_finite", "mean", "deviation", "magnitude", "minimum", "maximum", "dead")


class Measure(NamedTuple):
    #: If units can die, the axis that counts them.
    unit_axis: int | None = None
    #: Whether zeros are left out, as the rows are that a sparse update has not touched.
    is_sparse: bool = False


def measure(options: Measure, operands: Sequence[Snapshot], *, tiny: bool) -> Block | DeviceBlock:
    """Run `_measured`. Where shape does not matter it is dropped, so that less is compiled."""
    blocks = [block_of(each.base) for each in operands]
    steps = [step.op for each in operands for step in each.path.steps]
    is_whole = set(steps) <= {views.RESHAPE, views.PERMUTE} if len(blocks) == 1 else not steps
    if is_whole and options.unit_axis is None and blocks[0].layout is blocks[-1].layout:
        operands = [Snapshot(leaf(x), Path(), x.layout.shape) for x in map(_flattened, blocks)]
    return _plans.run(_measured, options, operands, tiny=tiny)


def _flattened(block: Block | DeviceBlock) -> Block | DeviceBlock:
    _, shape, strides = block.layout.attrs
    if isinstance(block, Block) and is_dense(shape, strides):
        return Block(block.array.ravel("K"))
    return block


def _measured(options: Measure, order: Shape, x: Value, old: Value | None = None) -> Value:
    """The numbers of `_HEAD` for `x - old`, and then a sample.

    Everything is read as one run of memory, so that tensors of all shapes share a few kernels.
    """
    x = _real(x.permute(*order))
    if old is not None:
        x = x - _real(old.permute(*order)).cast(x.dtype)
    flat = x.reshape((x.numel,))
    size = absolute(flat)
    is_finite = size < math.inf
    counts = is_finite & flat.differs(0) if options.is_sparse else is_finite
    count = counts.cast(x.dtype).sum(0)
    mean = where(counts, flat, 0).sum(0) / count
    magnitude = where(counts, size, 0).sum(0) / count
    least, greatest = where(counts, flat, math.inf).min(0), where(counts, flat, -math.inf).max(0)
    # In units of the magnitude, the squares of gradients that explode or vanish stay in range.
    unit = where(magnitude > 0, magnitude, 1)
    spread = where(counts, (flat - mean) / unit, 0)
    head = [
        count,
        (~is_finite).cast(x.dtype).sum(0),
        mean,
        sqrt((spread * spread).sum(0) / count) * unit,
        magnitude,
        least,
        greatest,
        _dead(x, None if options.unit_axis is None else order.index(options.unit_axis)),
    ]
    # A stride that shares a factor with the shape would visit only some of the channels.
    strides = itertools.count(ceil_div(x.numel, SAMPLE))
    stride = next(each for each in strides if math.gcd(each, x.numel) == 1)
    sample = _every(flat, 0, stride)
    if options.is_sparse:
        sample = where(sample.differs(0), sample, math.nan)
    return CONCATENATE(*head, sample, attrs=0)


def _real(x: Value) -> Value:
    x = AS_REAL(x) if x.dtype.is_complex else x
    return x.cast(x.dtype.computed_as)


def _dead(x: Value, axis: int | None) -> Value:
    """The share of units that are never positive."""
    if axis is None:
        return x.literal(math.nan).reshape((1,))
    units = x.shape[axis]
    greatest = x.reshape((math.prod(x.shape[:axis]), units, math.prod(x.shape[axis + 1 :]))).max(
        0, 2
    )
    return (greatest <= 0).cast(x.dtype).reshape((units,)).mean(0)


def _every(x: Value, axis: int, stride: int) -> Value:
    return x.slice(axis, 0, ceil_div(x.shape[axis], stride), stride)


def thinned(snapshot: Snapshot) -> Snapshot:
    """A large value that has been computed, as a copy of some of its rows. Any other, as it is."""
    if snapshot.numel <= LARGEST_KEPT or snapshot.base.owner is not None:
        return snapshot
    rows = _plans.run(_some_rows, None, [snapshot], tiny=False)
    return Snapshot(leaf(rows), Path(), rows.layout.shape)


def _some_rows(_: None, __: Shape, x: Value) -> Value:
    return copy(_every(x, x.shape.index(max(x.shape)), ceil_div(x.numel, THINNED)))


def feature_maps(_: None, __: Shape, x: Value) -> Value:
    """The first maps of the first example."""
    maps = x.select(0, 0).slice(0, 0, min(x.shape[1], MAPS))
    stride = ceil_div(max(maps.shape[1:]), MAP_SIDE)
    return copy(_every(_every(maps, 1, stride), 2, stride).cast(dtypes.float32))


# The rest runs on the host, on what has been fetched.


def moments_of(results: Sequence[Array]) -> Array:
    """What `measure` gave, as an array of `MOMENTS`."""
    heads = np.array([each[: len(_HEAD)] for each in results], np.float64).reshape(-1, len(_HEAD))
    heads[heads[:, 0] == 0, 2:-1] = np.nan
    moments = np.empty(len(results), MOMENTS)
    with np.errstate(over="ignore"):
        for name, column in zip(_HEAD, heads.T, strict=True):
            moments[name] = column
    moments["count"] += moments["non_finite"]
    return moments


def histograms_of(results: Sequence[Array], moments: Array) -> Array:
    """An array of `HISTOGRAM`, each from its tensor's least finite value to the greatest."""
    histograms = np.zeros(len(results), HISTOGRAM)
    low, high = (np.nan_to_num(moments[name]).astype(np.float64) for name in ("minimum", "maximum"))
    margin = np.where(low == high, np.maximum(abs(low) / 1024, 0.5), 0)
    low, high = low - margin, high + margin
    for counts, result, start, end in zip(histograms["counts"], results, low, high, strict=True):
        sample = result[len(_HEAD) :].astype(np.float64)
        places = (sample[np.isfinite(sample)] - start) * (BINS / (end - start))
        counts[:] = np.bincount(places.clip(0, BINS - 1).astype(np.intp), minlength=BINS)
    with np.errstate(over="ignore"):
        histograms["low"], histograms["high"] = low, high
    return histograms


def picture_of(maps: Array) -> bytes:
    """Feature maps in a grid, each from black at its least value to white at its greatest."""
    maps = np.nan_to_num(maps, posinf=0, neginf=0).astype(np.float64)
    maps -= maps.min((1, 2), keepdims=True)
    maps /= np.maximum(maps.max((1, 2), keepdims=True), np.finfo(np.float64).tiny)
    return _media.png(_media.grid(maps[..., None], columns=4, gap=1))
