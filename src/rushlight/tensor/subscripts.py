"""`tensor[key]` and `tensor[key] = value`.

Integers, slices, None and the ellipsis make a view. Index tensors, masks and lists are then
applied to that view together, as one gather or scatter over the axes that they index.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.engine import execute
from rushlight.graph import views
from rushlight.graph.indexing import GATHER, SCATTER, SCATTER_ADD
from rushlight.graph.primitive import Shape
from rushlight.graph.shapes import broadcast, inverse, picked
from rushlight.tensor import (
    core,
    dispatch,
    factories,
    leading,
    promotion,
    selecting,
    strides,
    viewing,
)
from rushlight.tensor.cursor import Cursor

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

_PLAIN_KEYS = frozenset([int, slice, np.int64])
_VIEW_KEYS = _PLAIN_KEYS | {type(None), type(...)}


def getitem(input: Tensor, key: Any) -> Tensor:
    if key.__class__ in _PLAIN_KEYS and (row := leading.view(input, key)) is not None:
        return row
    view, indices = _basic(input, key)
    if not indices:
        return view
    selection = _Selection(view, indices)
    rows = dispatch.apply(GATHER, (selection.merged(), selection.positions), selection.axis)
    return dispatch.restrided(viewing.in_shape(rows, selection.shape), selection.strides())


def setitem(input: Tensor, key: Any, value: Any) -> None:
    if isinstance(value, np.ndarray) or not promotion.is_operand(value):
        raise TypeError(f"cannot assign a {type(value).__name__} to a tensor; wrap it in tensor()")
    view, indices = _basic(input, key)
    if indices:
        _put(view, indices, value, accumulate=False)
    elif not isinstance(value, core.Tensor):
        view.fill_(value)
    elif not _is_same(view, value):  # as it is at the end of `x[i] += y`
        view.copy_(_without_leading_ones(value, view.ndim))


def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """A copy after `[indices] = values`. With `accumulate` they are added, repeats included."""
    return index_put_(input.clone(), indices, values, accumulate)


def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    promotion.require_tensors("index_put", values)
    view, chosen = _basic(input, tuple(indices))
    if chosen:
        _put(view, chosen, values, accumulate=accumulate)
    else:
        view.copy_(view + values if accumulate else values)
    return input


def _is_same(view: Tensor, other: Tensor) -> bool:
    """Whether two tensors are the same elements with the same history."""
    if view._storage is not other._storage or view._view is None or other._view is None:
        return False
    return (
        view._view.base is other._view.base
        and not other._requires_grad
        and view._view.made_without_grad == other._view.made_without_grad
        and (view._shape, view._strides) == (other._shape, other._strides)
        and view._view.offset == other._view.offset
    )


def _without_leading_ones(value: Tensor, ndim: int) -> Tensor:
    extra = value.ndim - ndim
    removable = extra > 0 and all(size == 1 for size in value._shape[:extra])
    return value.reshape(value._shape[extra:]) if removable else value


def _items(key: Any) -> list[Any]:
    """The parts of a key, with all that indexes by position or by mask made a tensor."""
    if isinstance(key, list) and len(key) < 32:
        nested = core.Tensor, Sequence, slice, np.ndarray
        if any(each is None or each is ... or isinstance(each, nested) for each in key):
            key = tuple(key)  # an old spelling that PyTorch still honours
    items = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, list | tuple | range | np.ndarray | bool | np.bool_):
            item = factories.tensor(item, device="cpu")
            item = item.long() if item.numel() == 0 and item.is_floating_point() else item
        if isinstance(item, core.Tensor):
            if item.dtype.is_inexact:
                raise IndexError(
                    f"an index tensor must hold integers or truth values, not {item.dtype}"
                )
            if item.dtype is dtypes.uint8:
                item = item.bool()
            elif not item._shape and item.dtype is not dtypes.bool and not dispatch.is_tracing():
                item = item.item()
        elif not (item is None or item is ... or isinstance(item, slice | int | np.integer)):
            raise IndexError(f"a tensor cannot be indexed by a {type(item).__name__}")
        items.append(item)
    return items


def _consumed(item: Any) -> int:
    if isinstance(item, core.Tensor) and item.dtype is dtypes.bool:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _basic(input: Tensor, key: Any) -> tuple[Tensor, dict[int, Tensor]]:
    """The view that a key selects, and the index tensors by the first axis that each applies to."""
    items: Sequence[Any] = key if key.__class__ is tuple else (key,)
    if _VIEW_KEYS.issuperset(map(type, items)):
        unnamed = len(input._shape) - len(items) + items.count(None) + items.count(...)
    else:
        items = _items(key)
        unnamed = input.ndim - sum(map(_consumed, items))
    if unnamed < 0:
        raise IndexError(f"too many indices for a tensor of shape {input._shape}")
    at, axis, indices = Cursor(input), 0, {}
    for item in items:
        if item is ...:
            axis, unnamed = axis + unnamed, 0
        elif item is None:
            at.unsqueeze(axis)
            axis += 1
        elif item.__class__ is slice:
            start, stop, step = item.indices(at.shape[axis])
            if step < 0:
                raise ValueError("the step of a slice must be positive; to reverse, use flip")
            at.slice(axis, start, len(range(start, stop, step)), step)
            axis += 1
        elif not isinstance(item, core.Tensor):
            at.select(axis, viewing.position("index", item, axis, at.shape[axis]))
        else:
            if item.dtype is dtypes.bool and not item._shape:
                at.unsqueeze(axis)
                item = item.unsqueeze(0)
            covered = at.shape[axis : axis + _consumed(item)]
            if item.dtype is dtypes.bool and item._shape != covered:
                raise IndexError(f"a mask of shape {item._shape} cannot index sizes {covered}")
            indices[axis] = item
            axis += len(covered)
    return at.tensor(), indices


class _Selection:
    """Index tensors as one index into the axes that they apply to, merged into one."""

    def __init__(self, view: Tensor, given: dict[int, Tensor]) -> None:
        self._view = view
        self._indices: dict[int, Tensor] = {}
        for axis, item in given.items():
            parts = selecting.nonzero(item, as_tuple=True) if item.dtype is dtypes.bool else [item]
            self._indices |= enumerate(parts, axis)
        axes = list(self._indices)
        try:
            self._common = broadcast("index", *(each._shape for each in self._indices.values()))
        except RuntimeError as error:
            raise IndexError(str(error)) from None
        # Indexed axes that are not neighbours move to the front.
        self.axis = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        others = [axis for axis in range(view.ndim) if axis not in axes]
        self._before, self._after = others[: self.axis], others[self.axis :]
        self._order = (*self._before, *axes, *self._after)
        self.shape = self.around(*self._common)
        flat = None
        for axis, index in self._indices.items():
            size = view._shape[axis]
            if 0 not in self._common:
                index = selecting.checked("index", index, axis, size, IndexError, low=-size)
            index = _brought(index, view)
            index = index.long().where(index >= 0, index.long() + size)
            flat = index if flat is None else flat * size + index
        assert flat is not None
        count = math.prod(self._common)
        self.positions = flat.reshape((*[1] * len(self._before), count, *[1] * len(self._after)))

    def around(self, *sizes: int) -> Shape:
        """The view's shape with these in place of the indexed axes."""
        return (
            *picked(self._view._shape, self._before),
            *sizes,
            *picked(self._view._shape, self._after),
        )

    def merged(self) -> Tensor:
        """A view where the strides allow one, so that shared memory is read in place."""
        if len(self._indices) == 1:
            return self._view
        size = math.prod(self._view._shape[axis] for axis in self._indices)
        return self._view.permute(self._order).reshape(self.around(size))

    def unmerged(self, merged: Tensor) -> Tensor:
        if len(self._indices) == 1:
            return merged
        moved = viewing.in_shape(merged, picked(self._view._shape, self._order))
        return dispatch.apply(views.PERMUTE, (moved,), inverse(self._order))

    def strides(self) -> strides.Strides:
        """PyTorch orders the result by the source's other axes first, then by the indices."""
        if self._view._strides is None and all(x._strides is None for x in self._indices.values()):
            return None
        own = self._view.stride()
        source = (*picked(own, self._before), *[0] * len(self._common), *picked(own, self._after))
        padded = (*[1] * len(self._before), *self._common, *[1] * len(self._after))
        spread = [viewing.expanded(x, self._common).view(padded) for x in self._indices.values()]
        guides = [(padded, x.stride()) for x in spread]
        return strides.following(self.shape, ((self.shape, source), *guides))


def _brought(index: Tensor, view: Tensor) -> Tensor:
    """An index on the CPU serves a tensor on any device."""
    index = dispatch.moved(index, view._storage.device) if index.is_cpu else index
    dispatch.require_same_device("index", view, index)
    return index


def _put(view: Tensor, indices: dict[int, Tensor], value: Any, *, accumulate: bool) -> None:
    (axis, mask), *others = indices.items()
    single = not isinstance(value, core.Tensor) or value.numel() == 1
    if isinstance(value, core.Tensor) and not single:
        promotion.require_same_dtype("index_put", view, value)
    if mask.dtype is dtypes.bool and single and not others and not accumulate:
        # The count of chosen elements is not needed, so nothing has to be flushed.
        spread = _brought(mask, view).reshape(mask._shape + (1,) * (view.ndim - axis - mask.ndim))
        filler = value.reshape(()) if isinstance(value, core.Tensor) else value
        with execute.lock:
            view.masked_fill_(spread, filler)
        return
    selection = _Selection(view, indices)
    new = _without_leading_ones(
        factories.as_operand_tensor(value, view.dtype), len(selection.shape)
    )
    new = dispatch.moved(new, view._storage.device) if single else new
    if broadcast("index_put", selection.shape, new._shape) != selection.shape:
        raise RuntimeError(f"index_put: values of shape {new._shape} do not fit {selection.shape}")
    rows = viewing.expanded(new, selection.shape).reshape(
        selection.around(selection.positions.numel())
    )
    # This stores the whole view, other parts of which threads and processes may be writing.
    with execute.lock, view._storage.updating():
        operands = selection.merged(), selection.positions, rows
        changed = dispatch.apply(SCATTER_ADD if accumulate else SCATTER, operands, selection.axis)
        dispatch.assign("index_put_", view, selection.unmerged(changed))
