"""Weight normalisation through a hook. `parametrizations` has the newer form."""

from __future__ import annotations

from typing import TypeVar

from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.nn.utils import _norms
from rushlight.nn.utils._recomputed import Recomputed
from rushlight.tensor import Tensor

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)


class WeightNorm(Recomputed):
    """The hook that `weight_norm` registers."""

    _function, _suffixes = "weight_norm", ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        super().__init__(name)
        self.dim = -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        g, v = self._sources(module)
        return _norms.with_lengths(g, v, self.dim)

    @classmethod
    def apply(cls, module: Module, name: str, dim: int | None) -> WeightNorm:
        hook, weight = cls(name, dim), cls._weight_of(module, name)
        g = _norms.lengths(weight.detach(), hook.dim)
        delattr(module, name)
        module.register_parameter(f"{name}_g", Parameter(g))
        module.register_parameter(f"{name}_v", Parameter(weight))
        hook(module, ())
        module.register_forward_pre_hook(hook)
        return hook


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train `weight = g * v / norm(v)`, as the parameters `weight_g` and `weight_v`.

    There is a norm for each slice along `dim`, or one in all if that is None.
    """
    WeightNorm.apply(module, name, dim)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Make the weight a parameter again, with the value that it has now."""
    WeightNorm._remove_from(module, name)
    return module
