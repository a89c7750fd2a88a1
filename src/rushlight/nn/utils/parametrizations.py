"""Parametrizations that keep a weight orthogonal, or fix its norm."""

from __future__ import annotations

import functools
from typing import Any, TypeVar

import numpy as np

from rushlight.nn import functional as F, init
from rushlight.nn.modules.module import Module
from rushlight.nn.utils import _norms
from rushlight.nn.utils.parametrize import register_parametrization
from rushlight.tensor import Tensor, assembling, factories, padding
from rushlight.tensor.linalg import factoring, solving

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)

_MAPS = ("matrix_exp", "cayley", "householder")


def _weight(function: str, module: Module, name: str) -> Tensor:
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"{function}: {type(module).__name__} has no tensor {name!r}")
    return weight.detach()


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _norms.with_lengths(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.lengths(weight, self.dim), weight


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train `weight = g * v / norm(v)`, with a norm for each slice along `dim`, or one for None.

    The module also loads what was saved under `nn.utils.weight_norm`.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module


def _rename_older_keys(name: str, state: dict[str, Any], prefix: str, *_: object) -> None:
    older = f"{prefix}{name}_g", f"{prefix}{name}_v"
    if all(key in state for key in older):
        for n, key in enumerate(older):
            state[f"{prefix}parametrizations.{name}.original{n}"] = state.pop(key)


class _SpectralNorm(Module):
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        weight.size(dim)  # which checks it
        _norms.check_iterations(n_power_iterations)
        self.n_power_iterations = n_power_iterations
        self.dim = dim
        self.eps = eps
        if weight.ndim > 1:
            matrix = _norms.as_matrix(weight, dim)
            self.register_buffer("_u", _norms.random_direction(matrix, 0, eps))
            self.register_buffer("_v", _norms.random_direction(matrix, 1, eps))
            # So that a module that is never trained has a fair estimate too.
            _norms.iterate(matrix, self._u, self._v, 15, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        if self.training:
            _norms.iterate(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _norms.singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divide a weight by its largest singular value, whose estimate each read in training improves.

    The rows of the matrix lie along `dim`, by default the output's channels.
    """
    weight, dim = _weight("spectral_norm", module, name), _norms.output_dim(module, dim)
    return register_parametrization(
        module, name, _SpectralNorm(weight, n_power_iterations, dim, eps)
    )


class _Orthogonal(Module):
    """Works on tall matrices, whose columns are orthonormal. A wide one is transposed."""

    base: Tensor | None

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape = weight.shape
        self.orthogonal_map = orthogonal_map
        self.use_trivialization = use_trivialization
        self.register_buffer("base", None)

    def _tall(self, matrix: Tensor) -> Tensor:
        """This is its own inverse."""
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, original: Tensor) -> Tensor:
        x = self._tall(original)
        q = _reflected(x) if self.orthogonal_map == "householder" else self._rotated(x)
        return self._tall(q if self.base is None else self.base @ q)

    def _rotated(self, x: Tensor) -> Tensor:
        rows, columns = x._shape[-2:]
        lower = padding.pad(x.tril(), (0, rows - columns))
        skew = lower - lower.mH
        rotation: Tensor
        if self.orthogonal_map == "matrix_exp":
            rotation = skew.matrix_exp()
        else:
            identity = factories.eye(rows, dtype=x.dtype, device=x.device)
            rotation = solving.solve(identity - skew / 2, identity + skew / 2)
        return rotation[..., :columns]

    def right_inverse(self, weight: Tensor) -> Tensor:
        if weight.shape != self.shape:
            raise ValueError(f"orthogonal: expected shape {tuple(self.shape)}, not {weight._shape}")
        q = self._tall(weight)
        if not self.use_trivialization:
            if self.orthogonal_map != "householder":
                raise NotImplementedError(
                    f"orthogonal: {self.orthogonal_map} has no inverse without use_trivialization"
                )
            return self._tall(_reflectors(q))
        *batch, rows, columns = q._shape
        completion = q.new_empty(*batch, rows, rows - columns).normal_()
        self.base = init._orthonormal(assembling.cat((q, completion), -1))
        # Every map takes this to the identity, so the weight starts as the base.
        origin = factories.zeros_like(weight)
        origin.diagonal(0, -2, -1).fill_(-1)
        return origin


def _reflected(x: Tensor) -> Tensor:
    """The product of the reflections below the diagonal, with the columns' signs that are on it."""
    vectors = x.tril(-1)
    q = factoring.householder_product(vectors, 2 / (1 + vectors.square().sum(-2)))
    return q * x.diagonal(0, -2, -1).int().unsqueeze(-2)


def _reflectors(q: Tensor) -> Tensor:
    packed, scales = np.linalg.qr(q.numpy(force=True), mode="raw")
    x = q.new_tensor(packed).mT.contiguous()
    # LAPACK leaves out a reflection that has nothing to clear, but `_reflected` applies it.
    x.diagonal(0, -2, -1).sign_().mul_(q.new_tensor(np.where(scales == 0, -1, 1)))
    return x


def orthogonal(
    module: _Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> _Module:
    """Keep the rows or the columns of a weight, whichever are fewer, orthonormal.

    `orthogonal_map` is "matrix_exp" (the default for a square or complex weight), "cayley" or
    "householder". With `use_trivialization` the map's result is applied to a fixed base.
    """
    weight = _weight("orthogonal", module, name)
    if weight.ndim < 2:
        raise ValueError(
            f"orthogonal: needs a matrix or a batch of them, not shape {weight._shape}"
        )
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in _MAPS or (orthogonal_map == "householder" and weight.is_complex()):
        raise ValueError(
            f"orthogonal: orthogonal_map is one of {_MAPS}, the last only for real weights; "
            f"got {orthogonal_map!r} for {weight.dtype}"
        )
    function = _Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, function, unsafe=True)
