"""The process that trains one workload as one contender.

Run as `python -m benchmarks.worker WORKLOAD CONTENDER [DEVICE]`. It reports its first step; then
each line on standard input asks for that many seconds of training. Every report is one line of
JSON.
"""

import dataclasses
import importlib
import itertools
import json
import math
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks.catalogue import CATALOGUE
from benchmarks.contenders import CONTENDERS, Contender
from benchmarks.workloads import Batch, Step, Workload

# Enough batches that the embedding rows of one are out of the processor's caches by its next use.
_DISTINCT_BATCHES = 32
_WARM_UP_STEPS = 3
_MIN_STEPS_PER_TURN = 3


def _step_timer(
    framework: ModuleType, step: Step, batches: Iterator[Batch], device: str
) -> Callable[[], float]:
    """Return a function that trains on the next NumPy batch and gives the seconds that it took."""

    def time_step() -> float:
        x, y = next(batches)
        start = time.perf_counter()
        loss = step(framework.from_numpy(x).to(device), framework.from_numpy(y).to(device)).item()
        seconds = time.perf_counter() - start
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss became {loss}")
        return seconds

    return time_step


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    if sys.platform == "linux":
        # getrusage would also count the parent's memory at the time of the fork.
        fields = Path("/proc/self/status").read_text().split()
        return int(fields[fields.index("VmHWM:") + 1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _reports(
    workload: Workload, contender: Contender, requests: Iterable[str]
) -> Iterator[dict[str, Any]]:
    framework = importlib.import_module(contender.framework)
    framework.manual_seed(0)
    batches = itertools.cycle(workload.batches(_DISTINCT_BATCHES))
    idle_memory, start = peak_memory(), time.perf_counter()
    step = contender.build_step(framework, workload, contender.device)
    building = time.perf_counter() - start

    time_step = _step_timer(framework, step, batches, contender.device)
    first_step = time_step()
    for _ in range(_WARM_UP_STEPS):
        time_step()
    yield {"building": building, "first_step": first_step, "idle_memory": idle_memory}

    for request in requests:
        deadline = time.perf_counter() + float(request)
        steps: list[float] = []
        while len(steps) < _MIN_STEPS_PER_TURN or time.perf_counter() < deadline:
            steps.append(time_step())
        yield {"steps": steps, "peak_memory": peak_memory()}


def main(workload: str, contender: str, device: str = "cpu") -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as pipe:
        # Whatever a framework or its compiler prints must stay out of the reports.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            placed = dataclasses.replace(CONTENDERS[contender], device=device)
            for report in _reports(CATALOGUE[workload], placed, sys.stdin):
                print(json.dumps(report), file=pipe, flush=True)
        except Exception as error:
            summary = f"{type(error).__name__}: {error}".splitlines()[0]
            print(json.dumps({"error": summary}), file=pipe, flush=True)
            raise


if __name__ == "__main__":
    main(*sys.argv[1:])
