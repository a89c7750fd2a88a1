"""Translations of coarse primitives to ONNX's own layers."""

from __future__ import annotations

from typing import Any

from rushlight import dtypes
from rushlight.graph import attention
from rushlight.graph.attention import ATTENTION, Attention
from rushlight.graph.convolution import CONV2D, CONV2D_INPUT_GRADIENT, Convolution, Geometry
from rushlight.graph.elementwise import where
from rushlight.graph.normalization import NORMALIZE, OVER_FEATURES
from rushlight.graph.pooling import MAX_POOL2D
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.products import LINEAR, MATMUL, matmul
from rushlight.graph.softmax import LOG_SOFTMAX, SOFTMAX
from rushlight.onnx._arithmetic import known, widened
from rushlight.onnx._graph import Graph, Rule, Term
from rushlight.onnx._sizes import fixed


def with_first(op: Primitive, attrs: Any, operands: tuple[Term, ...], first: Any) -> list[Any]:
    """The other results come from the decomposition, whose nodes go again if nothing reads them."""
    assert op.decomposition is not None
    return [first, *op.decomposition(attrs, *operands)[1:]]


def _has_kernels(x: Term) -> bool:
    """Runtimes have convolution and pooling for few types."""
    return x.dtype in (dtypes.float32, dtypes.float16)


def _window(geometry: Geometry) -> dict[str, list[int]]:
    return {
        "kernel_shape": list(geometry.kernel),
        "strides": list(geometry.stride),
        "dilations": list(geometry.dilation),
        "pads": [*geometry.before, *geometry.after],
    }


def _conv(g: Graph, attrs: Convolution, x: Term, *weights: Term) -> str | None:
    if not _has_kernels(x):
        return None
    return g.emit("Conv", x, *weights, group=attrs.groups, **_window(attrs.geometry))


def _conv_transpose(g: Graph, attrs: tuple[Convolution, Shape], x: Term, weight: Term) -> Any:
    (geometry, groups), shape = attrs
    pairs = zip(shape[2:], geometry.least_input(x.shape[2:]), strict=True)
    extra = [fixed(size - least) for size, least in pairs]
    if not _has_kernels(x):
        return None
    return g.emit(
        "ConvTranspose", x, weight, group=groups, output_padding=extra, **_window(geometry)
    )


def _max_pool(g: Graph, geometry: Geometry, x: Term) -> Any:
    # ONNX Runtime takes no padding that is as wide as the window, as dilation can make it.
    if not _has_kernels(x) or any(map(int.__ge__, geometry.after, geometry.kernel)):
        return None
    return with_first(MAX_POOL2D, geometry, (x,), g.emit("MaxPool", x, **_window(geometry)))


def _linear(g: Graph, _: None, x: Term, weight: Term, *bias: Term) -> Any:
    if len(x.shape) == 2 and x.dtype.is_floating_point and (bias or g.opset >= 11):
        return g.emit("Gemm", x, weight, *bias, transB=1)
    product = g.emit("MatMul", x, weight.mT)
    return g.emit("Add", product, *bias) if bias else product


def _softmax(op_type: str) -> Rule:
    def translate(g: Graph, axis: int, x: Term) -> str | None:
        # Before opset 13 it took all the axes from this one on together.
        is_native = g.opset >= 13 or axis == len(x.shape) - 1
        return g.emit(op_type, x, axis=axis) if is_native else None

    return translate


def _normalize(g: Graph, over: int, x: Term, weight: Term, bias: Term, eps: Term) -> Any:
    if over != OVER_FEATURES or g.opset < 17 or known(eps) is None or not _has_kernels(x):
        return None
    options = {"axis": -len(weight.shape), "epsilon": float(known(eps))}
    result = g.emit("LayerNormalization", x, weight, bias, **options)
    return with_first(NORMALIZE, over, (x, weight, bias, eps), result)


def _attention(
    g: Graph, attrs: Attention, q: Term, k: Term, v: Term, scale: Term, bias: Term, mask: Term
) -> Any:
    scores, last = attention.scores(attrs, q, k, scale, bias), len(q.shape) - 1
    weights = SOFTMAX(scores, attrs=last)
    if attrs.biased:  # only then can a row be masked entirely
        weights = where(scores.max(last) < dtypes.float_limits(q.dtype).min.item(), 0, weights)
    output = matmul(weights * mask if attrs.dropped else weights, v)
    return with_first(ATTENTION, attrs, (q, k, v, scale, bias, mask), output)


RULES: dict[Primitive, Rule] = {
    MATMUL: widened(MATMUL, lambda g, _, a, b: g.emit("MatMul", a, b)),
    LINEAR: widened(LINEAR, _linear),
    CONV2D: _conv,
    CONV2D_INPUT_GRADIENT: _conv_transpose,
    MAX_POOL2D: _max_pool,
    SOFTMAX: _softmax("Softmax"),
    LOG_SOFTMAX: _softmax("LogSoftmax"),
    NORMALIZE: _normalize,
    ATTENTION: _attention,
}
