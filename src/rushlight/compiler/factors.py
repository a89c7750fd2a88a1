"""Bring the operands of a matrix product to the one form that product kernels take."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from rushlight.compiler.emitter import Emitter
from rushlight.compiler.refs import Ref
from rushlight.graph.primitive import Shape

#: How many axes the left operand may spread its rows over, and how many its depth.
AXES = 3


class Factors(NamedTuple):
    #: Both start with two batch axes. The right one is then (depth, columns).
    a: Ref
    b: Ref
    #: For the left one, `AXES` sizes and then as many strides.
    row_axes: Sequence[int]
    depth_axes: Sequence[int]


def product_shape(row_rank: int, a: Ref, b: Ref) -> Shape:
    batch = b.shape[:-2]
    return (*batch, math.prod(a.shape[len(batch) : len(batch) + row_rank]), b.shape[-1])


def batch_pair(batch: Shape) -> Shape:
    """The two batch axes that kernels have."""
    sizes = [size for size in batch if size != 1]
    return (1, 1, *sizes)[-2:] if len(sizes) <= 2 else (math.prod(sizes[:-1]), sizes[-1])


def factors(out: Emitter, row_rank: int, a: Ref, b: Ref) -> Factors:
    """The operands of a `CONTRACT`, in memory. They are copied only if their batch needs it."""
    batch = b.shape[:-2]
    pair = batch_pair(batch)
    a = out.reshape(out.in_memory(a), (*pair, *a.shape[len(batch) :]))
    b = out.reshape(out.in_memory(b), (*pair, *b.shape[-2:]))
    parts = slice(2, 2 + row_rank), slice(2 + row_rank, None)
    return Factors(a, b, *(_axes(a.shape[at], a.strides[at]) for at in parts))


def _axes(shape: Shape, strides: Shape) -> Sequence[int]:
    """`AXES` sizes and then strides for the same positions, with as long a last axis as may be."""
    axes: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if size != 1:
            joins = axes and axes[-1][1] == size * stride
            axes.append((size * axes.pop()[0] if joins else size, stride))
    axes = [(1, 0)] * (AXES - len(axes)) + axes
    return [size for size, _ in axes] + [stride for _, stride in axes]
