"""Turn arrays into the stored form of pictures and histograms."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.runs import _store
from rushlight.tensor import Tensor, dispatch

#: A picture may have so many pixels, a text so many characters, and a histogram so many bins.
MOST_PIXELS, MOST_CHARACTERS, MOST_BINS = 1 << 24, 1 << 20, 1 << 12


def as_array(op: str, values: Any) -> Array:
    """A private copy, in a type that NumPy can compute with."""
    array = np.array(dispatch.peek(values) if isinstance(values, Tensor) else values)
    if array.dtype.kind in "cOSUmM":
        raise TypeError(f"{op}: needs real numbers, got {array.dtype}")
    return array if array.dtype.kind in "biu" or array.itemsize > 2 else array.astype(np.float32)


def channels_last(op: str, image: Array, axes: str) -> Array:
    """One picture as HWC. A batch, which has an axis N, becomes a grid."""
    axes = axes.upper()
    if len(set(axes)) != len(axes) or not {"H", "W"} <= set(axes) <= set("NCHW"):
        raise ValueError(f"{op}: {axes!r} must name H and W, and may name N and C, once each")
    if image.ndim != len(axes):
        raise ValueError(f"{op}: an image of shape {image.shape} does not have the axes {axes}")
    missing = [axis for axis in "NC" if axis not in axes]
    image, axes = image.reshape(image.shape + (1,) * len(missing)), axes + "".join(missing)
    batch = image.transpose([axes.index(axis) for axis in "NHWC"])
    if batch.shape[3] not in (1, 3, 4):
        raise ValueError(f"{op}: needs 1, 3 or 4 channels, and as {axes} this has {batch.shape[3]}")
    if not 0 < (pixels := batch[..., 0].size) <= MOST_PIXELS:
        raise ValueError(f"{op}: an image may have 1 to {MOST_PIXELS:,} pixels, got {pixels:,}")
    return grid(batch)


def grid(batch: Array, columns: int = 8, gap: int = 0) -> Array:
    """NHWC pictures side by side, with so many pixels after each."""
    columns = min(columns, len(batch))
    batch = np.pad(batch, ((0, -len(batch) % columns), (0, gap), (0, gap), (0, 0)))
    _, height, width, channels = batch.shape
    rows = batch.reshape(-1, columns, height, width, channels).swapaxes(1, 2)
    whole = rows.reshape(-1, columns * width, channels)
    return whole[: len(whole) - gap, : whole.shape[1] - gap]


def png(image: Array) -> bytes:
    """An HWC picture of bytes, or of other numbers from 0 to 1."""
    with _store.lock:  # a child that is forked meanwhile would find Pillow half imported
        from PIL import Image

        Image.preinit()

    if image.dtype != np.uint8:
        image = (np.nan_to_num(image.astype(np.float32)).clip(0, 1) * 255).astype(np.uint8)
    pixels = np.ascontiguousarray(image[..., 0] if image.shape[2] == 1 else image)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def histogram(values: Array, bins: Any, most: int | None) -> bytes:
    """The edges and counts of the finite values, with neighbours merged to leave `most` bins."""
    if not values.size:
        raise ValueError("log_histogram: there are no values to count")
    finite = values.astype(np.float64)[np.isfinite(values)]
    if isinstance(bins, str):
        bins = min(len(np.histogram_bin_edges(finite, bins)) - 1, MOST_BINS)
    if (count := bins if np.ndim(bins) == 0 else len(bins) - 1) > MOST_BINS:
        raise ValueError(f"log_histogram: takes up to {MOST_BINS:,} bins, got {count:,}")
    counts, edges = np.histogram(finite, bins)
    starts = np.arange(0, count, math.ceil(count / (most or count)))
    parts = edges[starts], edges[-1:], np.add.reduceat(counts, starts)
    return np.concatenate(parts).astype("<f8").tobytes()
