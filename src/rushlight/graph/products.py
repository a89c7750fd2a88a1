"""Matrix products."""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rushlight.graph.primitive import Array, Call, Gradients, Primitive, TensorType
from rushlight.graph.value import Value

#: A multiply-add in a register tile costs about this much less than touching an element.
PRODUCT_DISCOUNT = 16
#: From this many multiply-adds BLAS may start its threads, which then spin and starve ours.
_BLAS_THREADING = 8192


def matmul(a: Value, b: Value) -> Value:
    return MATMUL(a, b)


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's other threads would spin and starve ours, and their number would change the bits."""
    before = [(library, library.get_num_threads()) for library in _blas()]
    try:
        for library, _ in before:
            library.set_num_threads(1)
        yield
    finally:
        for library, threads in before:
            library.set_num_threads(threads)


def _matmul(_: None, a: Array, b: Array) -> Any:
    return _product(np.ascontiguousarray(a), np.ascontiguousarray(b))


def _product(a: Array, b: Array) -> Any:
    """The order of the operands' axes in memory decides the rounding, so callers fix it."""
    if a.size == b.size and np.may_share_memory(a, b):
        b = b.copy("K")  # NumPy would spot a product with its own transpose, and round differently
    work = a.shape[-2] * a.shape[-1] * b.shape[-1]
    if work < _BLAS_THREADING * 32 and max(a.size, b.size) < _BLAS_THREADING:
        return a @ b
    with one_blas_thread():
        return a @ b


def _matmul_gradient(call: Call, g: Value) -> Gradients:
    (a, b), needs = call.saved, call.needs
    return [matmul(g, b.mT) if needs[0] else None, matmul(a.mT, g) if needs[1] else None]


def _matmul_work(_: None, a: TensorType, b: TensorType) -> int:
    return a.numel * b.shape[-1] // PRODUCT_DISCOUNT + a.numel + b.numel


#: (..., M, K) by (..., K, N), with equal leading axes.
MATMUL = Primitive(
    "matmul",
    lambda _, a, b: TensorType((*a.shape[:-1], b.shape[-1]), a.dtype),
    reference=_matmul,
    gradient=_matmul_gradient,
    saves=(0, 1),
    linear_in=(0, 1),
    work=_matmul_work,
)


#: A matmul of one row with a layer's weight. It would leave a tile nearly empty, so a back end
#: without a rule for it takes a dot product for each output.
ROW_PRODUCT = Primitive(
    "row_product", MATMUL.infer, decomposition=lambda _, row, b: (b.mT * row).sum(1).mT
)


def _contract_type(row_axes: int, a: TensorType, b: TensorType) -> TensorType:
    batch = b.shape[:-2]
    rows = math.prod(a.shape[len(batch) : len(batch) + row_axes])
    return TensorType((*batch, rows, b.shape[-1]), a.dtype)


def _contract(row_axes: int, a: Value, b: Value) -> Value:
    rows = _contract_type(row_axes, a.type, b.type).shape[:-1]
    return matmul(a.reshape((*rows, b.shape[-2])), b)


#: A matmul whose left operand spreads M over several axes (the attribute says how many) and K
#: over the rest. A back end that reads those in place gets convolution without an im2col copy.
CONTRACT = Primitive("contract", _contract_type, decomposition=_contract)


def _linear_type(_: None, x: TensorType, weight: TensorType, *bias: TensorType) -> TensorType:
    if not x.shape or x.shape[-1] != weight.shape[1]:
        raise RuntimeError(
            f"linear: input {x.shape} does not fit weight {weight.shape}: "
            f"its last dimension must be {weight.shape[1]}"
        )
    if bias and bias[0].shape not in ((), (1,), weight.shape[:1]):
        raise RuntimeError(f"linear: bias {bias[0].shape} does not fit weight {weight.shape}")
    return TensorType((*x.shape[:-1], weight.shape[0]), x.dtype)


def _linear(_: None, x: Value, weight: Value, *bias: Value) -> Value:
    rows = x.rows()
    y = (ROW_PRODUCT if rows.shape[0] == 1 else MATMUL)(rows, weight.mT)
    return (y + bias[0] if bias else y).reshape((*x.shape[:-1], weight.shape[0]))


def _linear_reference(_: None, x: Array, weight: Array, *bias: Array) -> Any:
    rows = np.ascontiguousarray(
        x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    )
    y = _product(rows, np.ascontiguousarray(weight).T)
    if bias:
        y += bias[0]
    return y if x.ndim == 2 else y.reshape((*x.shape[:-1], len(weight)))


def _linear_gradient(call: Call, g: Value) -> Gradients:
    (x, weight), needs, rows = call.saved, call.needs, g.rows()
    return [
        matmul(rows, weight).reshape(call.types[0].shape) if needs[0] else None,
        matmul(rows.mT, x.rows()) if needs[1] else None,
        rows,
    ]


LINEAR = Primitive(
    "linear",
    _linear_type,
    reference=_linear_reference,
    decomposition=_linear,
    gradient=_linear_gradient,
    saves=(0, 1),
    linear_in=(0, 1),
    work=lambda _, x, w, *bias: x.numel * w.shape[0] // PRODUCT_DISCOUNT + x.numel + w.numel,
)


def _widened_type(op: Primitive, *operands: TensorType) -> TensorType:
    result = op.infer(None, *operands)
    assert isinstance(result, TensorType)
    return TensorType(result.shape, result.dtype.computed_as)


#: `MATMUL` or `LINEAR`, which is the attribute, from narrow floats to float32.
WIDENED = Primitive(
    "widened",
    _widened_type,
    decomposition=lambda op, *operands: op(*(x.cast(x.dtype.computed_as) for x in operands)),
)
