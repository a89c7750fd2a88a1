"""Connectionist temporal classification (Graves et al., 2006), as one loop in each direction.

A target of L labels has 2 L + 1 states: its labels, with a blank before, between and after them.
From frame to frame a path stays, moves on by one, or skips a blank between unlike labels. All
quantities are logarithms. For T frames, N examples and S states the operands are:

    emitted   (T, N, S)   the probability of each state's class
    scores    (T, N, C)   that of every class, which only the gradient reads
    skips     (N, S)      0 where a state may be reached by a skip, else -inf
    ends      (N, S)      0 where a path may end, else -inf
    active    (T, N, 1)   whether the example has this frame
"""

import math
from collections.abc import Sequence

from rushlight.graph import elementwise as ew
from rushlight.graph.control import loop
from rushlight.graph.elementwise import where
from rushlight.graph.joining import pad
from rushlight.graph.primitive import Call, Gradients, Primitive, TensorType
from rushlight.graph.value import Value

_Turn = tuple[Sequence[Value], Sequence[Value]]


def _finite(largest: Value) -> Value:
    return where(largest > -math.inf, largest, 0)


def _total(a: Value, b: Value, c: Value) -> Value:
    shift = _finite(ew.maximum(ew.maximum(a, b), c))
    return ew.log(ew.exp(a - shift) + ew.exp(b - shift) + ew.exp(c - shift)) + shift


def _forward_turn(reached: Value, emitted: Value, active: Value, skips: Value) -> _Turn:
    padded, states = pad(reached, (0, 2), (0, 0), -math.inf), reached.shape[1]
    moved, skipped = padded.slice(1, 1, states), padded.slice(1, 0, states) + skips
    return [where(active, _total(reached, moved, skipped) + emitted, reached)], []


def _backward_turn(remaining: Value, emitted: Value, active: Value, skips: Value) -> _Turn:
    def ahead(x: Value, distance: int) -> Value:
        return pad(x, (0, 0), (0, distance), -math.inf).slice(1, distance, x.shape[1])

    entered = remaining + emitted
    earlier = _total(entered, ahead(entered, 1), ahead(entered + skips, 2))
    return [where(active, earlier, remaining)], []


def _ctc_type(_: bool, emitted: TensorType, *rest: TensorType) -> list[TensorType]:
    (frames, examples, states), dtype = emitted
    return [TensorType((examples, 1), dtype), TensorType((frames + 1, examples, states), dtype)]


def _ctc(
    _: bool, emitted: Value, scores: Value, skips: Value, ends: Value, active: Value
) -> tuple[Value, ...]:
    # Before the first frame, every path is at the first blank.
    start = pad(ends.zeros((ends.shape[0], 1)), (0, 0), (0, ends.shape[1] - 1), -math.inf)
    (reached,) = loop(_forward_turn, [start], [emitted, active], [skips])
    finished = reached.select(0, emitted.shape[0]) + ends
    shift = _finite(finished.max(1))
    return -(ew.log(ew.exp(finished - shift).sum(1)) + shift), reached


def _ctc_backward(zero_infinity: bool, g: Value, *saved: Value) -> tuple[Value, ...]:
    emitted, scores, skips, ends, active, loss, reached = saved
    (remaining,) = loop(_backward_turn, [ends], [emitted, active], [skips], reverse=True)
    frames, possible = emitted.shape[0], loss.differs(math.inf)
    visits = ew.exp(reached.slice(0, 1, frames) + remaining.slice(0, 1, frames) + loss)
    # The second is not a derivative of the loss. PyTorch adds it, and `log_softmax` cancels it.
    gradients = -g * visits, g * ew.exp(scores)
    otherwise = 0 if zero_infinity else math.nan
    return tuple(where(active, where(possible, each, otherwise), 0) for each in gradients)


def _ctc_gradient(call: Call, g: Value, *_: None) -> Gradients:
    return [*CTC_BACKWARD.several(g, *call.saved, attrs=call.attrs), None, None, None]


def _no_second_derivative(*_: object) -> Gradients:
    raise NotImplementedError("ctc_loss: has no second derivative")


#: Attributes: whether an impossible target has a gradient of 0, not NaN. Results: each example's
#: loss, and the probability of reaching each state before each frame and after the last.
CTC = Primitive(
    "ctc_loss",
    _ctc_type,
    decomposition=_ctc,
    gradient=_ctc_gradient,
    saves=(0, 1, 2, 3, 4),
    saves_results=(0, 1),
)
CTC_BACKWARD = Primitive(
    "ctc_loss_backward",
    lambda _, g, emitted, scores, *rest: [emitted, scores],
    decomposition=_ctc_backward,
    gradient=_no_second_derivative,
)
