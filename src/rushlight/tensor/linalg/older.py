"""The spellings from before `linalg`, whose arguments or results differ from those there."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rushlight.tensor import viewing
from rushlight.tensor.linalg import factoring, functions, multiplying, solving, spectral
from rushlight.tensor.linalg.operands import column_major

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


class SVDWithV(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


class SolutionAndMatrix(NamedTuple):
    solution: Tensor
    cloned_coefficient: Tensor


def inverse(input: Tensor) -> Tensor:
    return solving.inv(input)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    return spectral.pinv(input, rcond)


def det(input: Tensor) -> Tensor:
    return functions.det(input)


def slogdet(input: Tensor) -> functions.SignAndLog:
    return functions.slogdet(input)


def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    return factoring.cholesky(input, upper=upper)


def qr(input: Tensor, some: bool = True) -> factoring.QR:
    return factoring.qr(input, "reduced" if some else "complete")


def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    return factoring.householder_product(input, input2)


def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> SVDWithV:
    """`linalg.svd`, reduced by default, with V in place of Vh. Without `compute_uv`, both are 0."""
    if compute_uv:
        u, values, vh = spectral.svd(input, not some)
        return SVDWithV(u, values, viewing.adjoint(vh))
    values, (*batch, height, width) = spectral.svdvals(input), input._shape
    u, vh = (input.new_zeros((*batch, size, size)) for size in (height, width))
    return SVDWithV(u, values, vh.mT)


def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """`linalg.lu_factor`, or with `get_infos`, `linalg.lu_factor_ex`."""
    return tuple(factoring.lu_factor_ex(A, pivot=pivot)[: 3 if get_infos else 2])


def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    return factoring.lu_solve(LU_data, LU_pivots, input)


def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> SolutionAndMatrix:
    """X such that A X = `input`, or with `transpose` Aᵀ X = `input`, and a copy of A."""
    solving.require_system("triangular_solve", A, input)
    solution = solving.solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return SolutionAndMatrix(solution, column_major(A.expand(*solution._shape[:-2], -1, -1)))


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The first N powers of each element of a vector, by default from the highest down."""
    count = x.numel() if N is None else N
    if x.ndim != 1 or count < 0:
        raise RuntimeError(f"vander: needs a vector and N >= 0, not shape {x._shape} and N={N}")
    powers = multiplying.vander(x if count > 1 else x.detach(), N=max(count, 2))[:, :count]
    return powers.contiguous() if increasing else powers.flip(1)
