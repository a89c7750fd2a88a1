"""Cut a series down to what a chart can show."""

from __future__ import annotations

from typing import Any

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.runs import Series


def between(series: Series, first: int, last: int) -> Series:
    """With one more point at each side, so that a line reaches the edges of its chart."""
    start = max(int(series.steps.searchsorted(first)) - 1, 0)
    part = slice(start, int(series.steps.searchsorted(last, "right")) + 1)
    return Series(*(column[part] for column in vars(series).values()))


def drawn(series: Series, buckets: int) -> dict[str, Any]:
    """The extremes of each bucket, and its mean: smoothing the extremes would be biased."""
    points = series.downsampled(buckets)
    means = None if len(points) == len(series) else vars(_means(series, buckets))
    return vars(points) | {"count": len(series), "means": means}


def _means(series: Series, buckets: int) -> Series:
    starts = np.arange(0, len(series), -(-len(series) // buckets))
    middles = (starts + np.append(starts[1:], len(series)) - 1) // 2
    values: Array = np.ascontiguousarray(series.values)
    finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        totals = np.add.reduceat(np.where(finite, values, 0), starts)
        means = totals / np.add.reduceat(finite, starts, dtype=np.int64)
    return Series(series.steps[middles], means, series.epochs[middles], series.seconds[middles])
