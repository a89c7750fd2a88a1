"""Multiply bfloat16 matrices with the processor's dot products of pairs, where it has them.

Two neighbouring terms of a sum share a 32-bit word, so all that moves and packs float32 operands
serves as it is. The instruction sums in float32, and takes denormals for zero.
"""

from typing import Any

from rushlight import dtypes
from rushlight.backends.cpu import products
from rushlight.backends.cpu.target import Target
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.factors import factors, product_shape
from rushlight.compiler.refs import Ref
from rushlight.graph.elementwise import Elementwise
from rushlight.graph.joining import pad
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.products import LINEAR, MATMUL, WIDENED
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value
from rushlight.ir.types import I32

#: A matmul of bfloat16 operands with an even number of terms, giving float32.
PAIRED_MATMUL = Primitive("paired_matmul", lambda _, a, b: WIDENED.infer(MATMUL, a, b))
_PAIR = Elementwise(
    "pair",
    lambda _, low, high: TensorType(low.shape, dtypes.int32),
    lowering=lambda _, low, high: low.to(I32) | high.to(I32) << 16,
)


def rewrite(op: Primitive, x: Value, other: Value, *bias: Value) -> Any:
    a, b = (x.rows(), other.mT) if op is LINEAR else (x, other)
    if x.dtype is not dtypes.bfloat16 or a.shape[-2] < 2 or b.shape[-1] < 2 or a.numel == 0:
        assert WIDENED.decomposition is not None
        return WIDENED.decomposition(op, x, other, *bias)
    if a.shape[-1] % 2 != 0:
        none = (0,) * len(a.shape)
        a, b = pad(a, none, (*none[1:], 1)), pad(b, none, (*none[2:], 1, 0))
    y = PAIRED_MATMUL(a, b)
    return (y + bias[0].cast(y.dtype) if bias else y).reshape((*x.shape[:-1], b.shape[-1]))


def matmul(target: Target, out: Emitter, _: None, a: Ref, b: Ref) -> Ref:
    shape = product_shape(1, a, b)
    a, b, *_axes = factors(out, 1, a, b)
    result = products.contract(target, out, 1, _words(out, a, 3), _words(out, b, 2), paired=True)
    return out.reshape(result, shape)


def _words(out: Emitter, x: Ref, axis: int) -> Ref:
    """An operand with strides that count words. Only a kernel of products may be given it."""
    pairs = x.shape[axis] // 2
    shape = replaced(x.shape, axis, pairs)
    others = [stride for size, stride in zip(x.shape, x.strides, strict=True) if size != 1]
    if x.strides[axis] == 1 and sum(stride % 2 != 0 for stride in others) == 1:
        return x.restride(shape, replaced(tuple(each // 2 for each in x.strides), axis, 1))
    halves = [x.slice(axis, first, pairs, 2) for first in (0, 1)]
    return out.map(out.allocate(dtypes.int32, shape, x.order), _PAIR, None, halves)
