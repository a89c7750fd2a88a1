"""Softmax along one axis, and its logarithm."""

from rushlight.graph.elementwise import exp, log
from rushlight.graph.primitive import Primitive, like
from rushlight.graph.value import Value


def _softmax(axis: int, x: Value) -> Value:
    if x.shape[axis] == 0:
        return x
    weights = exp(x - x.max(axis))
    return weights * (1 / weights.sum(axis))


def softmax_backward(axis: int, g: Value, y: Value) -> Value:
    return (g - (g * y).sum(axis)) * y


def shifts(axis: int, x: Value) -> tuple[Value, Value]:
    """What turns scores into log-probabilities. Added together, the smaller would be lost."""
    top = x.max(axis)
    return top, log(exp(x - top).sum(axis))


def _log_softmax(axis: int, x: Value) -> Value:
    if x.shape[axis] == 0:
        return x
    top, rest = shifts(axis, x)
    return x - top - rest


SOFTMAX = Primitive(
    "softmax",
    like(0),
    decomposition=_softmax,
    gradient=lambda call, g: [SOFTMAX_BACKWARD(g, *call.saved, attrs=call.attrs)],
    saves_results=(0,),
)
SOFTMAX_BACKWARD: Primitive = Primitive("softmax_backward", like(1), decomposition=softmax_backward)

LOG_SOFTMAX = Primitive(
    "log_softmax",
    like(0),
    decomposition=_log_softmax,
    gradient=lambda call, g: [LOG_SOFTMAX_BACKWARD(g, *call.saved, attrs=call.attrs)],
    saves_results=(0,),
)
LOG_SOFTMAX_BACKWARD: Primitive = Primitive(
    "log_softmax_backward", like(1), decomposition=lambda axis, g, y: g - exp(y) * g.sum(axis)
)
