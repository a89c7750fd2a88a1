"""`Variable`, which older scripts wrap their tensors in."""

from __future__ import annotations

import warnings
from typing import Any

from rushlight.tensor import core

__all__ = ["Variable"]


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, core.Tensor)


class Variable(metaclass=_AnyTensor):
    """Gives a leaf that shares the tensor's values. Every tensor counts as one."""

    def __new__(cls, data: core.Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, core.Tensor):
            raise TypeError(f"Variable: needs a tensor, not {type(data).__name__}")
        if volatile:
            warnings.warn("Variable: volatile has no effect; use no_grad()", stacklevel=2)
        return data.detach().requires_grad_(requires_grad)
