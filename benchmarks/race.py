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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from benchmarks.contenders import Contender
from benchmarks.jobs import ROOT
from benchmarks.workloads import Workload

# Idle threads of OpenMP and OpenBLAS spin for up to 0.1 s, which would slow the next contender.
SETTLE_SECONDS = 0.12

Entry = tuple[Workload, Contender]


@dataclass(frozen=True)
class Schedule:
    """How long a race lasts."""

    rounds: int
    turn_seconds: float


@dataclass
class Result:
    """What one contender did on one workload, in seconds and bytes."""

    contender: Contender
    building: float = 0.0
    """Making the model and its optimizer."""
    first_step: float = 0.0
    steps: list[float] = field(default_factory=list)
    idle_memory: int = 0
    """With the framework imported and the batches drawn."""
    peak_memory: int = 0
    error: str | None = None

    @property
    def step(self) -> float:
        return statistics.median(self.steps)


class Worker:
    """The parent's end of a `benchmarks.worker` process."""

    def __init__(self, workload: Workload, contender: Contender, *, verbose: bool) -> None:
        self.name, self.result = workload.name, Result(contender)
        arguments = workload.name, contender.name, contender.device
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.worker", *arguments],
            cwd=ROOT,
            env={**os.environ, **contender.environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else subprocess.DEVNULL,
            bufsize=0,
        )

    def await_first_step(self) -> None:
        if report := self._receive():
            self.result = Result(self.result.contender, **report)

    def take_turn(self, seconds: float) -> list[float]:
        """Train for about that long, and return how long each step took."""
        if self.result.error:
            return []
        time.sleep(SETTLE_SECONDS)
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # reading the reply will say how it died
            self._process.stdin.write(f"{seconds}\n".encode())
        if not (report := self._receive()):
            return []
        self.result.peak_memory = report["peak_memory"]
        return report["steps"]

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


@contextmanager
def started(
    entries: Iterable[Entry], *, announce: Callable[[str], None], verbose: bool = False
) -> Iterator[list[Worker]]:
    """Give a worker for each entry that can run, with its first step behind it."""
    with ExitStack() as stack:
        workers = []
        # One at a time, so that each first step has the machine to itself.
        for workload, contender in entries:
            if contender.can_run(workload):
                announce(f"{workload.name}: first step of {contender.name}")
                worker = stack.enter_context(closing(Worker(workload, contender, verbose=verbose)))
                worker.await_first_step()
                workers.append(worker)
        yield workers


def alternate(
    entries: Iterable[Entry],
    schedule: Schedule,
    *,
    announce: Callable[[str], None],
    verbose: bool = False,
) -> list[Result]:
    """Return a result for each entry that can run. One that fails drops out alone."""
    with started(entries, announce=announce, verbose=verbose) as workers:
        for index in range(schedule.rounds):
            for worker in workers:
                announce(f"{worker.name}: round {index + 1} of {schedule.rounds}")
                worker.result.steps += worker.take_turn(schedule.turn_seconds)
    return [worker.result for worker in workers]


def race(
    workload: Workload,
    contenders: Sequence[Contender],
    schedule: Schedule,
    *,
    announce: Callable[[str], None],
    verbose: bool = False,
) -> list[Result]:
    """Have the contenders take turns at one workload."""
    entries = [(workload, contender) for contender in contenders]
    return alternate(entries, schedule, announce=announce, verbose=verbose)
