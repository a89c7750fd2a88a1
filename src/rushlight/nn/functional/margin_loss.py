"""Losses that want one score or distance to beat another by a margin."""

from collections.abc import Callable

from rushlight import dtypes
from rushlight.engine.checks import require_range
from rushlight.graph.control import Complaint
from rushlight.nn.functional._shared import reduced, reduction_mode
from rushlight.nn.functional.activation import logsigmoid
from rushlight.nn.functional.distance import pairwise_distance
from rushlight.tensor import Tensor, dispatch, factories, promotion
from rushlight.tensor.autocasting import in_float32

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "multilabel_margin_loss",
    "multilabel_soft_margin_loss",
    "soft_margin_loss",
    "triplet_margin_loss",
    "triplet_margin_with_distance_loss",
]


def _require_same_ndim(name: str, *tensors: Tensor) -> None:
    promotion.require_tensors(name, *tensors)
    if len({each.ndim for each in tensors}) > 1:
        shapes = ", ".join(str(each._shape) for each in tensors)
        raise RuntimeError(f"{name}: shapes {shapes} must have the same number of dimensions")


@in_float32
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin - target * (input1 - input2))`, for targets of 1 and -1."""
    _require_same_ndim("margin_ranking_loss", input1, input2, target)
    shortfall = -target * (input1 - input2) + float(margin)
    return reduced(shortfall.clamp(min=0), reduction_mode(reduction, size_average, reduce))


@in_float32
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`x` where the target is 1, and `max(0, margin - x)` where it is -1."""
    promotion.require_tensors("hinge_embedding_loss", input, target)
    apart = (float(margin) - input).clamp(min=0)
    losses = apart.where(target != 1, 0) + input.where(target != -1, 0)
    return reduced(losses, reduction_mode(reduction, size_average, reduce))


@in_float32
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`1 - cos` where the target is 1, and `max(0, cos - margin)` where it is -1."""
    name = "cosine_embedding_loss"
    promotion.require_tensors(name, input1, input2, target)
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            f"{name}: needs (N, D) inputs and an (N) target, or (D) and (), not {input1._shape}, "
            f"{input2._shape} and {target._shape}"
        )
    first, second = ((each * each).sum(-1) + 1e-12 for each in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    apart = (cosine - margin).clamp(min=0)
    losses = (1 - cosine).where(target == 1, 0) + apart.where(target == -1, 0)
    return reduced(losses, reduction_mode(reduction, size_average, reduce))


@in_float32
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss` for the distance of the p-norm."""
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=lambda a, b: pairwise_distance(a, b, p, eps),
        margin=margin,
        swap=swap,
        reduction=reduction_mode(reduction, size_average, reduce),
    )


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin + d(anchor, positive) - d(anchor, negative))`.

    With `swap`, the negative's distance is to whichever of the other two is nearer.
    """
    mode, distance = reduction_mode(reduction), distance_function or pairwise_distance
    if margin <= 0:
        raise ValueError(f"triplet_margin_loss: the margin must be positive, not {margin}")
    _require_same_ndim("triplet_margin_loss", anchor, positive, negative)
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return reduced((margin + near - far).clamp(min=0), mode)


@in_float32
def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`log(1 + exp(-target * input))`."""
    promotion.require_floats("soft_margin_loss", input)
    promotion.require_tensors("soft_margin_loss", target)
    losses = -logsigmoid(input * target.expand_as(input).to(input.dtype))
    return reduced(losses, reduction_mode(reduction, size_average, reduce))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The binary cross-entropy of `sigmoid(input)`, averaged over the last dimension."""
    promotion.require_tensors("multilabel_soft_margin_loss", input, target)
    likelihood = target * logsigmoid(input) + (1 - target) * logsigmoid(-input)
    weighted = likelihood if weight is None else likelihood * weight
    losses = -weighted.sum(input.ndim - 1) / input.size(-1)
    return reduced(losses, reduction_mode(reduction, size_average, reduce))


def _scores(name: str, input: Tensor, target: Tensor, least: int) -> Tensor:
    """The input as (N, C), once the target is known to hold numbers from `least` up to C."""
    promotion.require_floats(name, input)
    promotion.require_tensors(name, target)
    if input.ndim > 2 or input._shape[-1:] == (0,) or target.dtype is not dtypes.int64:
        raise RuntimeError(
            f"{name}: needs scores of shape (N, C) or (C) and int64 targets, not {input._shape} "
            f"and {target.dtype}"
        )
    scores = input if input.ndim == 2 else input.reshape(1, -1)
    complaint = Complaint(
        RuntimeError, f"{name}: target {{}} is not among {scores.size(1)} classes"
    )
    require_range(dispatch.read(target), least, scores.size(1), complaint)
    return scores


@in_float32
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The sum of `max(0, margin - x[target] + x[i]) ** p` over the other classes, divided by C."""
    name, mode = "multi_margin_loss", reduction_mode(reduction, size_average, reduce)
    if p not in (1, 2) or (weight is not None and weight.ndim != 1):
        raise ValueError(f"{name}: p must be 1 or 2, and the weight a vector")
    scores = _scores(name, input, target, 0)
    rows, classes = scores._shape
    if target.ndim > 1 or target.numel() != rows or (weight is not None and len(weight) != classes):
        raise RuntimeError(f"{name}: input {input._shape} needs {rows} targets, {classes} weights")
    right = target.reshape(rows, 1)
    others = factories.arange(classes, device=input.device) != right
    shortfalls = (margin - scores.gather(1, right) + scores).where(others, 0).relu()
    losses = (shortfalls**p).sum(1) / classes
    losses = losses if weight is None else losses * weight[right[:, 0]]
    return reduced(losses.view(target._shape), mode)


@in_float32
def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The sum of `max(0, 1 - x[j] + x[i])` over right classes j and wrong ones i, divided by C.

    Each row of the target lists its right classes, and ends at the first -1.
    """
    name, mode = "multilabel_margin_loss", reduction_mode(reduction, size_average, reduce)
    scores = _scores(name, input, target, -1)
    if target.numel() != input.numel() or max(target._shape, (1,)) != max(input._shape, (1,)):
        raise RuntimeError(f"{name}: target {target._shape} does not fit input {input._shape}")
    labels, classes = target.reshape(scores._shape), scores.size(1)
    listed, labels = (labels < 0).cumsum(1) == 0, labels.clamp(min=0)
    wrong = factories.zeros_like(labels).scatter_add(1, labels, listed.long()) == 0
    shortfalls = 1 - scores.gather(1, labels)[:, :, None] + scores[:, None]
    losses = shortfalls.where(listed[:, :, None] & wrong[:, None], 0).relu().sum((1, 2)) / classes
    return reduced(losses.view(input._shape[:-1]), mode)
