"""Compute a new table's values a few rows at a time, so that no process ever holds them all.

A new layer's weight is a pending graph, and random numbers are a function of their position. So
the graph can be recorded again for any run of rows, and gives what the whole would have there.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias, cast

from rushlight import dtypes
from rushlight.distributed._servers import placement
from rushlight.distributed._servers.state import Lazy
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node, local, placed, scalar
from rushlight.graph import elementwise, views
from rushlight.graph.placement import HOST, PLACE
from rushlight.graph.primitive import Array, Sizes
from rushlight.graph.sources import IOTA, SCALAR
from rushlight.graph.value import Value
from rushlight.settings import settings
from rushlight.tensor import Tensor, dispatch

#: Records a run of a value's rows. It holds no large pending node, which a flush would compute.
_Recipe: TypeAlias = Callable[[range], Value]


def keep_pending() -> None:
    """Until the next flush, let no amount of pending memory cause one."""
    local.recording.nbytes = -1 << 62


def compiling() -> AbstractContextManager[Any]:
    """Left to itself, the choice of engine would make the last bits depend on a shard's size."""
    return settings.override(engine="compiled") if settings.engine == "auto" else nullcontext()


def of(table: Tensor) -> Lazy:
    """The values, which stay to be had when the table has been given other ones."""
    if table.numel() <= placement.CHUNK or table._storage.value is None:
        return Lazy.of(table)
    known: dict[int, _Recipe] = {}
    recipe = _recipe(dispatch.read(table), known)

    def read(rows: range) -> Array:
        run = range(rows.start, rows[-1] + 1)
        node = cast(Node, recipe(run))
        for each in known.values():
            each.cache_clear()  # type: ignore[attr-defined]
        with compiling():
            return array_of(node)[:: rows.step]

    return Lazy(table._shape, table.dtype, read)


def _recipe(node: Node, known: dict[int, _Recipe]) -> _Recipe:
    if id(node) not in known:
        known[id(node)] = functools.cache(_by_parts(node, known) or _from_whole(node))
    return known[id(node)]


def _by_parts(node: Node, known: dict[int, _Recipe]) -> _Recipe | None:
    if node.owner is None or node.numel <= placement.CHUNK:
        return None
    op, attrs, shape = node.signature.op, node.signature.attrs, node.shape

    def operand(each: Node) -> _Recipe:
        if len(each.shape) == len(shape) and each.shape[0] == shape[0]:
            return _recipe(each, known)
        return lambda _: _on_host(each)  # it is broadcast along the rows

    if op is PLACE:
        return operand(node.operands[0])
    if isinstance(op, elementwise.Elementwise | elementwise.Formula):
        parts = [operand(each) for each in node.operands]
        return lambda rows: op(*[part(rows) for part in parts], attrs=attrs)
    if op is views.EXPAND:
        small = operand(node.operands[0])
        return lambda rows: small(rows).expand((len(rows), *shape[1:]))
    if op is views.RESHAPE and node.operands[0].signature.op is IOTA and node.dtype is dtypes.int64:
        width = math.prod(shape[1:])
        return lambda rows: (
            Node().iota(len(rows) * width) + scalar(rows.start * width, dtypes.int64)
        ).reshape((len(rows), *shape[1:]))
    return _with_row_written(node, known) if op is views.WRITE else None


def _with_row_written(node: Node, known: dict[int, _Recipe]) -> _Recipe | None:
    """For a write to one row, such as the padding's."""
    first, *path = node.signature.attrs
    if first.op is not views.SLICE or (first.attrs.axis, first.attrs.span[1]) != (0, 1):
        return None
    new, *offsets = node.operands[1:]
    shifts, offsets = offsets[: first.offsets], offsets[first.offsets :]
    if any(each.signature.op is not SCALAR for each in shifts):
        return None
    row = first.attrs.span[0] + sum(each.data for each in shifts)
    base = _recipe(node.operands[0], known)

    def record(rows: range) -> Value:
        if row not in rows:
            return base(rows)
        step = views.Step(views.SLICE, first.attrs._replace(span=Sizes((rows.index(row), 1))))
        return views.write(base(rows), (step, *path), offsets, _on_host(new))

    return record


def _from_whole(node: Node) -> _Recipe:
    def record(rows: range) -> Value:
        run = views.Slice(0, 1, Sizes((0, len(rows))))
        return _on_host(views.SLICE(node, scalar(rows.start, dtypes.int64), attrs=run))

    return record


def _on_host(value: Any) -> Value:
    return cast(Value, value if value.kind.device is None else placed(value, HOST))
