"""Connectionist temporal classification."""

import math
from collections.abc import Sequence

from rushlight import dtypes
from rushlight.engine.checks import require_range
from rushlight.graph.control import Complaint
from rushlight.graph.ctc import CTC
from rushlight.nn.functional._shared import reduced, reduction_mode, widened
from rushlight.tensor import Tensor, arguments, dispatch, factories, padding, promotion
from rushlight.tensor.autocasting import in_float32

__all__ = ["ctc_loss"]

Lengths = Tensor | Sequence[int]


@in_float32
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Minus the log-probability of all the ways in which the frames can spell each target.

    `log_probs` is `(T, N, C)` or `(T, C)`, and should come from `log_softmax`: as in PyTorch, the
    gradient is right only through that. `targets` is padded to `(N, L)`, or holds one target after
    another. The mean first divides each loss by its target's length. `zero_infinity` gives a
    target that is too long for its frames a loss and a gradient of 0.
    """
    promotion.require_tensors(name := "ctc_loss", log_probs, targets)
    scores, mode = widened(name, log_probs), reduction_mode(reduction)
    if scores.ndim not in (2, 3) or not scores.numel() or targets.ndim not in (1, 2):
        raise RuntimeError(
            f"{name}: needs log_probs (T, N, C) that are not empty, and targets (N, L) or (L), "
            f"not {scores._shape} and {targets._shape}"
        )
    scores = scores if scores.ndim == 3 else scores.unsqueeze(1)
    frames, examples, classes = scores._shape
    if not 0 <= blank < classes:
        raise RuntimeError(f"{name}: blank {blank} is not among the {classes} classes")
    durations = _lengths("input_lengths", input_lengths, examples, frames).to(scores.device)
    lengths = _lengths("target_lengths", target_lengths, examples, targets.size(-1))
    labels = _padded(targets.long(), lengths, blank).to(scores.device)
    lengths = lengths.to(scores.device)
    message = f"{name}: target {{}} is not among the {classes} classes"
    require_range(dispatch.read(labels), 0, classes, Complaint(RuntimeError, message))

    # The class of each state: blank, label, blank, ..., blank.
    pairs = padding.pad(labels.unsqueeze(2), (1, 0), value=blank).flatten(1)
    states = padding.pad(pairs, (0, 1), value=blank)
    places = factories.arange(states.size(1), device=scores.device)
    may_skip = (places >= 2) & (states != states.roll(2, 1))
    may_end = (places == 2 * lengths) | (places == 2 * lengths - 1)
    active = factories.arange(frames, device=scores.device).view(frames, 1, 1) < durations
    allowed = (each.to(scores.dtype).log() for each in (may_skip, may_end))
    operands = scores.gather(2, states.expand(frames, -1, -1)), scores, *allowed, active
    losses = dispatch.apply_several(CTC, operands, bool(zero_infinity))[0]
    if zero_infinity:
        losses = losses.masked_fill(losses == math.inf, 0)
    if mode == "mean":
        losses = losses / lengths.clamp(min=1)
    return reduced(losses.view(log_probs._shape[1:-1]), mode).to(log_probs.dtype)


def _lengths(role: str, given: Lengths, count: int, most: int) -> Tensor:
    """A column of `count` lengths."""
    if not isinstance(given, Tensor):
        given = factories.tensor(arguments.integers("ctc_loss", (given,)), dtype=dtypes.int64)
    if given.dtype.is_inexact or given.numel() != count:
        raise RuntimeError(
            f"ctc_loss: {role} must be {count} integers, not {given.dtype} of shape {given._shape}"
        )
    message = f"ctc_loss: {role} must lie in [0, {most}], but one is {{}}"
    require_range(dispatch.read(given), 0, most + 1, Complaint(RuntimeError, message))
    return given.long().reshape(count, 1)


def _padded(targets: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """A row for each target, filled up with blanks."""
    lengths = lengths.to(targets.device)
    if targets.ndim == 1:
        targets = _in_rows(targets, lengths)
    if len(targets) != len(lengths):
        raise RuntimeError(f"ctc_loss: needs {len(lengths)} targets, not shape {targets._shape}")
    return targets.where(factories.arange(targets.size(1), device=targets.device) < lengths, blank)


def _in_rows(joined: Tensor, lengths: Tensor) -> Tensor:
    count = len(joined)
    message = f"ctc_loss: target_lengths add up to {{}}, but there are {count} targets"
    require_range(dispatch.read(lengths.sum()), count, count + 1, Complaint(RuntimeError, message))
    # A replay may bring other lengths, so its rows must have room for any.
    width = count if dispatch.is_tracing() else int(lengths.max())
    places = lengths.cumsum(0) - lengths + factories.arange(width, device=joined.device)
    return joined[places % max(count, 1)]
