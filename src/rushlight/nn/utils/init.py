"""Build a module whose values are about to be replaced."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar

from rushlight.nn.modules.module import Module

__all__ = ["skip_init"]

_Module = TypeVar("_Module", bound=Module)


def skip_init(module_cls: type[_Module], *args: Any, **kwargs: Any) -> _Module:
    """`module_cls(*args, **kwargs)` with empty tensors. The class must take a `device`.

    The initial values are recorded, but are dropped before anything computes them.
    """
    if (
        not issubclass(module_cls, Module)
        or "device" not in inspect.signature(module_cls).parameters
    ):
        raise RuntimeError(f"skip_init: {module_cls.__name__} is no Module that takes a device")
    device = kwargs.setdefault("device", "cpu")
    return module_cls(*args, **kwargs).to_empty(device=device)
