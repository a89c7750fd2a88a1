"""Sums and products of sparse tensors, and their exchange with SciPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.tensor import Tensor, arguments, dispatch, legacy, promotion
from rushlight.tensor.arguments import Dims
from rushlight.tensor.metadata import layout
from rushlight.tensor.placing import DeviceLike
from rushlight.tensor.products import updated
from rushlight.tensor.sparse import arithmetic, construction, exchange, parts, products

__all__ = [
    "DoubleTensor",
    "FloatTensor",
    "IntTensor",
    "LongTensor",
    "addmm",
    "from_scipy",
    "mm",
    "sampled_addmm",
    "sum",
    "to_scipy",
]

DoubleTensor = legacy.tensor_type("sparse.DoubleTensor")
FloatTensor = legacy.tensor_type("sparse.FloatTensor")
IntTensor = legacy.tensor_type("sparse.IntTensor")
LongTensor = legacy.tensor_type("sparse.LongTensor")


def mm(sparse: Tensor, dense: Tensor, reduce: str = "sum") -> Tensor:
    """The dense product of two matrices, of which either may be sparse."""
    if reduce != "sum":
        raise NotImplementedError(f"sparse.mm: the option reduce={reduce!r} is not supported yet")
    promotion.require_tensors("sparse.mm", sparse, dense)
    return sparse.mm(dense)


def addmm(
    mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * mat + alpha * mat1 @ mat2`. With `beta=0`, a NaN in `mat` has no effect."""
    promotion.require_same_dtype("sparse.addmm", mat, mat1, mat2)
    if mat._sparse is not None:
        raise NotImplementedError("sparse.addmm: the tensor that is added must be dense so far")
    return updated("sparse.addmm", mat, mm(mat1, mat2), beta, alpha)


def sampled_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`, computed only at the entries of a CSR `input`."""
    name = "sparse.sampled_addmm"
    promotion.require_same_dtype(name, input, mat1, mat2)
    parts.parts_of(name, input, layout.sparse_csr)
    if not input.dtype.is_inexact or mat1.ndim > 2 or mat2.ndim > 2:
        raise NotImplementedError(f"{name}: batches and integers are not supported yet")
    pattern, values = products.matrix_parts(name, input)
    a, b = mat1._shape, mat2._shape
    if len(a) != 2 or len(b) != 2 or a[1] != b[0] or (a[0], b[1]) != input._shape:
        raise RuntimeError(f"{name}: {a} @ {b} does not give a matrix of shape {input._shape}")
    product = products.sampled(pattern, mat1, mat2)
    return parts.assemble(pattern, updated(name, values, product, beta, alpha))


def sum(input: Tensor, dim: Dims = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The sum along dimensions. It is dense if it takes in all the sparse ones, else COO."""
    promotion.require_tensors("sparse.sum", input)
    values = parts.parts_of("sparse.sum", input).values
    if dim is None:
        return values.sum(dtype=dtype)
    converted = input.to(dtype=dtype)
    return converted.clone() if arguments.is_empty(dim) else arithmetic.summed(converted, dim)


def from_scipy(
    matrix: Any, *, dtype: dtypes.dtype | None = None, device: DeviceLike = None
) -> Tensor:
    """A copy of a SciPy sparse array or matrix. CSR and CSC keep their layout; others give COO."""
    if not hasattr(matrix, "tocoo"):
        raise TypeError(f"from_scipy: expected a SciPy sparse array, got {type(matrix).__name__}")
    if matrix.format in ("csr", "csc") and matrix.ndim == 2:
        is_by_rows, count = matrix.format == "csr", matrix.nnz
        make = construction.sparse_csr_tensor if is_by_rows else construction.sparse_csc_tensor
        starts, others = (each.astype(np.int64) for each in (matrix.indptr, matrix.indices[:count]))
        return make(starts, others, matrix.data[:count], matrix.shape, dtype=dtype, device=device)
    listed = matrix.tocoo()
    return construction.sparse_coo_tensor(
        np.stack(listed.coords), listed.data, listed.shape, dtype=dtype, device=device
    )


def to_scipy(input: Tensor) -> Any:
    """A copy as a SciPy `coo_array`, `csr_array` or `csc_array`, without history."""
    import scipy.sparse

    promotion.require_tensors("to_scipy", input)
    parts.parts_of("to_scipy", input)
    if parts.dense_dim(input) or not input.ndim:
        raise RuntimeError(
            f"to_scipy: needs one or more dimensions, all sparse, but {input._shape} has "
            f"{parts.sparse_dim(input)} sparse"
        )
    *indices, values = (np.array(dispatch.peek(each)) for each in exchange.fields(input).values())
    if input.is_sparse:
        return scipy.sparse.coo_array((values, tuple(indices[0])), shape=input._shape)
    make = scipy.sparse.csr_array if input.is_sparse_csr else scipy.sparse.csc_array
    return make((values, indices[1], indices[0]), shape=input._shape)
