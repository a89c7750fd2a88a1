"""Gradients as arrays, and their weighted sum over trainers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.distributed._servers import placement
from rushlight.graph.primitive import Array, Shape
from rushlight.tensor import Tensor, dispatch, exchange, row_sparse
from rushlight.tensor.row_sparse import Rows


class Gradient(NamedTuple):
    values: Array
    #: For a sparse one, the rows that it has, each once.
    ids: Array | None = None

    @classmethod
    def of(cls, grad: Tensor) -> Gradient:
        if not grad.is_sparse:
            return cls(np.atleast_1d(dispatch.peek(grad)))
        ids, rows, _ = row_sparse.rows_of(grad)
        return _merged(dispatch.peek(dispatch.wrap(rows)), dispatch.peek(dispatch.wrap(ids)))

    def within(self, rows: range) -> Gradient:
        """The part for a server, with ids that count its own rows."""
        if self.ids is None:
            return Gradient(self.values[placement.as_slice(rows)])
        found = placement.find(self.ids, rows)
        return Gradient(self.values[found.sought], found.held)

    def named(self, key: str) -> dict[str, Array]:
        """As the arrays of a message."""
        return {key: self.values} | ({} if self.ids is None else {f"ids/{key}": self.ids})

    @classmethod
    def among(cls, arrays: Mapping[str, Array], key: str) -> Gradient:
        return cls(arrays[key], arrays.get(f"ids/{key}"))

    def tensor_for(self, parameter: Tensor) -> Tensor:
        values = exchange.adopted(self.values.astype(parameter.dtype.numpy, copy=False))
        if self.ids is None:
            return values
        ids = dispatch.read(exchange.adopted(self.ids))
        return row_sparse.sparse_tensor(Rows(ids, dispatch.read(values), parameter._shape))


def joined(parts: Sequence[tuple[float, Gradient]], shape: Shape) -> Gradient:
    """The sum of each share times its gradient, in their order. It is sparse if all of them are."""
    scaled = [Gradient(_widened(each.values) * share, each.ids) for share, each in parts]
    ids = [each.ids for each in scaled if each.ids is not None]
    if len(ids) == len(scaled):
        return _merged(np.concatenate([each.values for each in scaled]), np.concatenate(ids))
    total = np.zeros(shape, scaled[0].values.dtype)
    for each in scaled:
        total[... if each.ids is None else each.ids] += each.values
    return Gradient(total)


def sum_of_squares(values: Array) -> float:
    return float(np.square(np.abs(_widened(values)), dtype=np.float64).sum())


def _widened(values: Array) -> Array:
    dtype = dtypes.from_numpy(values.dtype)
    return values if dtype.is_complex else values.astype(dtype.computed_as.numpy, copy=False)


def _merged(rows: Array, ids: Array) -> Gradient:
    """Rows of one id are added in their order."""
    distinct, places = np.unique(ids, return_inverse=True)
    rows, width = _widened(rows), rows.shape[1]
    totals = np.zeros((len(distinct), width), rows.dtype)
    # On vectors `at` is many times quicker than on matrices.
    elements = places[:, None] * width + np.arange(width)
    np.add.at(totals.reshape(-1), elements.reshape(-1), rows.reshape(-1))
    return Gradient(totals, distinct)
