"""Make a view: follow its sizes, strides and offset together with the path that reaches it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rushlight import dtypes
from rushlight.engine.node import local
from rushlight.engine.trace import traces
from rushlight.graph import views
from rushlight.graph.primitive import Array, Primitive, Shape, Sizes
from rushlight.graph.shapes import is_dense, memory_order
from rushlight.graph.views import Step
from rushlight.tensor import core, dispatch, geometry, strides

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor
    from rushlight.tensor.dispatch import Path, View

#: A longer path is replaced by one step that uses the view's strides.
_LONGEST_PATH = 12


class Cursor:
    __slots__ = ("_at", "_offsets", "_source", "offset")

    def __init__(self, tensor: Tensor) -> None:
        if traces or tensor._sparse is not None:
            dispatch.notice(tensor)
        self._source, self._at = (
            tensor,
            geometry.start(tensor._shape, tensor._strides, tensor.dtype),
        )
        self.offset = 0 if tensor._view is None else tensor._view.offset
        self._offsets: tuple[int, ...] = ()

    @property
    def shape(self) -> Shape:
        return self._at.shape

    @property
    def strides(self) -> Shape:
        return self._at.strides

    @property
    def dtype(self) -> dtypes.dtype:
        return self._at.dtype

    def slice(self, axis: int, start: int, length: int, step: int = 1) -> Cursor:
        at = self._at
        if length != at.shape[axis]:
            self._offsets += (start if length else 0,)
        self.offset += start * at.strides[axis]
        self._at = geometry.sliced(at, axis, length, step)
        return self

    def select(self, axis: int, position: int) -> Cursor:
        at = self._at
        if at.shape[axis] != 1:
            self._offsets += (position,)
        self.offset += position * at.strides[axis]
        self._at = geometry.selected(at, axis)
        return self

    def unsqueeze(self, axis: int) -> Cursor:
        self._at = geometry.unsqueezed(self._at, axis)
        return self

    def view(self, shape: Shape) -> Tensor | None:
        """The same elements in another shape, or None if no strides show them so."""
        if (at := geometry.viewed(self._at, shape)) is None:
            return None
        self._at = at
        return self.tensor()

    def reshape(self, shape: Shape, new_strides: Shape) -> Cursor:
        self._at = geometry.resized(self._at, views.RESHAPE, shape, new_strides)
        return self

    def expand(self, shape: Shape, new_strides: Shape) -> Cursor:
        self._at = geometry.resized(self._at, views.EXPAND, shape, new_strides)
        return self

    def retype(self, op: Primitive, new_strides: Shape, offset: int) -> Cursor:
        self._at, self.offset = geometry.retyped(self._at, op, new_strides), offset
        return self

    def permute(self, order: Shape) -> Cursor:
        self._at = geometry.permuted(self._at, order)
        return self

    def windows(self, axis: int, size: int, step: int) -> Cursor:
        self._at = geometry.windowed(self._at, axis, size, step)
        return self

    def diagonal(self) -> Cursor:
        self._at = geometry.diagonal(self._at)
        return self

    def tensor(self) -> Tensor:
        path = route = own = dispatch.Path(self._at.steps, self._offsets)
        if (inherited := self._source._view) is not None:
            path, route = continued(inherited, own)
        if len(path.steps) > _LONGEST_PATH:
            path = self._direct_path() or path
        return self._seen_as(dispatch.View(path, self.offset), own, route)

    def strided(self, shape: Shape, new_strides: Shape, offset: int) -> Tensor:
        """A view of any elements of the storage, whether or not the tensor shows them."""
        self._at, self.offset = geometry.Geometry(shape, new_strides, self.dtype, ()), offset
        path = self._direct_path()
        if path is None:
            raise NotImplementedError(
                "as_strided: the storage has gaps or another dtype; clone() the tensor first"
            )
        steps = _between(self._source, self)
        result = self._seen_as(dispatch.View(path, offset), steps, steps)
        view = result._view
        if view is not None and view.base is not None:
            view.route = _between(view.base, self)
        return result

    def _seen_as(self, view: View, steps: Path, route: Path) -> Tensor:
        """The result, with the history that these steps from the source give it.

        If the source has a base, `route` leads from there.
        """
        source, at, recording = self._source, self._at, local.recording
        result = alias(source, view, at.shape, at.layout)
        result.dtype = at.dtype
        parent, inherited = dispatch.edge(source), source._view
        if not recording.grad_enabled or (inherited and inherited.made_without_grad):
            if recording.duals:
                dispatch.refuse_duals("view", [parent])
            view.made_without_grad = True
            return result
        if inherited is None or inherited.base is None or parent is source:
            view.base, view.route = source, steps
        else:
            view.base, view.route = inherited.base, route
        view.seen = view.base._edge
        if parent is not None:
            result._edge = dispatch.view_history(parent, source, steps)
        return result

    def _direct_path(self) -> Path | None:
        storage = self._source._storage
        shape = storage.shape
        layout = strides.spelt(shape, storage.strides)
        if (0 not in shape and not is_dense(shape, layout)) or self.dtype is not storage.dtype:
            return None
        return _over_block(shape, layout, self, self.offset)


def _flat_step(view: Cursor, offset: int) -> Path:
    place = views.Strided(Sizes(view.shape), Sizes(view.strides))
    return dispatch.Path((Step(views.STRIDED, place, 1),), (0 if 0 in view.shape else offset,))


def _over_block(shape: Shape, layout: Shape, view: Cursor, offset: int) -> Path:
    """The way to a view from a value without gaps, in whose memory it starts at `offset`."""
    ordering = dispatch.Path((Step(views.PERMUTE, memory_order(shape, layout)),))
    return joined(ordering, _flat_step(view, offset))


def _between(tensor: Tensor, view: Cursor) -> Path:
    """The way for history from a tensor to a view of its storage, found from geometry alone."""
    if view.dtype is not tensor.dtype:
        raise NotImplementedError(
            f"history cannot follow new strides between {tensor.dtype} and a {view.dtype} view of "
            "it; clone() the view first"
        )
    shape, layout, offset = tensor._shape, tensor.stride(), tensor.storage_offset()
    end, view_end = (
        offset + strides.span(shape, layout),
        view.offset + strides.span(view.shape, view.strides),
    )
    if 0 in view.shape or (offset <= view.offset and view_end <= end and is_dense(shape, layout)):
        return _over_block(shape, layout, view, view.offset - offset)
    place = views.Strided(Sizes(shape), Sizes(layout))
    whole = views.Underlying(place, max(end, view_end), strides.may_overlap(shape, layout))
    outward = dispatch.Path((Step(views.UNDERLYING, whole, 1),), (offset,))
    return joined(outward, _flat_step(view, view.offset))


def route(base: Tensor, tensor: Tensor) -> Path:
    """The way to a view from its base."""
    assert tensor._view is not None
    if base._view is not None and base._view.is_restrided:
        return _between(base, Cursor(tensor))
    return tensor._view.route


def leaves(base: Tensor, tensor: Tensor) -> bool:
    """Whether a view shows elements of the storage that its base does not."""
    if not any(step.op is views.UNDERLYING for step in route(base, tensor).steps):
        return False
    return not np.isin(_places(tensor), _places(base)).all()


def _places(tensor: Tensor) -> Array:
    grids = np.indices(tensor._shape, sparse=True)
    steps = (grid * stride for grid, stride in zip(grids, tensor.stride(), strict=True))
    return np.asarray(sum(steps, tensor.storage_offset()))


def alias(source: Tensor, view: View | None, shape: Shape, layout: strides.Strides) -> Tensor:
    """A tensor without history on another's storage."""
    result = object.__new__(core.Tensor)
    result._storage, result._shape, result._strides = source._storage, shape, layout
    result.dtype, result._view = source.dtype, view
    return result


def continued(view: View, more: Path) -> tuple[Path, Path]:
    """A view's path and its route, which are usually one, each followed by more steps."""
    path = joined(view.path, more)
    return path, path if view.route is view.path else joined(view.route, more)


def joined(first: Path, second: Path) -> Path:
    """One path after another, with the two steps that meet made one if they are alike."""
    (before, starts), (after, later) = first, second
    if not before or not after:
        return first if before else second
    a, b = before[-1], after[0]
    if a.op is not views.SLICE or b.op is not views.SLICE or a.attrs.axis != b.attrs.axis:
        return dispatch.Path(geometry.merged(before, after), starts + later)
    both = b._replace(attrs=b.attrs._replace(step=a.attrs.step * b.attrs.step))
    start = starts[-1] + later[0] * a.attrs.step
    return dispatch.Path((*before[:-1], both, *after[1:]), (*starts[:-1], start, *later[1:]))
