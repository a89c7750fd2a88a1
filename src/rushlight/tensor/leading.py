"""A short cut for `x[i]` and `x[i:j]` without history, and for stacking many of those.

Datasets do this for every sample, and the general way costs several times as much.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.engine.node import local
from rushlight.engine.trace import traces
from rushlight.graph import views
from rushlight.graph.primitive import Array, Shape
from rushlight.tensor import core, cursor, dispatch, geometry
from rushlight.tensor.strides import Strides

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

#: A longer path may have to be shortened, which is left to the general way.
_MOST_STEPS = 8


def view(input: Tensor, key: Any) -> Tensor | None:
    """What `Cursor` would make of an integer or a slice, or None if this is no simple case."""
    if traces or input._sparse is not None or not input._shape or dispatch.edge(input) is not None:
        return None
    size = input._shape[0]
    if key.__class__ is slice:
        start, stop, step = key.indices(size)
        length = stop - start
        is_simple = step == 1 and 0 < length < size
    else:
        start, length = int(key), None
        is_simple = 0 <= start < size and size > 1
    inherited = input._view
    if not is_simple or (inherited is not None and len(inherited.path.steps) > _MOST_STEPS):
        return None
    at, stride = _rows(input._shape, input._strides, input.dtype, length)
    own = dispatch.Path(at.steps, (start,))
    if inherited is None:
        made = dispatch.View(own, start * stride)
    else:
        path, route = cursor.continued(inherited, own)
        made = dispatch.View(path, inherited.offset + start * stride)
    if not local.recording.grad_enabled or (inherited is not None and inherited.made_without_grad):
        made.made_without_grad = True
    elif inherited is None or inherited.base is None:
        made.base, made.route = input, own
    else:
        made.base, made.route = inherited.base, route
        made.seen = inherited.base._edge
    return cursor.alias(input, made, at.shape, at.layout)


@functools.lru_cache(maxsize=1024)
def _rows(
    shape: Shape, layout: Strides, dtype: dtypes.dtype, length: int | None
) -> tuple[geometry.Geometry, int]:
    """The geometry of so many rows, or of one, and the distance between rows."""
    whole = geometry.start(shape, layout, dtype)
    at = geometry.selected(whole, 0) if length is None else geometry.sliced(whole, 0, length, 1)
    return at, whole.strides[0]


def stacked(tensors: Sequence[Any]) -> Array | None:
    """By one gather, the values of views that differ only in the row at which they start.

    None for any other tensors, and for those with history.
    """
    storage, (steps, offsets) = tensors[0]._storage, dispatch.path_of(tensors[0])
    before = steps[: -2 if steps and steps[-1].op is views.RESHAPE else -1]
    cut = steps[len(before)] if steps else None
    if cut is None or cut.op is not views.SLICE or (*cut.attrs[:2], cut.offsets) != (0, 1, 1):
        return None
    fixed, starts = offsets[:-1], []
    for each in tensors:
        if not isinstance(each, core.Tensor) or each._storage is not storage or not each._view:
            return None
        own_steps, own_offsets = each._view.path
        if own_steps != steps or own_offsets[:-1] != fixed or dispatch.edge(each) is not None:
            return None
        starts.append(own_offsets[-1])
    first, length = cut.attrs.span
    rows = np.add.outer(starts, np.arange(first, first + length))
    gathered = np.ascontiguousarray(storage.peek(before, fixed)[rows])
    return gathered.reshape(len(tensors), *tensors[0]._shape)
