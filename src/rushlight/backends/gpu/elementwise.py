"""The kernel for fused elementwise work and gathers. Adjacent threads take adjacent points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rushlight.backends.gpu.abi import Grid, Kernel, volume
from rushlight.backends.gpu.points import Points
from rushlight.backends.gpu.target import Target
from rushlight.compiler.kernels import NestKernel
from rushlight.graph.shapes import ceil_div
from rushlight.ir.positions import digits

#: Once every processor has this many groups, threads take several points to spread their set-up.
_GROUPS_PER_PROCESSOR = 16
_MOST_POINTS = 8


@dataclass(frozen=True)
class Map:
    nest: NestKernel

    def grid(self, target: Target, extents: Sequence[int]) -> Grid:
        count = math.prod(extents[: self.nest.rank])
        saturating = target.threads * target.processors * _GROUPS_PER_PROCESSOR
        span = target.threads * min(ceil_div(count, saturating), _MOST_POINTS)
        return Grid(ceil_div(count, span), (span,))

    def generate(self, k: Kernel) -> None:
        points = Points(k, self.nest)
        (span,) = k.extents(1)
        first = k.group * span
        stop = k.unless_stopped((first + span).at_most(volume(points.sizes)))
        with k.loop(stop, start=first + k.thread, step=k.target.threads) as number:
            points.evaluate(digits(number, points.sizes))
