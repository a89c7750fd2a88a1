"""What the linear algebra ops ask of their operands, and how they hand over results."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rushlight.engine import checks
from rushlight.errors import LinAlgError
from rushlight.graph.control import Complaint
from rushlight.graph.shapes import dense_strides
from rushlight.tensor import dispatch, factories, strides, viewing

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def require_inexact(name: str, input: Tensor) -> None:
    if not input.dtype.is_inexact:
        raise RuntimeError(
            f"{name}: needs a floating-point or complex tensor, not {input.dtype}; "
            "call .float() first"
        )


def require_shape(name: str, input: Tensor, *, square: bool = False) -> None:
    if input.ndim < 2 or (square and input._shape[-1] != input._shape[-2]):
        kind = "square matrix" if square else "matrix"
        raise RuntimeError(f"{name}: needs a {kind} or a batch of them, got shape {input._shape}")


def require_matrices(name: str, input: Tensor, *, square: bool = False) -> None:
    """Matrices in a dtype that LAPACK has."""
    require_shape(name, input, square=square)
    require_inexact(name, input)
    if input.dtype.itemsize < 4:
        raise NotImplementedError(f"{name}: {input.dtype} is too narrow; call .float() first")


def require_success(info: Tensor, message: str, tolerated: int = 0) -> None:
    """Raise `LinAlgError` with a bad `info`: at the call, or under `capture` when the work runs."""
    checks.require_range(dispatch.read(info), 0, tolerated + 1, Complaint(LinAlgError, message))


def identity(like: Tensor, rows: int, columns: int | None = None) -> Tensor:
    return factories.eye(rows, columns, dtype=like.dtype, device=like.device)


def row_major(input: Tensor) -> Tensor:
    """The same values as a new tensor, which is no view. It costs no copy."""
    return viewing.in_shape(input, input._shape)


def column_major(input: Tensor) -> Tensor:
    """The same with the strides that LAPACK leaves in PyTorch's results."""
    shape, rank = input._shape, input.ndim
    if rank < 2:
        return row_major(input)
    layout = dense_strides(shape, (*range(rank - 2), rank - 1, rank - 2))
    return dispatch.restrided(row_major(input), strides.abridged(shape, layout))
