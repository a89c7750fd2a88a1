"""Factorisations with a triangular factor, and the ops that take their packed forms."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rushlight import dtypes
from rushlight.engine import checks
from rushlight.graph.control import Complaint
from rushlight.graph.indexing import GATHER
from rushlight.graph.linalg import factors
from rushlight.graph.primitive import Sizes
from rushlight.tensor import dispatch, factories, promotion, viewing
from rushlight.tensor.linalg import operands, solving
from rushlight.tensor.linalg.operands import column_major, row_major

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


class FactorAndInfo(NamedTuple):
    L: Tensor
    info: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class PackedLU(NamedTuple):
    LU: Tensor
    pivots: Tensor


class PackedLUAndInfo(NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor


class PLU(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> FactorAndInfo:
    """`cholesky`, and the order of each matrix's first leading minor that is not positive, or 0."""
    operands.require_matrices("linalg.cholesky", input, square=True)
    factor, info = dispatch.apply_several(factors.CHOLESKY, (input,), bool(upper))
    if check_errors:
        operands.require_success(
            info,
            "linalg.cholesky: the matrix is not positive-definite: its leading minor of order {} "
            "is not positive; if rounding is the cause, add a little to the diagonal",
        )
    return FactorAndInfo(column_major(viewing.adjoint(factor) if upper else factor), info)


def cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L such that A = L Lᴴ, or with `upper`, Lᴴ. It reads that triangle."""
    return cholesky_ex(input, upper=upper, check_errors=True).L


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """A = Q R, with orthonormal columns in Q and an upper triangular R.

    Q is square in mode `complete`, no wider than A in mode `reduced`, and empty in mode `r`.
    """
    operands.require_matrices("linalg.qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    return QR(*map(column_major, dispatch.apply_several(factors.QR, (A,), mode, differentiable=2)))


def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections I - τ v vᴴ.

    Each v is a column of `input` below the diagonal, with a 1 on the diagonal.
    """
    name = "linalg.householder_product"
    operands.require_matrices(name, input)
    promotion.require_same_dtype(name, input, tau)
    *batch, height, width = input._shape
    if not tau.ndim or list(tau._shape[:-1]) != batch or not height >= width >= tau._shape[-1]:
        raise RuntimeError(
            f"{name}: needs shapes (*, m, n) and (*, k) with m >= n >= k, "
            f"got {input._shape} and {tau._shape}"
        )
    identity = operands.identity(input, height, width)
    vectors = input.tril(-1) + identity
    result = row_major(input).copy_(identity)
    for k in reversed(range(tau._shape[-1])):
        v = vectors.narrow(-1, k, 1)
        result = result - tau[..., k, None, None] * v * (viewing.adjoint(v) @ result)
    return column_major(result)


def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> PackedLUAndInfo:
    """`lu_factor`, and for each matrix its first zero pivot, counted from 1, or else 0."""
    operands.require_matrices("linalg.lu_factor", A)
    if not pivot:
        raise NotImplementedError("linalg.lu_factor: the option pivot=False is not supported yet")
    packed, pivots, info = dispatch.apply_several(factors.LU, (A,))
    if check_errors:
        solving.require_regular("linalg.lu_factor", info)
    return PackedLUAndInfo(column_major(packed), pivots, info)


def lu_factor(A: Tensor, *, pivot: bool = True) -> PackedLU:
    """L and U in one matrix, and the row that each row was swapped with, counted from 1."""
    return PackedLU(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


def lu(A: Tensor, *, pivot: bool = True) -> PLU:
    """A = P L U, with a permutation P and ones on the diagonal of L. A may be singular."""
    packed, pivots, _ = lu_factor_ex(A, pivot=pivot)
    return PLU(_permutation(packed, pivots), *_triangles(packed))


def _require_pivots(name: str, packed: Tensor, pivots: Tensor) -> None:
    wanted = (*packed._shape[:-2], min(packed._shape[-2:]))
    if pivots.dtype is not dtypes.int32 or pivots._shape != wanted:
        raise RuntimeError(
            f"{name}: needs int32 pivots of shape {wanted}, as lu_factor gives, "
            f"not {pivots.dtype} of shape {pivots._shape}"
        )
    dispatch.require_same_device(name, packed, pivots)
    height = packed._shape[-2]
    complaint = Complaint(RuntimeError, f"{name}: pivot {{}} is not between 1 and {height}")
    checks.require_range(dispatch.read(pivots), 1, height + 1, complaint)


def _row_orders(packed: Tensor, pivots: Tensor) -> list[Tensor]:
    return dispatch.apply_several(factors.ROW_ORDERS, (pivots,), Sizes(packed._shape[-2:-1]))


def _permutation(packed: Tensor, pivots: Tensor) -> Tensor:
    positions = factories.arange(packed._shape[-2], device=packed.device)
    return (_row_orders(packed, pivots)[1] == positions).to(packed.dtype)


def _triangles(packed: Tensor) -> tuple[Tensor, Tensor]:
    size = min(packed._shape[-2:])
    lower = packed.narrow(-1, 0, size).tril(-1) + operands.identity(packed, packed._shape[-2], size)
    return row_major(lower), row_major(packed.narrow(-2, 0, size).triu())


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> PLU:
    """P, L and U from the results of `lu_factor`. Those that are not asked for are empty."""
    operands.require_shape("lu_unpack", LU_data)
    if unpack_pivots:
        _require_pivots("lu_unpack", LU_data, LU_pivots)
    permutation = _permutation(LU_data, LU_pivots) if unpack_pivots else LU_data.new_zeros(0)
    if unpack_data:
        return PLU(permutation, *_triangles(LU_data))
    return PLU(permutation, *(viewing.in_shape(LU_data[..., :0], (0,)) for _ in "LU"))


def _gathered(matrices: Tensor, order: Tensor) -> Tensor:
    rank = max(matrices.ndim, order.ndim)
    aligned = [viewing.in_shape(x, (1,) * (rank - x.ndim) + x._shape) for x in (matrices, order)]
    return dispatch.apply(GATHER, aligned, rank - 2)


def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """`solve`, given the results of `lu_factor` for A. With `adjoint`, Aᴴ takes the place of A."""
    solving.require_system("linalg.lu_solve", LU, B, left)
    if not left:
        flipped = lu_solve(LU, pivots, viewing.adjoint(B), adjoint=not adjoint)
        return row_major(viewing.adjoint(flipped))
    _require_pivots("linalg.lu_solve", LU, pivots)
    there, back = _row_orders(LU, pivots)
    divide = solving.solve_triangular
    if not adjoint:
        halfway = divide(LU, _gathered(B, there), upper=False, unitriangular=True)
        return divide(LU, halfway, upper=True)
    LU = viewing.adjoint(LU)
    halfway = divide(LU, B, upper=False)
    return column_major(_gathered(divide(LU, halfway, upper=True, unitriangular=True), back))
