"""What happens around any optimizer's `step`: its hooks, and the flush that ends it."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rushlight.autograd.hooks import end_step
from rushlight.engine.trace import current_trace

if TYPE_CHECKING:
    from rushlight.optim.optimizer import Optimizer

_Step = Callable[..., Any]


class Observers:
    """An optimizer's hooks, and what its schedulers know of it. None of this is saved."""

    def __init__(self) -> None:
        self.before_step: dict[int, Any] = {}
        self.after_step: dict[int, Any] = {}
        self.before_saving: dict[int, Any] = {}
        self.after_saving: dict[int, Any] = {}
        self.before_loading: dict[int, Any] = {}
        self.after_loading: dict[int, Any] = {}
        self.has_stepped = False


class _UnderWay(threading.local):
    #: The optimizer whose step this thread entered last, and has not left.
    optimizer: Optimizer | None = None


#: The hooks for all optimizers.
common = Observers()
_under_way = _UnderWay()
_wrapped: weakref.WeakSet[_Step] = weakref.WeakSet()


def as_step(step: _Step, *, replayable: bool) -> _Step:
    """Wrap a class's `step`. One that calls `super().step()` is still a single step."""
    if step in _wrapped:
        return step

    @functools.wraps(step)
    def whole_step(self: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        own, outer = self._observers, _under_way.optimizer
        if not replayable:
            # Watched from here, state that Python changes (a step count, say) rules out a replay.
            self._watch_state()
        if outer is self:
            return step(self, *args, **kwargs)
        if trace := current_trace():
            trace.watches(common.before_step, common.after_step, own.before_step, own.after_step)
        # Hooks see the optimizer among the arguments, as PyTorch's do.
        args = self, *args
        for hook in (*common.before_step.values(), *own.before_step.values()):
            args, kwargs = _arguments(hook(self, args, kwargs), args, kwargs)
        _under_way.optimizer = self
        try:
            result = step(*args, **kwargs)
        finally:
            _under_way.optimizer = outer
        own.has_stepped = True
        for hook in (*own.after_step.values(), *common.after_step.values()):
            hook(self, args, kwargs)
        self._watch_state()
        end_step()
        return result

    _wrapped.add(whole_step)
    return whole_step


def _arguments(returned: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if returned is None:
        return args, kwargs
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise RuntimeError(
            f"a hook that runs before a step must return None or (args, kwargs), not {returned!r}"
        )
    return returned
