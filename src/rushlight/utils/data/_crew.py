"""Start a loader's worker processes, watch over them, and see that they end."""

from __future__ import annotations

import os
import socket
import time
import weakref
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from rushlight.multiprocessing._exits import how_it_ended
from rushlight.utils.data import _mail, _worker
from rushlight.utils.data._fetching import Recipe
from rushlight.utils.data._position import Position
from rushlight.utils.data._worker import GRACE_SECONDS, Answer, Assignment, Task

#: A worker's own children may keep its line open after its death, so that is also looked for.
_WATCH_SECONDS = 0.5

#: Our ends of the lines. A worker stops when its line closes, so no child may inherit one.
_lines: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _drop_lines() -> None:
    for line in list(_lines):
        line.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_lines)


class Crew:
    """The workers end when it is dismissed or collected, and when this process dies."""

    def __init__(
        self,
        context: Any,
        count: int,
        recipe: Recipe,
        prepare: Callable[[int], None] | None,
        position: Position,
    ) -> None:
        self._processes: list[BaseProcess] = []
        self._lines: list[socket.socket] = []
        self._owner = os.getpid()
        self.dismiss = weakref.finalize(self, _stop, self._owner, self._processes, self._lines)
        try:
            for n in range(count):
                seed, report = position.seed + n, position.reports.get(n)
                self._start(context, Assignment(n, count, seed, recipe, prepare, report))
        except BaseException:
            self._kill()
            raise

    def _start(self, context: Any, assignment: Assignment) -> None:
        ours, theirs = socket.socketpair()
        _lines.add(ours)
        self._lines.append(ours)
        with theirs, _mail.Luggage(assignment) as luggage:
            ours.setblocking(True)  # whatever the default for sockets is
            arguments = assignment.worker, theirs, luggage
            process = context.Process(target=_worker.serve, args=arguments, daemon=True)
            process.start()
            self._processes.append(process)

    def __len__(self) -> int:
        return len(self._lines)

    def is_at_work(self) -> bool:
        return self.dismiss.alive and self._owner == os.getpid()

    def send(self, worker: int, task: Task) -> None:
        _mail.send(self._lines[worker], task)  # a dead worker is noticed when it does not answer

    def receive(self, workers: Sequence[int], timeout: float) -> tuple[int, Answer]:
        """The answer of the first of these that has one. Anything else ends all workers."""
        if not self.is_at_work():
            raise RuntimeError("DataLoader: this pass's workers have been stopped; start another")
        try:
            worker = self._first_ready(workers, timeout)
            if (letter := _mail.receive(self._lines[worker])) is None:
                raise self._loss_of(worker)
            return worker, _mail.read(letter)
        except BaseException:
            self._kill()
            raise

    def _first_ready(self, workers: Sequence[int], timeout: float) -> int:
        lines, start = [self._lines[each] for each in workers], time.monotonic()
        while not (ready := wait(lines, min(timeout or _WATCH_SECONDS, _WATCH_SECONDS))):
            for worker, process in enumerate(self._processes):
                if not process.is_alive():
                    raise self._loss_of(worker)
            if timeout and time.monotonic() - start >= timeout:
                raise RuntimeError(f"DataLoader timed out after {timeout} seconds")
        return next(each for each in workers if self._lines[each] in ready)

    def _loss_of(self, worker: int) -> RuntimeError:
        process = self._processes[worker]
        process.join(GRACE_SECONDS)
        return RuntimeError(
            f"DataLoader worker (pid {process.pid}) exited unexpectedly: it "
            f"{how_it_ended(process.exitcode)}; num_workers=0 may show the cause"
        )

    def _kill(self) -> None:
        for process in self._processes:
            process.kill()
        self.dismiss()


def _stop(owner: int, processes: list[BaseProcess], lines: list[socket.socket]) -> None:
    if os.getpid() != owner:
        return
    deadline = time.monotonic() + GRACE_SECONDS
    for line in lines:
        line.close()
    try:
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()
            process.join()
        processes.clear()
