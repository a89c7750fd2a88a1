"""Time a job's training step, and share that time out among its layers."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass

from rushlight._runtime import synchronize
from rushlight.engine.profiler import profile
from rushlight.train._batches import samples_in
from rushlight.train._measuring import Carried
from rushlight.train._setup import Setup
from rushlight.train._stepping import Stepper

_WARM_UP_STEPS, _PROFILED_STEPS = 8, 5


@dataclass(frozen=True)
class Timing:
    #: The first step, which compiles, and the median of those after the warm-up.
    first_seconds: float
    step_seconds: float
    samples_per_second: float
    #: Of the time in kernels, forward and backward. A layer's includes those inside it.
    shares: dict[str, float]


def measure(setup: Setup) -> Timing:
    """One batch serves every step, so loading data is not counted."""
    group = [setup.first_batch()] * setup.options.accumulate
    stepper, carried = Stepper(setup), Carried()

    def timed() -> float:
        start = time.perf_counter()
        stepper(group, [1] * len(group), carried)
        synchronize()
        return time.perf_counter() - start

    first, *_ = (timed() for _ in range(_WARM_UP_STEPS))
    seconds = statistics.median(timed() for _ in range(setup.options.num_steps))
    with profile() as kernels:
        for _ in range(_PROFILED_STEPS):
            timed()
    total = sum(row.seconds for row in kernels.kernels()) or 1
    shares = {row.name: row.seconds / total for row in kernels.modules()}
    return Timing(first, seconds, sum(map(samples_in, group)) / seconds, shares)
