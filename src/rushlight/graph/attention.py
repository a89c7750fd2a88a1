"""Scaled dot-product attention.

Its weights are not kept. Backward computes them again from two numbers for each query: its top
score, and the share of the whole that a key with that score gets.
"""

import math
from typing import NamedTuple

from rushlight.graph.elementwise import exp, where
from rushlight.graph.primitive import Call, Gradients, Primitive, TensorType
from rushlight.graph.products import matmul
from rushlight.graph.softmax import softmax_backward
from rushlight.graph.value import Value


class Attention(NamedTuple):
    causal: bool
    #: Whether to add the bias to the scores, and to multiply the weights by the dropout mask.
    biased: bool
    dropped: bool


def _attention_type(
    _: Attention, q: TensorType, k: TensorType, v: TensorType, *rest: TensorType
) -> list[TensorType]:
    rows = q.shape[:-1]
    return [TensorType((*rows, width), q.dtype) for width in (v.shape[-1], 1, 1)]


def scores(attrs: Attention, q: Value, k: Value, scale: Value, bias: Value) -> Value:
    found = matmul(q, k.mT) * scale
    found = found + bias if attrs.biased else found
    if attrs.causal:
        return where(q.iota(q.shape[-2], 1) < q.iota(k.shape[-2]), -math.inf, found)
    return found


def _attention(
    attrs: Attention, q: Value, k: Value, v: Value, scale: Value, bias: Value, mask: Value
) -> tuple[Value, Value, Value]:
    x, last = scores(attrs, q, k, scale, bias), len(q.shape) - 1
    # A row that is masked entirely gives zeros.
    top = x.max(last) if k.shape[-2] != 0 else x.zeros((*q.shape[:-1], 1))
    top = where(top.equals(-math.inf), 0, top)
    weights = exp(x - top)
    total = weights.sum(last)
    share = 1 / where(total.equals(0), 1, total)
    weights = weights * share
    return matmul(weights * mask if attrs.dropped else weights, v), top, share


def _attention_backward(attrs: Attention, g: Value, *saved: Value) -> tuple[Value, ...]:
    q, k, v, scale, bias, mask, _, top, share = saved
    p = exp(scores(attrs, q, k, scale, bias) - top) * share
    dv, dp = matmul((p * mask if attrs.dropped else p).mT, g), matmul(g, v.mT)
    ds = softmax_backward(len(q.shape) - 1, dp * mask if attrs.dropped else dp, p)
    return matmul(ds, k) * scale, matmul(ds.mT, q) * scale, dv, ds


def _backward_type(_: Attention, g: TensorType, *saved: TensorType) -> list[TensorType]:
    q, k, v = saved[:3]
    return [q, k, v, TensorType((*q.shape[:-1], k.shape[-2]), q.dtype)]


def _attention_gradient(call: Call, g: Value, *_: None) -> Gradients:
    dq, dk, dv, ds = ATTENTION_BACKWARD.several(g, *call.saved, attrs=call.attrs)
    return [dq, dk, dv, None, ds, None]


def _work(_: Attention, q: TensorType, k: TensorType, v: TensorType, *rest: TensorType) -> int:
    return max(math.prod(q.shape[:-1]) * k.shape[-2], q.numel, k.numel, v.numel)


#: Operands: queries, keys and values with equal leading axes, the scale, a bias, a dropout mask.
#: Results: the output, and each query's top score and share.
ATTENTION = Primitive(
    "attention",
    _attention_type,
    decomposition=_attention,
    gradient=_attention_gradient,
    saves=(0, 1, 2, 3, 4, 5),
    saves_results=(0, 1, 2),
    work=_work,
)
ATTENTION_BACKWARD = Primitive(
    "attention_backward", _backward_type, decomposition=_attention_backward
)
