"""Times the contenders on one workload.

A machine's speed drifts by more than the differences being measured, so the contenders live side
by side and take short turns. One that is waiting is blocked on its pipe and uses no processor.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.contenders import Contender
from benchmarks.workloads import Workload

# Idle threads of OpenMP and OpenBLAS spin for up to 0.1 s, which would slow the next contender.
_SETTLE_SECONDS = 0.12


@dataclass(frozen=True)
class Schedule:
    """How long a race lasts."""

    rounds: int
    turn_seconds: float


@dataclass
class Result:
    """What one contender did on one workload, in seconds and bytes."""

    contender: Contender
    first_step: float = 0.0
    steps: list[float] = field(default_factory=list)
    peak_memory: int = 0
    error: str | None = None

    @property
    def step(self) -> float:
        return statistics.median(self.steps)


class _Worker:
    """The parent's end of a `benchmarks.worker` process."""

    def __init__(self, workload: Workload, contender: Contender, *, verbose: bool) -> None:
        self.result = Result(contender)
        arguments = workload.name, contender.name, contender.device
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.worker", *arguments],
            cwd=Path(__file__).resolve().parent.parent,
            env={**os.environ, **contender.environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else subprocess.DEVNULL,
            bufsize=0,
        )

    def await_first_step(self) -> None:
        if report := self._receive():
            self.result.first_step = report["first_step"]

    def take_turn(self, seconds: float) -> None:
        if self.result.error:
            return
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # reading the reply will say how it died
            self._process.stdin.write(f"{seconds}\n".encode())
        if report := self._receive():
            self.result.steps += report["steps"]
            self.result.peak_memory = report["peak_memory"]

    def close(self) -> None:
        # Closing its input lets it exit in order, and take its compiler processes with it.
        try:
            self._process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _receive(self) -> dict[str, Any] | None:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        report = json.loads(line) if line else {"error": f"exit status {self._process.wait()}"}
        self.result.error = report.get("error")
        if self.result.error:
            self._process.wait()
            return None
        return report


def race(
    workload: Workload,
    contenders: Sequence[Contender],
    schedule: Schedule,
    *,
    announce: Callable[[str], None],
    verbose: bool = False,
) -> list[Result]:
    """Return a result for each contender that can run it. One that fails drops out alone."""
    with ExitStack() as stack:
        workers = []
        # One at a time, so that each first step has the machine to itself.
        for contender in (each for each in contenders if each.can_run(workload)):
            announce(f"{workload.name}: first step of {contender.name}")
            worker = stack.enter_context(closing(_Worker(workload, contender, verbose=verbose)))
            worker.await_first_step()
            workers.append(worker)

        for index in range(schedule.rounds):
            announce(f"{workload.name}: round {index + 1} of {schedule.rounds}")
            for worker in workers:
                time.sleep(_SETTLE_SECONDS)
                worker.take_turn(schedule.turn_seconds)
    return [worker.result for worker in workers]
