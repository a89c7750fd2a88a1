"""How `multiprocessing` pickles a tensor: as a reference to memory that both processes then see."""

from __future__ import annotations

import pickle
from multiprocessing import reduction
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight.engine import segments
from rushlight.engine.storage import Storage
from rushlight.graph import views
from rushlight.graph.complex import AS_COMPLEX, AS_REAL
from rushlight.tensor import copying, dispatch, exchange

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

#: The primitives that a path may consist of. Other processes know them by their position.
_STEPS = (
    *(views.RESHAPE, views.PERMUTE, views.EXPAND, views.SLICE),
    *(views.WINDOWS, views.DIAGONAL, views.STRIDED, AS_REAL, AS_COMPLEX),
)


def register(kind: type) -> None:
    """Have a class of tensors sent so, unless it has a way of its own to be pickled."""
    if not {"__reduce__", "__reduce_ex__"} & {x for base in kind.__mro__[:-1] for x in vars(base)}:
        reduction.register(kind, _reduce_tensor)


def require_leaf(tensor: Tensor) -> None:
    if not tensor.is_leaf:
        raise RuntimeError(
            "a tensor with history cannot go to another process, since its gradient could not come "
            "back; detach() it first"
        )


class _Copy:
    """Is unpickled as a tensor with memory of its own."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __reduce__(self) -> Any:
        return pickle.loads, (pickle.dumps(self._tensor),)


def _reduce_tensor(tensor: Tensor) -> Any:
    require_leaf(tensor)
    if tensor._sparse is not None or not tensor.is_cpu:
        return _Copy(tensor).__reduce__()
    fields = {name: getattr(tensor, name) for name in copying.OWN_FIELDS}
    fields |= copying.attached(tensor) | {"_requires_grad": tensor.requires_grad}
    if (grad := tensor.grad) is not None:
        # As after a fork, processes add up their gradients in one place only if they ask for that.
        fields["_grad"] = grad.detach() if exchange.is_shared(grad) else _Copy(grad.detach())
    steps, offsets = dispatch.path_of(tensor)
    steps_by_number = [(_STEPS.index(op), *rest) for op, *rest in steps]
    view = tensor._view and (steps_by_number, offsets, tensor._view.offset)
    return _blank, (type(tensor),), (fields, view), None, None, _fill


def _blank(kind: type[Tensor]) -> Tensor:
    return object.__new__(kind)


def _fill(tensor: Tensor, state: tuple[dict[str, Any], Any]) -> None:
    fields, view = state
    vars(tensor).update(fields)
    if view is not None:
        steps_by_number, offsets, offset = view
        steps = tuple(views.Step(_STEPS[number], *rest) for number, *rest in steps_by_number)
        tensor._view = dispatch.View(dispatch.Path(steps, offsets), offset)


def _reduce_storage(storage: Storage) -> Any:
    array = storage.open_to_processes()
    place = segments.place_of(array)
    assert place is not None
    return _storage, (array.shape, storage.dtype, *place, array.strides, storage.strides)


def _storage(shape: Any, dtype: Any, segment: Any, start: int, steps: Any, strides: Any) -> Storage:
    return Storage.on(np.ndarray(shape, dtype.numpy, segment, start, steps), strides)


def _reduce_segment(segment: segments.Segment) -> Any:
    return _segment, (reduction.DupFd(segment.descriptor),)


def _segment(handle: Any) -> segments.Segment:
    try:
        descriptor = handle.detach()
    except (ConnectionError, EOFError, FileNotFoundError) as error:
        error.add_note("The process that sends a tensor must live until it has been received.")
        raise
    return segments.mapped(descriptor)


reduction.register(Storage, _reduce_storage)
reduction.register(segments.Segment, _reduce_segment)
