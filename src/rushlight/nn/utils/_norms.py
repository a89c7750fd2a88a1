"""The arithmetic of weight and spectral normalisation, which each have two interfaces."""

from __future__ import annotations

from rushlight.autograd import no_grad
from rushlight.nn import functional as F
from rushlight.nn.modules.conv import _ConvTransposeNd
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor, arguments, factories


def lengths(weight: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`. As in PyTorch, -1 stands for that of the whole."""
    if dim == -1:
        return weight.norm()
    kept = arguments.axis("weight_norm", dim, weight.ndim)
    others = [axis for axis in range(weight.ndim) if axis != kept]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


def with_lengths(g: Tensor, v: Tensor, dim: int) -> Tensor:
    return v * (g / lengths(v, dim))


def output_dim(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def check_iterations(count: int) -> None:
    if count <= 0:
        raise ValueError(f"spectral_norm: n_power_iterations must be positive, not {count}")


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def random_direction(matrix: Tensor, axis: int, eps: float) -> Tensor:
    draws = factories.empty(matrix.size(axis), dtype=matrix.dtype, device=matrix.device).normal_()
    return F.normalize(draws, dim=0, eps=eps)


def iterate(matrix: Tensor, first: Tensor, second: Tensor, count: int, eps: float) -> None:
    """Move a left and a right singular vector, in that order, toward the leading pair."""
    with no_grad():
        for _ in range(count):
            first.copy_(F.normalize(matrix @ second, dim=0, eps=eps))
            second.copy_(F.normalize(matrix.mH @ first, dim=0, eps=eps))


def singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    return u.vdot(matrix @ v)
