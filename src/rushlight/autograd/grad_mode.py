"""Turn the recording of history on and off, for the current thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from rushlight.engine.node import local

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_grad_enabled() -> bool:
    return local.recording.grad_enabled


class _GradMode:
    """A context manager and a decorator."""

    mode: bool

    def __new__(cls, orig_func: Any = None, /, **_: Any) -> Any:
        self = super().__new__(cls)
        self.__dict__["_before"] = []
        return self(orig_func) if callable(orig_func) else self

    _before: list[bool]

    def __enter__(self) -> None:
        self._before.append(_switch(self.mode))

    def __exit__(self, *_: object) -> None:
        _switch(self._before.pop())

    def __call__(self, function: _Function) -> _Function:
        def under(call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            before = _switch(self.mode)
            try:
                return call(*args, **kwargs)
            finally:
                _switch(before)

        def plain(*args: Any, **kwargs: Any) -> Any:
            return under(function, *args, **kwargs)

        def generating(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, and not while it is suspended.
            generator = function(*args, **kwargs)
            resume, message = generator.send, None
            while True:
                try:
                    item = under(resume, message)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, message = generator.send, (yield item)
                except BaseException as error:
                    resume, message = generator.throw, error

        wrapper = generating if inspect.isgeneratorfunction(function) else plain
        return cast(_Function, functools.wraps(function)(wrapper))


def _switch(mode: bool) -> bool:
    recording = local.recording
    before, recording.grad_enabled = recording.grad_enabled, mode
    return before


class no_grad(_GradMode):
    """Results computed inside have no history, whatever their operands."""

    mode = False


class enable_grad(_GradMode):
    """Record history again inside `no_grad`."""

    mode = True


class set_grad_enabled(_GradMode):
    """Set the mode at once. As a context manager, it restores the old one on leaving."""

    def __init__(self, mode: bool) -> None:
        self.mode = bool(mode)
        self._before.append(_switch(self.mode))

    def __enter__(self) -> None:
        if not self._before:
            super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        if self._before:
            self.__exit__()
        return super().__call__(function)


class inference_mode(_GradMode):
    """`no_grad`, unless `mode` is False. Its results are ordinary tensors."""

    def __init__(self, mode: Any = True) -> None:
        self.mode = not mode
