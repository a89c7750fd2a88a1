"""The negative log-likelihood of classes, from log-probabilities or straight from scores."""

from typing import Literal, NamedTuple

from rushlight.graph.elementwise import exp, where
from rushlight.graph.indexing import gather
from rushlight.graph.primitive import Call, Gradients, Primitive, Sizes, TensorType, like
from rushlight.graph.softmax import shifts
from rushlight.graph.value import Value


class Likelihood(NamedTuple):
    ignore_index: int
    reduction: Literal["none", "sum", "mean"]


def _row_weights(attrs: Likelihood, target: Value, weight: Value) -> tuple[Value, Value]:
    """Which rows count, and how much, as columns."""
    counted = target.differs(attrs.ignore_index)
    return counted, where(counted, gather(weight.reshape((weight.numel, 1)), 0, target), 0)


def _nll(attrs: Likelihood, scores: Value, target: Value, weight: Value) -> tuple[Value, Value]:
    target = target.reshape((target.numel, 1))
    return _loss(attrs, gather(scores, 1, target), target, weight)


def _loss(attrs: Likelihood, chosen: Value, target: Value, weight: Value) -> tuple[Value, Value]:
    counted, weights = _row_weights(attrs, target, weight)
    losses, total = where(counted, -chosen * weights, 0), weights.sum(0)
    if attrs.reduction == "none":
        return losses.reshape(chosen.shape[:1]), total
    loss = losses.sum(0) / total if attrs.reduction == "mean" else losses.sum(0)
    return loss.reshape(()), total


def _nll_backward(
    attrs: tuple[Likelihood, Sizes], g: Value, target: Value, weight: Value, total: Value
) -> Value:
    options, (rows, classes) = attrs
    target = target.reshape((rows, 1))
    return where(g.iota(classes).equals(target), _slopes(options, g, target, weight, total), 0)


def _slopes(attrs: Likelihood, g: Value, target: Value, weight: Value, total: Value) -> Value:
    """The gradient of each row's chosen log-probability."""
    counted, weights = _row_weights(attrs, target, weight)
    g = g.reshape((g.numel, 1))
    return where(counted, -(g / total if attrs.reduction == "mean" else g) * weights, 0)


def _nll_gradient(call: Call, g: Value, _: None) -> Gradients:
    attrs = call.attrs, Sizes(call.types[0].shape)
    return [NLL_BACKWARD(g, *call.saved, attrs=attrs), None, None]


def _nll_type(attrs: Likelihood, scores: TensorType, *_: TensorType) -> list[TensorType]:
    shape = scores.shape[:1] if attrs.reduction == "none" else ()
    return [TensorType(shape, scores.dtype), TensorType((1, 1), scores.dtype)]


#: Operands: (N, C) log-probabilities, N classes, C weights. Results: the loss, the total weight.
NLL = Primitive(
    "nll_loss",
    _nll_type,
    decomposition=_nll,
    gradient=_nll_gradient,
    saves=(1, 2),
    saves_results=(1,),
)
NLL_BACKWARD = Primitive(
    "nll_loss_backward",
    lambda attrs, g, *_: TensorType(tuple(attrs[1]), g.dtype),
    decomposition=_nll_backward,
)


def _cross_entropy(attrs: Likelihood, x: Value, target: Value, weight: Value) -> tuple[Value, ...]:
    target, (top, rest) = target.reshape((target.numel, 1)), shifts(1, x)
    return *_loss(attrs, gather(x, 1, target) - top - rest, target, weight), top, rest


def _cross_entropy_backward(attrs: Likelihood, g: Value, *saved: Value) -> Value:
    x, target, weight, total, top, rest = saved
    target = target.reshape((target.numel, 1))
    slopes = _slopes(attrs, g, target, weight, total)
    return where(g.iota(x.shape[1]).equals(target), slopes, 0) - exp(x - top - rest) * slopes


def _cross_entropy_type(attrs: Likelihood, x: TensorType, *_: TensorType) -> list[TensorType]:
    return [*_nll_type(attrs, x), *[TensorType((x.shape[0], 1), x.dtype)] * 2]


def _cross_entropy_gradient(call: Call, g: Value, *_: None) -> Gradients:
    return [CROSS_ENTROPY_BACKWARD(g, *call.saved, attrs=call.attrs), None, None]


#: `NLL` of `LOG_SOFTMAX`, without storing the log-probabilities. There is at least one class.
CROSS_ENTROPY = Primitive(
    "cross_entropy",
    _cross_entropy_type,
    decomposition=_cross_entropy,
    gradient=_cross_entropy_gradient,
    saves=(0, 1, 2),
    saves_results=(1, 2, 3),
)
CROSS_ENTROPY_BACKWARD = Primitive(
    "cross_entropy_backward", like(1), decomposition=_cross_entropy_backward
)
