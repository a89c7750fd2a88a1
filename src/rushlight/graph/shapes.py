"""Arithmetic on shapes and strides. Strides count elements."""

import math
from collections.abc import Sequence
from typing import TypeVar

from rushlight.graph.primitive import Shape

_Item = TypeVar("_Item")


def replaced(items: Sequence[_Item], position: int, *new: _Item) -> tuple[_Item, ...]:
    """`items` with the one at `position` replaced by any number of others."""
    return (*items[:position], *new, *items[position + 1 :])


def picked(items: Sequence[_Item], order: Sequence[int]) -> tuple[_Item, ...]:
    return tuple([items[position] for position in order])


def inverse(order: Sequence[int]) -> Shape:
    """The permutation that undoes `order`."""
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def ceil_div(a: int, b: int) -> int:
    return (a + (b - 1)) // b


def broadcast(name: str, *shapes: Shape) -> Shape:
    """The shape that all of `shapes` stretch to."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and size != result[axis]:
                listed = " and ".join(str(tuple(each)) for each in shapes)
                raise RuntimeError(
                    f"{name}: shapes {listed} do not broadcast: "
                    f"sizes {result[axis]} and {size} differ at dimension {axis}"
                )
    return tuple(result)


def dense_strides(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """Strides without gaps, with the axes in `order` from outermost to innermost."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = stride
        if shape[axis] != 0:
            stride = stride * shape[axis]
    return tuple(strides)


def memory_order(shape: Shape, strides: Shape) -> Shape:
    """The axes from outermost to innermost. Those of size 1 keep their places."""
    moving = [axis for axis, size in enumerate(shape) if size != 1]
    ranked = iter(sorted(moving, key=strides.__getitem__, reverse=True))
    return tuple(next(ranked) if axis in moving else axis for axis in range(len(shape)))


def has_order(shape: Shape, strides: Shape, order: Sequence[int]) -> bool:
    """Whether the elements lie without gaps with the axes in `order`."""
    dense = dense_strides(shape, order)
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, dense, strict=True))


def is_dense(shape: Shape, strides: Shape) -> bool:
    """Whether the elements fill a block of memory exactly once, in any order of axes."""
    return has_order(shape, strides, memory_order(shape, strides))


def reshaped_strides(shape: Shape, strides: Shape, new_shape: Shape) -> Shape | None:
    """Strides that show the same elements in `new_shape`, or None if there are none."""
    if not shape or math.prod(shape) == 0:
        return strides if shape == new_shape else dense_strides(new_shape)
    # A run of old axes that is evenly spaced in memory can be cut up in any way.
    runs: list[tuple[int, int]] = []
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if runs and (size == 1 or stride == runs[-1][0] * runs[-1][1]):
            runs[-1] = (runs[-1][0] * size, runs[-1][1])
        else:
            runs.append((size, stride))
    result: list[int] = []
    remaining = list(new_shape)
    for count, stride in runs:
        taken = 1
        while remaining and (taken < count or remaining[-1] == 1):
            result.append(taken * stride)
            taken = taken * remaining.pop()
        if taken != count:
            return None
    return None if remaining else tuple(reversed(result))
