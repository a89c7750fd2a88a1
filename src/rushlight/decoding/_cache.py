"""Reorder the rows of a nested cache, so that they follow their beams."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import Any

from rushlight import trees
from rushlight.tensor import Tensor


def reordered(cache: Any, batch_axis: Any, rows: Tensor, old_rows: int) -> Any:
    """`batch_axis` nests as the cache does, but an axis or None may stand for a whole part."""
    leaves: list[Any] = []
    nesting = trees.flatten(cache, leaves)
    pairs = zip(leaves, _axes(nesting, batch_axis), strict=True)
    return trees.rebuild(nesting, (_selected(*pair, rows, old_rows) for pair in pairs))


def _axes(nesting: Hashable, batch_axis: Any) -> list[int | None]:
    """One axis for each leaf."""
    is_whole = batch_axis is None or isinstance(batch_axis, int)
    if not isinstance(nesting, tuple):
        if is_whole:
            return [batch_axis]
    else:
        _, keys, children = nesting
        parts = None
        if is_whole:
            parts = [batch_axis] * len(children)
        elif isinstance(batch_axis, dict) and keys is not None and set(keys) == set(batch_axis):
            parts = [batch_axis[key] for key in keys]
        elif isinstance(batch_axis, tuple | list) and keys is None:
            parts = list(batch_axis)
        if parts is not None and len(parts) == len(children):
            return [axis for pair in zip(children, parts, strict=True) for axis in _axes(*pair)]
    raise ValueError(
        f"beam_search: batch_axis {batch_axis!r} does not nest as its part of the cache does; "
        "give an axis, None, or one of those for each entry"
    )


def _selected(leaf: Any, axis: int | None, rows: Tensor, old_rows: int) -> Any:
    if axis is None or leaf is None or isinstance(leaf, numbers.Number | str):
        return leaf
    if not isinstance(leaf, Tensor):
        if not hasattr(leaf, "index_select"):
            raise TypeError(
                f"beam_search: cannot reorder the {type(leaf).__name__} in the cache; give it a "
                "method index_select(axis, rows), or the batch_axis None if all rows share it"
            )
        return leaf.index_select(axis, rows)
    if leaf.ndim == 0:
        return leaf
    if not -leaf.ndim <= axis < leaf.ndim or leaf.shape[axis] != old_rows:
        raise ValueError(
            f"beam_search: the cache holds a tensor of shape {tuple(leaf.shape)}, whose axis "
            f"{axis} does not have the batch's {old_rows} rows; set batch_axis (1 for an LSTM's "
            "state, None for what all rows share)"
        )
    return leaf.index_select(axis, rows.to(leaf.device))
