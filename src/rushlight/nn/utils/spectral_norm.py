"""Spectral normalisation through a hook. `parametrizations` has the newer form."""

from __future__ import annotations

from typing import Any, TypeVar

from rushlight.nn.modules.module import Module
from rushlight.nn.utils import _norms
from rushlight.nn.utils._recomputed import Recomputed
from rushlight.tensor import Tensor

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]

_Module = TypeVar("_Module", bound=Module)


class SpectralNorm(Recomputed):
    """The hook that `spectral_norm` registers."""

    _function, _suffixes = "spectral_norm", ("_orig", "_u", "_v")

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__(name)
        _norms.check_iterations(n_power_iterations)
        self.n_power_iterations = n_power_iterations
        self.dim = dim
        self.eps = eps

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        weight, u, v = self._sources(module)
        matrix = _norms.as_matrix(weight, self.dim)
        if do_power_iteration:
            _norms.iterate(matrix.mH, v, u, self.n_power_iterations, self.eps)
        return weight / _norms.singular_value(matrix, u, v)

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    @classmethod
    def apply(
        cls, module: Module, name: str, n_power_iterations: int, dim: int, eps: float
    ) -> SpectralNorm:
        hook, weight = cls(name, n_power_iterations, dim, eps), cls._weight_of(module, name)
        matrix = _norms.as_matrix(weight.detach(), dim)
        delattr(module, name)
        module.register_parameter(f"{name}_orig", weight)
        module.register_buffer(f"{name}_u", _norms.random_direction(matrix, 0, eps))
        module.register_buffer(f"{name}_v", _norms.random_direction(matrix, 1, eps))
        # Until the first call it shares the parameter's storage, so that initialisers reach that.
        setattr(module, name, weight.data)
        module.register_forward_pre_hook(hook)
        return hook


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Train `weight = weight_orig / σ`, where σ is its largest singular value.

    The rows of the matrix lie along `dim`, by default the output's channels. Each call in training
    improves the estimate of σ, whose singular vectors are the buffers `weight_u` and `weight_v`.
    """
    SpectralNorm.apply(module, name, n_power_iterations, _norms.output_dim(module, dim), eps)
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Make the weight a parameter again, with the value that it has now."""
    SpectralNorm._remove_from(module, name)
    return module
