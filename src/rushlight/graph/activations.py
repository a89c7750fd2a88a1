"""Activations that are recorded whole and fuse like the elementwise work they stand for.

Each saves only its input and recomputes the rest, and none lets an overflow in the branch that
is not taken reach a value or a gradient. Further operands are scalars.
"""

import math
from collections.abc import Callable

from rushlight.graph import elementwise as ew
from rushlight.graph.elementwise import where
from rushlight.graph.primitive import Call, Gradients, Primitive, like
from rushlight.graph.value import Value


def _define(name: str, function: Callable[..., Value], backward: Callable[..., Value]) -> Primitive:
    twin = Primitive(f"{name}_backward", like(1), decomposition=lambda _, *args: backward(*args))

    def gradient(call: Call, g: Value) -> Gradients:
        return [twin(g, *call.saved), None, None]

    return Primitive(
        name,
        like(0),
        decomposition=lambda _, *args: function(*args),
        gradient=gradient,
        saves=(0, 1, 2),
    )


_SLOPE, _CUBIC = math.sqrt(2 / math.pi), 0.044715


def _tanh_gate(x: Value) -> Value:
    return ew.tanh(_SLOPE * (x + _CUBIC * (x * x * x)))


def _gelu_tanh_backward(g: Value, x: Value) -> Value:
    gate = _tanh_gate(x)
    inner = _SLOPE * (1 + 3 * _CUBIC * (x * x))
    return g * (0.5 * (1 + gate) + 0.5 * x * (1 - gate * gate) * inner)


def _silu_backward(g: Value, x: Value) -> Value:
    gate = ew.sigmoid(x)
    return g * gate * (1 + x * (1 - gate))


GELU = _define(
    "gelu",
    lambda x: x * ew.normal_cdf(x),
    lambda g, x: g * (ew.normal_cdf(x) + x * ew.normal_density(x)),
)
GELU_TANH = _define("gelu_tanh", lambda x: 0.5 * x * (1 + _tanh_gate(x)), _gelu_tanh_backward)
SILU = _define("silu", lambda x: x * ew.sigmoid(x), _silu_backward)
LEAKY_RELU = _define(
    "leaky_relu",
    lambda x, slope: where(x > 0, x, x * slope),
    lambda g, x, slope: where(x > 0, g, g * slope),
)
ELU = _define(
    "elu",
    lambda x, alpha: where(x > 0, x, ew.expm1(x) * alpha),
    lambda g, x, alpha: where(x > 0, g, g * alpha * ew.exp(x)),
)
SOFTPLUS = _define(
    "softplus",
    lambda x, beta, limit: where(x * beta > limit, x, ew.log1p(ew.exp(x * beta)) / beta),
    lambda g, x, beta, limit: where(x * beta > limit, g, g * ew.sigmoid(x * beta)),
)
LOG_SIGMOID = _define(
    "logsigmoid",
    lambda x: ew.minimum(x, 0) - ew.log1p(ew.exp(-ew.absolute(x))),
    lambda g, x: g * ew.sigmoid(-x),
)
HARDTANH = _define(
    "hardtanh",
    lambda x, low, high: ew.minimum(ew.maximum(x, low), high),
    lambda g, x, low, high: where((x <= low) | (x >= high), 0, g),
)
