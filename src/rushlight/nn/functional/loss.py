"""Losses for classes and probabilities. `reduction` is "mean", "sum" or "none"."""

from rushlight import dtypes
from rushlight.autograd import is_grad_enabled
from rushlight.engine.checks import require_nonzero, require_range
from rushlight.engine.node import Node
from rushlight.graph.control import Complaint
from rushlight.graph.likelihood import CROSS_ENTROPY, NLL, Likelihood
from rushlight.graph.losses import BINARY_CROSS_ENTROPY
from rushlight.graph.primitive import Primitive
from rushlight.graph.shapes import replaced
from rushlight.nn.functional._shared import reduced, reduction_mode, widened
from rushlight.nn.functional.activation import logsigmoid
from rushlight.tensor import Tensor, dispatch, promotion, reducing, viewing
from rushlight.tensor.autocasting import in_float32

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "kl_div",
    "nll_loss",
]


@in_float32
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy between two probabilities. No logarithm counts as less than -100."""
    name, mode = "binary_cross_entropy", reduction_mode(reduction, size_average, reduce)
    promotion.require_floats(name, input, target)
    _require_same_shape(name, input, target)
    valid = (input >= 0) & (input <= 1) & (target >= 0) & (target <= 1)
    message = f"{name}: input and target must lie in [0, 1]; for logits use {name}_with_logits"
    require_nonzero(dispatch.read(valid), Complaint(RuntimeError, message))
    operands = widened(name, input), widened(name, target)
    losses = dispatch.pointwise(BINARY_CROSS_ENTROPY, *operands)
    return reduced(losses if weight is None else losses.mul_(weight), mode).to(input.dtype)


def _require_same_shape(name: str, input: Tensor, target: Tensor) -> None:
    if input._shape != target._shape:
        raise ValueError(f"{name}: target {target._shape} must be shaped like input {input._shape}")


@in_float32
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The cross-entropy between `sigmoid(input)` and the target, exact for large logits too."""
    name, mode = "binary_cross_entropy_with_logits", reduction_mode(reduction, size_average, reduce)
    promotion.require_tensors(
        name, input, target, *(x for x in (weight, pos_weight) if x is not None)
    )
    _require_same_shape(name, input, target)
    if not target.dtype.is_floating_point:
        raise RuntimeError(f"{name}: the target must hold floats, not {target.dtype}")
    logits, chances = widened(name, input), widened(name, target)
    positive = logsigmoid(logits)
    if pos_weight is not None:
        positive.mul_((pos_weight - 1) * chances + 1)
    losses = (1 - chances).mul_(logits).sub_(positive)
    return reduced(losses if weight is None else losses.mul_(weight), mode).to(target.dtype)


def _class_axis(name: str, input: Tensor, weight: Tensor | None) -> int:
    promotion.require_floats(name, input, *([] if weight is None else [weight]))
    axis = min(input.ndim - 1, 1)
    if axis < 0:
        error = ValueError if name == "nll_loss" else IndexError
        raise error(f"{name}: the input has no classes")
    if weight is not None and weight._shape != input._shape[axis : axis + 1]:
        raise RuntimeError(
            f"{name}: weight {weight._shape} does not fit {input._shape[axis]} classes"
        )
    return axis


def _likelihood(
    name: str,
    op: Primitive,
    scores: Tensor,
    target: Tensor,
    weight: Tensor | None,
    options: Likelihood,
) -> list[Tensor]:
    """The loss, and the total weight of the targets that count."""
    axis = min(scores.ndim - 1, 1)
    classes, expected = scores._shape[axis], replaced(scores._shape, axis)
    if target._shape != expected and (expected or target._shape != (1,)):
        error = ValueError if target._shape[:1] != expected[:1] else RuntimeError
        raise error(f"{name}: input {scores._shape} needs a target {expected}, not {target._shape}")
    if target.dtype not in (dtypes.int64, dtypes.uint8):
        raise RuntimeError(f"{name}: class numbers must be int64, not {target.dtype}; call .long()")
    if weight is not None and weight.requires_grad and is_grad_enabled():
        raise RuntimeError(f"{name}: there is no gradient with respect to the class weights")
    labels = dispatch.read(target)
    message = f"{name}: target {{}} is out of bounds for {classes} classes"
    require_range(labels, 0, classes, Complaint(IndexError, message), options.ignore_index)
    rows = scores if scores.ndim == 2 else scores.movedim(axis, -1).reshape(labels.numel, classes)
    weights = Node().literal(1, scores.dtype).expand((classes,)) if weight is None else weight
    operands = rows, labels.cast(dtypes.int64).reshape((labels.numel,)), weights
    loss, total = dispatch.apply_several(op, operands, options)[:2]
    return [viewing.in_shape(loss, expected) if options.reduction == "none" else loss, total]


@in_float32
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each target class, from an input of shape (N, C, ...) or (C)."""
    _class_axis("nll_loss", input, weight)
    promotion.require_tensors("nll_loss", target)
    options = Likelihood(ignore_index, reduction_mode(reduction, size_average, reduce))
    return _likelihood("nll_loss", NLL, input, target, weight, options)[0]


@in_float32
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax`. The target holds class numbers, or probabilities."""
    name, mode = "cross_entropy", reduction_mode(reduction, size_average, reduce)
    axis = _class_axis(name, input, weight)
    promotion.require_tensors(name, target)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"{name}: label_smoothing must lie in [0, 1], not {label_smoothing}")
    classes, options = input._shape[axis], Likelihood(ignore_index, mode)
    is_plain = target._shape != input._shape and label_smoothing == 0
    if is_plain and classes > 0 and input.dtype.is_floating_point:
        return _likelihood(name, CROSS_ENTROPY, input, target, weight, options)[0]
    scores = reducing.log_softmax(input, axis)

    def weighted(terms: Tensor) -> Tensor:
        spread = (classes,) + (1,) * (input.ndim - axis - 1)
        return -(terms if weight is None else terms * weight.view(spread)).sum(axis)

    if target._shape == input._shape:
        if not target.dtype.is_floating_point or ignore_index >= 0:
            raise RuntimeError(f"{name}: probabilities must be floats, and allow no ignore_index")
        if label_smoothing > 0:
            target = target * (1 - label_smoothing) + label_smoothing / classes
        return reduced(weighted(scores * target), mode)
    loss, total = _likelihood(name, NLL, scores, target, weight, options)
    if label_smoothing == 0:
        return loss
    uniform = weighted(scores)
    uniform = uniform.masked_fill((target == ignore_index).view(uniform._shape), 0)
    uniform = uniform.sum() / total.view(()) if mode == "mean" else reduced(uniform, mode)
    return (1 - label_smoothing) * loss + uniform * (label_smoothing / classes)


@in_float32
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`target * (log(target) - input)`, for an input of log-probabilities.

    The reduction "batchmean" gives the divergence: the sum, divided by the size of the batch.
    """
    promotion.require_tensors("kl_div", input, target)
    if not (input.dtype.is_floating_point and target.dtype.is_floating_point):
        raise RuntimeError(f"kl_div: needs floats, not {input.dtype} and {target.dtype}")
    by_batch = reduction == "batchmean" and size_average is None and reduce is None
    mode = reduction_mode("sum" if by_batch else reduction, size_average, reduce)
    if log_target:
        losses = target.exp() * (target - input)
    else:
        losses = target.xlogy(target) - target * input
    total = reduced(losses, mode)
    return total / len(input) if by_batch and input.ndim else total
