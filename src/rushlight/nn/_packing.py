"""Sequences of different lengths, stored without their padding."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.nn.functional import embedding
from rushlight.tensor import Tensor, dispatch, factories


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """`data` holds the first element of every sequence, longest first, then the second, and so on.

    `batch_sizes`, on the CPU, says how many sequences have each position. `sorted_indices` gives
    the place in the batch of the longest, the next longest and so on; None means in that order.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if not batch_sizes.is_cpu:
            raise ValueError("PackedSequence: batch_sizes must be on the CPU")
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        data = self.data.to(*args, **kwargs)
        orders = [None if each is None else each.to(data.device) for each in self[2:]]
        return self if data is self.data else PackedSequence(data, self.batch_sizes, *orders)

    def cpu(self) -> PackedSequence:
        return self.to("cpu")

    def cuda(self, device: int | None = None) -> PackedSequence:
        return self.to("cuda" if device is None else device)

    def float(self) -> PackedSequence:
        return self.to(dtypes.float32)

    def double(self) -> PackedSequence:
        return self.to(dtypes.float64)

    def half(self) -> PackedSequence:
        return self.to(dtypes.float16)

    def long(self) -> PackedSequence:
        return self.to(dtypes.int64)

    def pin_memory(self) -> PackedSequence:
        return self

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda


class Positions:
    """Where each packed row lies in a (T, B) grid whose batch is in its original order.

    It is all worked out in NumPy, so packing adds only a gather to the pending work.
    """

    def __init__(self, batch_sizes: Array, order: Array | None, device: Any) -> None:
        turns, batch = len(batch_sizes), int(batch_sizes[0])
        times, ranks = np.nonzero(np.arange(batch) < batch_sizes[:, None])
        self._times, self._columns = times, ranks if order is None else order[ranks]
        self._grid, self._device = (turns, batch), device
        self._active = np.zeros(self._grid, np.bool_)
        self._active[times, self._columns] = True

    @classmethod
    def of(cls, packed: PackedSequence) -> Positions:
        sizes, order = dispatch.peek(packed.batch_sizes), packed.sorted_indices
        if not len(sizes) or sizes.sum() != len(packed.data) or (np.diff(sizes) > 0).any():
            raise RuntimeError(
                f"PackedSequence: batch_sizes must fall, and add up to its {len(packed.data)} rows"
            )
        return cls(sizes, None if order is None else dispatch.peek(order), packed.data.device)

    def lengths(self) -> Tensor:
        return factories.tensor(self._active.sum(0, np.int64), device="cpu")

    def active(self) -> Tensor:
        """(T, B, 1) truth values."""
        return factories.tensor(self._active[..., None], device=self._device)

    def spread(self, data: Tensor) -> Tensor:
        """From packed rows to the grid. Where a sequence has ended, its first row stands."""
        rows = np.zeros(self._grid, np.int64)
        rows[self._times, self._columns] = np.arange(len(self._times))
        return self._rows(data, np.where(self._active, rows, rows[0]))

    def collect(self, padded: Tensor) -> Tensor:
        """From a grid, which may be longer and wider, to packed rows."""
        return self._rows(padded.flatten(0, 1), self._times * padded.shape[1] + self._columns)

    def _rows(self, data: Tensor, index: Array) -> Tensor:
        table = data if data.ndim == 2 else data.reshape(len(data), data.shape[1:].numel())
        picked = embedding(factories.tensor(index, device=self._device), table)
        return picked.reshape(*index.shape, *data.shape[1:])
