"""Gradients that are zero except in a few rows, as a sparse embedding gives.

In a backward pass, one is a vector of row numbers, which may repeat, and a matrix of the rows to
add there. As a tensor it is COO, with one sparse dimension and one dense.
"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight.engine.node import placed
from rushlight.graph import indexing
from rushlight.graph.elementwise import where
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.graph.primitive import Call, Shape
from rushlight.graph.value import Value
from rushlight.tensor import dispatch, metadata
from rushlight.tensor.sparse import layouts, parts, patterns

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


class Rows(NamedTuple):
    """A row-sparse value on its way through a backward pass."""

    ids: Value
    rows: Value
    shape: Shape


def _lookup_gradient(call: Call, g: Value) -> list[Any]:
    ids, rows = indexing.lookup_gradient(call, g)
    if call.attrs is not None and ids.numel:
        # The padding row must not count as touched. Dropping its entries would make a shape
        # depend on data, so their zeros go to a row that is touched anyway, if there is one.
        is_padding = ids.equals(call.attrs)
        other = where(is_padding, -1, ids).max(0)
        ids = where(is_padding & (other >= 0), other, ids)
    return [Rows(ids, rows, call.types[0].shape), None]


SPARSE_EMBEDDING = dataclasses.replace(indexing.EMBEDDING, gradient=_lookup_gradient)


def add(a: Value | Rows, b: Value | Rows) -> Value | Rows:
    if not isinstance(b, Rows):
        return add(b, a)
    if isinstance(a, Rows):
        ids, rows = CONCATENATE(a.ids, b.ids, attrs=0), CONCATENATE(a.rows, b.rows, attrs=0)
        return Rows(ids, rows, a.shape)
    return indexing.scatter_add(a, 0, b.ids.reshape((b.ids.numel, 1)), b.rows.cast(a.dtype))


def densified(g: Any) -> Any:
    return add(g.rows.zeros(g.shape), g) if isinstance(g, Rows) else g


def sparse_tensor(value: Rows) -> Tensor:
    ids, layout = dispatch.wrap(value.ids), metadata.layout.sparse_coo
    pattern = patterns.Pattern(layout, value.shape[:1], len(ids), str(ids.device), (ids,))
    return parts.assemble(pattern, dispatch.wrap(placed(value.rows, ids._storage.device)))


def has_rows(tensor: Tensor) -> bool:
    return parts.sparse_dim(tensor) == 1 and tensor.ndim == 2


def rows_of(tensor: Tensor) -> Rows:
    if not has_rows(tensor):
        raise NotImplementedError(
            "this takes a sparse gradient only if it has one sparse dimension and one dense, "
            "as an embedding's has: call to_dense() first"
        )
    pattern, values = parts.parts_of("grad", tensor)
    return Rows(dispatch.read(pattern.indices[0]), dispatch.read(values), tensor._shape)


def masked_once(dense: Tensor, mask: Tensor) -> Tensor:
    """The elements of `dense` where `mask` has entries. An entry that repeats another is zero."""
    pattern = parts.parts_of("grad", mask).pattern
    values = dispatch.read(layouts.picked_from(dense, pattern))
    first = FIRST_OCCURRENCE(dispatch.read(patterns.positions(pattern)))
    is_first = first.equals(first.iota(pattern.count))
    is_first = is_first.reshape(first.shape + (1,) * (len(values.shape) - 1))
    return parts.assemble(pattern, dispatch.wrap(where(is_first, values, 0)))
