"""The strides that PyTorch would give a result. None stands for plain row-major throughout."""

import functools

from rushlight.graph.primitive import Shape
from rushlight.graph.shapes import dense_strides, has_order, is_dense

Strides = Shape | None

CHANNELS_LAST = (0, 2, 3, 1)


def spelt(shape: Shape, strides: Strides) -> Shape:
    return dense_strides(shape) if strides is None else strides


def abridged(shape: Shape, strides: Shape) -> Strides:
    return None if strides == dense_strides(shape) else strides


def is_contiguous(shape: Shape, strides: Strides) -> bool:
    return strides is None or 0 in shape or has_order(shape, strides, range(len(shape)))


def is_channels_last(shape: Shape, strides: Strides) -> bool:
    return len(shape) == 4 and has_order(shape, spelt(shape, strides), CHANNELS_LAST)


def suggests_channels_last(shape: Shape, strides: Strides) -> bool:
    """Whether the strides rise in channels-last order, with or without gaps."""
    if strides is None or len(shape) != 4 or 0 in shape or strides[1] == 0:
        return False
    reach = strides[1]
    for axis in reversed(CHANNELS_LAST):
        if strides[axis] < reach or (axis == 0 and reach == strides[1]):
            return False
        reach = strides[axis] * shape[axis]
    return True


@functools.lru_cache(maxsize=1024)
def channels_last(shape: Shape) -> Strides:
    return abridged(shape, dense_strides(shape, CHANNELS_LAST))


@functools.lru_cache(maxsize=1024)
def preserved(shape: Shape, strides: Strides) -> Strides:
    """The strides of a copy: the same if they leave no gaps, else without gaps in their order."""
    if strides is None or 0 in shape or is_dense(shape, strides):
        return strides
    return _following(shape, [strides])


@functools.lru_cache(maxsize=4096)
def elementwise(shape: Shape, operands: tuple[tuple[Shape, Strides], ...]) -> Strides:
    if all(strides is None for _, strides in operands):
        return None
    if all(own == shape for own, _ in operands):
        if all(is_contiguous(*each) for each in operands):
            return None
        if all(is_channels_last(*each) for each in operands):
            return channels_last(shape)
        first = operands[0][1]
        if first and is_dense(shape, first) and all(other == first for _, other in operands):
            return first
    return following(shape, operands)


def following(shape: Shape, operands: tuple[tuple[Shape, Strides], ...]) -> Strides:
    """Strides without gaps, in the order of operands that broadcast to `shape`."""
    guides = []
    for own, strides in operands:
        lacking = len(shape) - len(own)
        sized = zip(own, spelt(own, strides), shape[lacking:], strict=True)
        guides.append((0,) * lacking + tuple(s if n == full else 0 for n, s, full in sized))
    return _following(shape, guides)


def _following(shape: Shape, guides: list[Shape]) -> Strides:
    def belongs_outside(a: int, b: int) -> bool | None:
        """The first guide with an opinion decides. A broadcast axis has none."""
        for strides in guides:
            if strides[a] and strides[b] and (strides[a] != strides[b] or shape[a] > shape[b]):
                return strides[a] >= strides[b]
        return None

    inward = list(reversed(range(len(shape))))
    for start in range(1, len(shape)):
        moving = start
        for other in reversed(range(start)):
            verdict = belongs_outside(inward[other], inward[moving])
            if verdict is False:
                break
            if verdict:
                inward[other], inward[moving] = inward[moving], inward[other]
                moving = other
    return abridged(shape, dense_strides(shape, inward[::-1]))


def span(shape: Shape, strides: Shape) -> int:
    """How many places lie from the first element to the last, both included."""
    return 0 if 0 in shape else 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


@functools.lru_cache(maxsize=1024)
def may_overlap(shape: Shape, strides: Shape) -> bool:
    """Whether two positions might share an element. Interleaved axes count as if they did."""
    reach = 0
    for stride, size in sorted((s, n) for n, s in zip(shape, strides, strict=True) if n > 1):
        if stride <= reach:
            return 0 not in shape
        reach += stride * (size - 1)
    return False
