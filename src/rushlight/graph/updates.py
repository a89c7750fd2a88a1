"""Optimizers' updates of one parameter, each recorded whole and fused into one pass.

The operands are the gradient, then the parameter and its state, then scalars. The results are the
new parameter and state. A sparse gradient is given as its rows, with their numbers last of all.
"""

import functools
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from rushlight.graph.elementwise import absolute, exp, expm1, maximum, minimum, power, sqrt, where
from rushlight.graph.indexing import SCATTER, gather, scatter_add
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.value import Value


class Options(NamedTuple):
    """What changes the arithmetic, and so cannot be a run-time scalar."""

    #: The names of the tensors that are replaced along with the parameter, in their order.
    state: tuple[str, ...]
    maximize: bool = False
    decay: Literal["none", "coupled", "decoupled"] = "none"
    nesterov: bool = False
    is_sparse: bool = False


_Results = tuple[Value, ...]
_Rule = Callable[..., _Results]

UPDATES: list[Primitive] = []


def _update_type(options: Options, _: TensorType, *operands: TensorType) -> list[TensorType]:
    return list(operands[: 1 + len(options.state)])


def _define(name: str, rule: _Rule, sparse_rule: _Rule | None = None) -> Primitive:
    """An update from its elementwise rule, which sees the gradient after weight decay.

    The first scalar is the decay: a coefficient if it is coupled, and otherwise a factor.
    `sparse_rule` is a quicker way for a sparse gradient, where there is no decay.
    """

    def dense(options: Options, g: Value, p: Value, *rest: Value) -> _Results:
        count = len(options.state)
        state, (decay, *scalars) = rest[:count], rest[count:]
        g = -g if options.maximize else g
        g = g + decay * p if options.decay == "coupled" else g
        p = p * decay if options.decay == "decoupled" else p
        return rule(options, g, p, *state, *scalars)

    def either(options: Options, *operands: Value) -> _Results:
        if not options.is_sparse:
            return dense(options, *operands)
        quick = sparse_rule if options.decay == "none" else None
        return _as_tables(quick or functools.partial(_on_rows, dense), options, *operands)

    UPDATES.append(Primitive(name, _update_type, decomposition=either))
    return UPDATES[-1]


def _as_tables(rule: _Rule, options: Options, rows: Value, *rest: Value) -> _Results:
    """Call a sparse rule on matrices, with the ids and where each first appears as columns.

    The rules are not linear, so each id's rows are summed into that first place. Its other places
    hold zeros, which keeps any shape from depending on the data.
    """
    *operands, ids = rest
    column, dense = (ids.numel, 1), rows.shape[1:]
    width = math.prod(dense)
    height = math.prod(operands[0].shape[: len(operands[0].shape) - len(dense)])
    first, rows = FIRST_OCCURRENCE(ids).reshape(column), rows.reshape((ids.numel, width))
    g = scatter_add(rows.zeros(rows.shape), 0, first, rows)
    tables = [x.reshape((height, width)) if x.shape else x for x in operands]
    results = rule(options, ids.reshape(column), first, g, *tables)
    return tuple(new.reshape(old.shape) for old, new in zip(operands, results, strict=False))


def _on_rows(
    rule: _Rule, options: Options, ids: Value, first: Value, g: Value, *rest: Value
) -> _Results:
    """A dense rule on the named rows alone. The places of one id all write the same result."""
    picked = [gather(x, 0, ids) if x.shape else x for x in rest]
    pairs = zip(rest, rule(options, gather(g, 0, first), *picked), strict=False)
    return tuple(SCATTER(old, ids, new, attrs=0) if old.shape else new for old, new in pairs)


def _unbiasing(step: Value, log_beta: Value) -> Value:
    """1 - beta^step. Written so, it is accurate without float64, which some devices lack."""
    return -expm1(step.cast(log_beta.dtype) * log_beta)


def _moments(
    g: Value, mean: Value, square: Value, new1: Value, kept2: Value, new2: Value
) -> tuple[Value, Value]:
    # A sum takes its first term's layout, so with the gradient first all come to share one.
    return mean + new1 * (g - mean), new2 * g * g + square * kept2


def _sgd(options: Options, g: Value, p: Value, *rest: Value) -> _Results:
    *state, lr, momentum, kept = rest
    if not state:
        return (p - lr * g,)
    velocity = kept * g + state[0] * momentum
    return p - lr * (g + momentum * velocity if options.nesterov else velocity), velocity


def _adagrad_rate(step: Value, lr: Value, lr_decay: Value) -> Value:
    return lr / (1 + step.cast(lr.dtype) * lr_decay)


def _adagrad(_: Options, g: Value, p: Value, step: Value, total: Value, *rest: Value) -> _Results:
    eps, lr, lr_decay = rest
    rate, total = _adagrad_rate(step, lr, lr_decay), total + g * g
    return p - rate * g / (sqrt(total) + eps), step + 1, total


def _sparse_adagrad(options: Options, ids: Value, _: Value, g: Value, *rest: Value) -> _Results:
    """Both changes are sums to which a zero adds nothing, so they need no copy of the old rows."""
    p, step, total, _decay, eps, lr, lr_decay = rest
    rate, total = _adagrad_rate(step, lr, lr_decay), scatter_add(total, 0, ids, g * g)
    change = rate * (g if options.maximize else -g) / (sqrt(gather(total, 0, ids)) + eps)
    return scatter_add(p, 0, ids, change), step + 1, total


def _rmsprop(options: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    square, *optional, lr, eps, kept, new, momentum = rest
    variance = square = new * g * g + square * kept
    if "grad_avg" in options.state:
        mean = optional[-1] = optional[-1] + new * (g - optional[-1])
        variance = square - mean * mean
    change = g / (sqrt(variance) + eps)
    if "momentum_buffer" in options.state:
        change = optional[0] = change + optional[0] * momentum
    return p - lr * change, step + 1, square, *optional


def _adadelta(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    square, moved, lr, eps, kept, new = rest
    square = new * g * g + square * kept
    change = sqrt(moved + eps) / sqrt(square + eps) * g
    return p - lr * change, step + 1, square, new * change * change + moved * kept


def _adam(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    mean, square, *highest, new1, kept2, new2, eps, lr, log_beta1, log_beta2 = rest
    step = step + 1
    step_size, correction = lr / _unbiasing(step, log_beta1), 1 / sqrt(_unbiasing(step, log_beta2))
    mean, square = _moments(g, mean, square, new1, kept2, new2)
    highest = [maximum(each, square) for each in highest]
    spread = sqrt(highest[0] if highest else square) * correction + eps
    return p - step_size * mean / spread, step, mean, square, *highest


def _sparse_adam(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    """Adam, with `eps` added before the second moment is unbiased."""
    mean, square, new1, kept2, new2, eps, lr, log_beta1, log_beta2 = rest
    step = step + 1
    step_size = lr * sqrt(_unbiasing(step, log_beta2)) / _unbiasing(step, log_beta1)
    mean, square = _moments(g, mean, square, new1, kept2, new2)
    return p - step_size * mean / (sqrt(square) + eps), step, mean, square


def _adamax(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    mean, peak, new1, kept2, _new2, eps, lr, log_beta1, _log_beta2 = rest
    step = step + 1
    mean, peak = mean + new1 * (g - mean), maximum(absolute(g) + eps, peak * kept2)
    return p - lr / _unbiasing(step, log_beta1) * mean / peak, step, mean, peak


def _nadam(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    product, mean, square, new1, kept2, new2, eps, lr, _log_beta1, log_beta2, beta1, fading = rest
    step = step + 1
    now, then = (beta1 * (1 - 0.5 * exp(t.cast(p.dtype) * fading)) for t in (step, step + 1))
    so_far = product.cast(p.dtype) * now
    mean, square = _moments(g, mean, square, new1, kept2, new2)
    of_gradient, of_mean = lr * (1 - now) / (1 - so_far), lr * then / (1 - so_far * then)
    spread = sqrt(square / _unbiasing(step, log_beta2)) + eps
    p = p - (of_gradient * g + of_mean * mean) / spread
    return p, step, so_far.cast(product.dtype), mean, square


def _shortfall(x: Value) -> Value:
    """1 - x / (e^x - 1), by its series where the subtraction would cancel."""
    x2 = x * x
    even = 1 / 12 - x2 * (1 / 720 - x2 * (1 / 30240 - x2 * (1 / 1209600 - x2 / 47900160)))
    return where(x < 0.25, x / 2 - x2 * even, 1 - x / expm1(x))


def _radam(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    mean, square, new1, kept2, new2, eps, lr, log_beta1, log_beta2, longest, shortest = rest
    step = step + 1
    mean, square = _moments(g, mean, square, new1, kept2, new2)
    # The length of the equivalent plain average is `longest - 2 t b^t / (1 - b^t)`. In float32
    # that difference would lose enough digits to start the adaptive steps at the wrong time.
    length = shortest + (longest - shortest) * _shortfall(-step.cast(p.dtype) * log_beta2)
    share = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
    scale = where(length > 5, sqrt(share * _unbiasing(step, log_beta2)) / (sqrt(square) + eps), 1)
    return p - lr / _unbiasing(step, log_beta1) * mean * scale, step, mean, square


def _asgd(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    eta, mu, average, lr, lambd, alpha, start = rest
    step = step + 1
    rate, share, count = (each.cast(p.dtype) for each in (eta, mu, step))
    p = p * (1 - lambd * rate) - rate * g
    average = where(share.equals(1), p, average + (p - average) * share)
    rate, share = lr / power(1 + lambd * lr * count, alpha), 1 / maximum(count - start, 1)
    return p, step, rate.cast(eta.dtype), share.cast(mu.dtype), average


def _rprop(_: Options, g: Value, p: Value, step: Value, *rest: Value) -> _Results:
    previous, size, shrink, grow, least, greatest = rest
    agreement = g * previous
    size = where(agreement > 0, size * grow, where(agreement < 0, size * shrink, size))
    size, g = minimum(maximum(size, least), greatest), where(agreement < 0, 0, g)
    return where(g > 0, p - size, where(g < 0, p + size, p)), step + 1, g, size


SGD = _define("sgd", _sgd)
ADAGRAD = _define("adagrad", _adagrad, _sparse_adagrad)
RMSPROP = _define("rmsprop", _rmsprop)
ADADELTA = _define("adadelta", _adadelta)
ADAM = _define("adam", _adam)
SPARSE_ADAM = _define("sparse_adam", _sparse_adam)
ADAMAX = _define("adamax", _adamax)
NADAM = _define("nadam", _nadam)
RADAM = _define("radam", _radam)
ASGD = _define("asgd", _asgd)
RPROP = _define("rprop", _rprop)
