"""A step length that meets the strong Wolfe conditions, found by bracketing and then narrowing.

The method is that of Nocedal and Wright's Numerical Optimization, section 3.5. Its safeguards have
the constants that PyTorch's have, so that both try the same lengths.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from rushlight.tensor import Tensor

#: The loss must fall by this share of what the first slope promises, and the slope to this share.
_DECREASE, _CURVATURE = 1e-4, 0.9
#: Narrowing ends when no parameter differs by this much between the two ends.
_NARROWEST = 1e-9


class Point(NamedTuple):
    """What is known of the loss at some length along a direction."""

    length: float
    loss: float
    slope: float
    gradient: Tensor
    #: The gradient's greatest magnitude, and its change since length 0 times the direction.
    steepest: float
    bend: float


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, length: float, reach: float, retries: int
) -> Point:
    """Try `length`, and at most `retries` others. `reach` is the direction's greatest magnitude."""

    def is_too_high(point: Point) -> bool:
        promised = start.loss + _DECREASE * point.length * start.slope
        return point.loss > promised or math.isnan(point.loss)

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    last, new = start, probe(length)
    for used in range(retries):
        if is_too_high(new) or (used > 1 and new.loss >= last.loss):
            break
        if is_flat(new):
            return new
        if new.slope >= 0:
            break
        nearest = new.length + 0.01 * (new.length - last.length)
        last, new = new, probe(_cubic_minimum(last, new, nearest, 10 * new.length))
    else:
        return _by_loss(start, new)[0]

    (best, other), was_at_edge = _by_loss(last, new), False
    for _ in range(retries - used):
        low, high = sorted((best.length, other.length))
        if (high - low) * reach < _NARROWEST:
            break
        length, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
        # One try close to an end is allowed. A second in a row would barely narrow the bracket.
        is_at_edge = min(length - low, high - length) < margin
        if is_at_edge and (was_at_edge or not low < length < high):
            length, is_at_edge = min(max(length, low + margin), high - margin), False
        new, was_at_edge = probe(length), is_at_edge
        if is_too_high(new) or new.loss >= best.loss:
            best, other = _by_loss(best, new)
        elif is_flat(new):
            return new
        else:
            best, other = new, best if new.slope * (other.length - best.length) >= 0 else other
    return best


def _by_loss(a: Point, b: Point) -> tuple[Point, Point]:
    return (b, a) if b.loss < a.loss else (a, b)


def _cubic_minimum(a: Point, b: Point, low: float, high: float) -> float:
    """Of the cubic with both points' losses and slopes, within bounds. If none, their middle."""
    a, b = (a, b) if a.length <= b.length else (b, a)
    span = b.length - a.length
    try:
        excess = a.slope + b.slope - 3 * (b.loss - a.loss) / span
        root = math.sqrt(excess * excess - a.slope * b.slope)
        found = b.length - span * (b.slope + root - excess) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        found = math.nan
    return (low + high) / 2 if math.isnan(found) else min(max(found, low), high)
