"""Functions that see a tensor's gradient as it arrives."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from rushlight.autograd import backprop
from rushlight.autograd.grad_mode import is_grad_enabled, set_grad_enabled
from rushlight.autograd.tape import Entry
from rushlight.autograd.tracked import as_tensor, as_value
from rushlight.engine import flush
from rushlight.engine.node import local
from rushlight.engine.trace import current_trace
from rushlight.tensor import core, dispatch, row_sparse

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

_ids = itertools.count()


class _Accumulation(threading.local):
    #: While this thread runs the hooks that follow accumulation, whether one has ended a step.
    has_stepped: bool | None = None


_accumulation = _Accumulation()


def end_step() -> None:
    """Run what is pending. From a hook, do so once all the leaves have had theirs."""
    if _accumulation.has_stepped is None:
        flush.end_step(local.recording)
    else:
        _accumulation.has_stepped = True


def after_accumulating(leaves: Sequence[Tensor], *, with_history: bool) -> None:
    """Call the hooks of the leaves that a backward pass has reached."""
    outer, _accumulation.has_stepped = _accumulation.has_stepped, False
    try:
        with set_grad_enabled(with_history):
            for leaf in leaves:
                for hook in list(leaf._hooks.on_accumulation.values()) if leaf._hooks else ():
                    if hook(leaf) is not None:
                        raise RuntimeError("a hook that runs after accumulation must return None")
    finally:
        has_stepped, _accumulation.has_stepped = _accumulation.has_stepped, outer
    if has_stepped:
        end_step()


class RemovableHandle:
    """Takes a hook off again, through `remove()` or at the end of a `with` block."""

    def __init__(self, hooks: dict[int, Any], id: int) -> None:
        self._hooks = hooks
        self.id = id

    def remove(self) -> None:
        """Remove the hook, if it is still there."""
        self._hooks.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks:
    """Those of one leaf, or of one place in history."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self.on_arrival: dict[int, Callable[[Tensor], Any]] = {}
        self.on_accumulation: dict[int, Callable[[Tensor], Any]] = {}
        #: The tensor that is no leaf, and has asked for a `grad` all the same.
        self.retainer: Callable[[], Tensor | None] = lambda: None

    def run(self, g: Any) -> Any:
        if trace := current_trace():
            trace.watches(self.on_arrival, self.on_accumulation)
        for hook in list(self.on_arrival.values()):
            is_sparse = isinstance(g, row_sparse.Rows)
            given = row_sparse.sparse_tensor(g) if is_sparse else as_tensor(g, self._device)
            result = hook(given)
            result = given if result is None else _checked(result, given)
            if result.is_sparse:
                g = row_sparse.rows_of(result)
            else:
                g = as_value(result, with_history=is_grad_enabled())
        if (tensor := self.retainer()) is not None:
            backprop.accumulate(tensor, g)
        return g


def _checked(result: object, given: Tensor) -> Tensor:
    if not isinstance(result, core.Tensor):
        raise TypeError(f"a hook must return a tensor or None, not {type(result).__name__}")
    facts = [(each._shape, each.dtype, str(each.device)) for each in (given, result)]
    if facts[0] != facts[1]:
        raise RuntimeError(f"a hook was given a gradient of {facts[0]}, and returned {facts[1]}")
    return result


def _hooks_of(name: str, tensor: Tensor) -> Hooks:
    edge = dispatch.edge(tensor)
    if edge is None:
        raise RuntimeError(f"{name}: this tensor does not require grad")
    hooks = (edge.hooks if isinstance(edge, Entry) else tensor._hooks) or Hooks(str(tensor.device))
    if isinstance(edge, Entry):
        edge.hooks = hooks
    else:
        tensor._hooks = hooks
    return hooks


def add_hook(hooks: dict[int, Any], hook: object, prepend: bool = False) -> RemovableHandle:
    """Put a hook last or first among some that run in order."""
    later = list(hooks) if prepend else []
    # An unpickled module brings along ids that another process handed out.
    key = next(key for key in _ids if key not in hooks)
    hooks[key] = hook
    for each in later:
        hooks[each] = hooks.pop(each)
    return RemovableHandle(hooks, key)


def register_hook(tensor: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook` with this tensor's gradient in each backward pass. It may return another."""
    return add_hook(_hooks_of("register_hook", tensor).on_arrival, hook)


def register_post_accumulate_grad_hook(
    tensor: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Call `hook` with this leaf, each time that `backward` has added to its `grad`."""
    if not tensor.is_leaf:
        raise RuntimeError("register_post_accumulate_grad_hook: this tensor is not a leaf")
    return add_hook(_hooks_of("register_post_accumulate_grad_hook", tensor).on_accumulation, hook)


def retain_grad(tensor: Tensor) -> None:
    """Have backward passes fill in this tensor's `grad`, even though it is no leaf."""
    hooks = _hooks_of("retain_grad", tensor)
    if not tensor.is_leaf:
        if tensor._hooks is not None:
            tensor._hooks.retainer = lambda: None  # it has been written since
        tensor._hooks, hooks.retainer = hooks, weakref.ref(tensor)


def retains_grad(tensor: Tensor) -> bool:
    return tensor._hooks is not None and tensor._hooks.retainer() is tensor
