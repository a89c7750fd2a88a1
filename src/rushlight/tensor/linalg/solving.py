"""Inverses, and solutions of square linear systems."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight.graph.linalg.solvers import (
    CHOLESKY_SOLVE,
    INVERSE,
    SOLVE,
    SOLVE_TRIANGULAR,
    Triangle,
)
from rushlight.graph.primitive import Primitive
from rushlight.graph.shapes import broadcast
from rushlight.tensor import arguments, dispatch, promotion, viewing
from rushlight.tensor.linalg import operands
from rushlight.tensor.linalg.operands import column_major, row_major

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


class InverseAndInfo(NamedTuple):
    inverse: Tensor
    info: Tensor


class ResultAndInfo(NamedTuple):
    result: Tensor
    info: Tensor


def require_regular(name: str, info: Tensor) -> None:
    operands.require_success(
        info, f"{name}: the matrix is singular: pivot {{}} is zero; pinv and lstsq take any matrix"
    )


def inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    """The inverse, and for each matrix its first zero pivot, counted from 1, or else 0."""
    operands.require_matrices("linalg.inv", A, square=True)
    inverse, info = dispatch.apply_several(INVERSE, (A,))
    if check_errors:
        require_regular("linalg.inv", info)
    return InverseAndInfo(column_major(inverse), info)


def inv(A: Tensor) -> Tensor:
    """The inverse. A singular matrix raises `LinAlgError`."""
    return inv_ex(A, check_errors=True).inverse


def require_system(name: str, A: Tensor, B: Tensor, left: bool = True) -> None:
    operands.require_matrices(name, A, square=True)
    operands.require_shape(name, B)
    promotion.require_same_dtype(name, A, B)
    if A._shape[-1] != B._shape[-2 if left else -1]:
        equation = "A X = B" if left else "X A = B"
        raise RuntimeError(f"{name}: A {A._shape} and B {B._shape} do not fit in {equation}")
    broadcast(name, A._shape[:-2], B._shape[:-2])


def _solved(op: Primitive, A: Tensor, B: Tensor, attrs: Any = None) -> list[Tensor]:
    """A solver's results. One matrix that serves a whole batch is factored once."""
    if A.ndim == 2 and B.ndim > 2:
        moved = B.movedim(-2, 0)
        side_by_side = moved.reshape(moved._shape[0], math.prod(moved._shape[1:]))
        solution, *rest = _solved(op, A, side_by_side, attrs)
        return [solution.reshape(moved._shape).movedim(0, -2), *rest]
    if op is SOLVE:
        return dispatch.apply_several(op, (A, B), attrs)
    return [dispatch.apply(op, (A, B), attrs)]


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether a right-hand side is one vector, or one for each matrix."""
    return B.ndim == 1 or B._shape == A._shape[:-1]


def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False
) -> ResultAndInfo:
    """`solve`, and for each matrix its first zero pivot, counted from 1, or else 0."""
    vectors = holds_vectors(A, B)
    B = B.unsqueeze(-1) if vectors else B
    require_system("linalg.solve", A, B, left)
    if vectors and not left:
        raise RuntimeError("linalg.solve: with left=False, B must be a matrix; unsqueeze it")
    solution, info = _solved(SOLVE, A, B) if left else _solved(SOLVE, A.mT, B.mT)
    if check_errors:
        require_regular("linalg.solve", info)
    solution = solution.squeeze(-1) if vectors else solution
    return ResultAndInfo(column_major(solution) if left else row_major(solution.mT), info)


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """X such that A X = B, or X A = B if not `left`. A singular matrix raises `LinAlgError`."""
    return solve_ex(A, B, left=left, check_errors=True).result


def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve`, reading one triangle. A zero on the diagonal gives infinities or NaN."""
    B = promotion.as_dtype(B, input.dtype) if B.dtype.rank <= input.dtype.rank else B
    require_system("linalg.solve_triangular", input, B, left)
    if not left:
        input, B, upper = input.mT, B.mT, not upper
    (solution,) = _solved(SOLVE_TRIANGULAR, input, B, Triangle(bool(upper), bool(unitriangular)))
    return column_major(solution if left else solution.mT)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """X such that A X = `input`, where `input2` is the Cholesky factor of A."""
    require_system("cholesky_solve", input2, input)
    lower = viewing.adjoint(input2) if upper else input2
    return column_major(_solved(CHOLESKY_SOLVE, lower, input)[0])


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor this is."""
    operands.require_matrices("cholesky_inverse", input, square=True)
    identity = operands.identity(input, input._shape[-1])
    zeros = ((input == 0) & (identity != 0)).sum((-2, -1))
    operands.require_success(zeros, "cholesky_inverse: the factor has {} zeros on its diagonal")
    return cholesky_solve(identity, input, upper)


def _as_square(name: str, input: Tensor, leading: int) -> Tensor:
    rows, columns = math.prod(input._shape[:leading]), math.prod(input._shape[leading:])
    if rows != columns:
        raise RuntimeError(
            f"{name}: the first {leading} dimensions of {input._shape} hold {rows} elements "
            f"and the others {columns}; they must hold equally many"
        )
    return input.reshape(rows, columns)


def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """The inverse under `tensordot` over `ind` dimensions."""
    if arguments.integer("linalg.tensorinv", "ind", ind) <= 0:
        raise RuntimeError(f"linalg.tensorinv: ind must be positive, not {ind}")
    inverse = inv(_as_square("linalg.tensorinv", input, ind))
    return inverse.reshape((*input._shape[ind:], *input._shape[:ind]))


def tensorsolve(input: Tensor, other: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """X such that `tensordot(input, X, X.ndim)` is `other`, once `dims` are moved to the end."""
    if dims is not None:
        input = viewing.movedim(input, dims, tuple(range(-len(dims), 0)))
    matrix = _as_square("linalg.tensorsolve", input, other.ndim)
    return solve(matrix, other.flatten()).reshape(input._shape[other.ndim :])
