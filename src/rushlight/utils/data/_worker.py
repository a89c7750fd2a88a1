"""What a worker process does."""

from __future__ import annotations

import os
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from rushlight.settings import settings
from rushlight.utils.data import _holders, _mail, _randomness
from rushlight.utils.data._failure import Failure
from rushlight.utils.data._fetching import Recipe, Stream
from rushlight.utils.data._position import Report
from rushlight.utils.data._progress import Progress

#: How long a worker that is no longer needed may go on with the batch that it is making.
GRACE_SECONDS = 2


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    #: This worker's own copy.
    dataset: Any


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`. Elsewhere None."""
    return _info


class Assignment(NamedTuple):
    worker: int
    num_workers: int
    seed: int
    recipe: Recipe
    prepare: Callable[[int], None] | None
    #: Where to go on from, if it takes the place of an earlier worker.
    report: Report | None


class Task(NamedTuple):
    """Make the batch with this number and these keys, or an iterable dataset's next."""

    passes: int
    number: int
    keys: Any


class Answer(NamedTuple):
    report: Report | None = None
    batch: Any = None
    failure: Failure | None = None
    #: Its part of an iterable dataset had no more.
    is_end: bool = False


class _Maker:
    def __init__(self, assignment: Assignment) -> None:
        global _info
        self._worker, num_workers, seed, self._recipe, prepare, report = assignment
        _info = WorkerInfo(self._worker, num_workers, seed, self._recipe.dataset)
        _randomness.seed_globals(seed, seed, seed)
        if prepare is not None:
            prepare(self._worker)
        self._branches = _randomness.Branches()
        self._holders = _holders.within(self._recipe.dataset)
        self._interrupted = report and report.stream
        self._passes, self._progress = 0, Progress()
        if report is not None:
            _holders.restore(self._holders, report.holders)

    def answer(self, task: Task) -> Answer:
        try:
            batch = self._next(task) if self._recipe.is_stream else self._looked_up(task)
        except StopIteration:
            return Answer(self._report(), is_end=True)
        except Exception as error:
            return Answer(self._report(), failure=Failure(error, self._worker))
        return Answer(self._report(), batch)

    def _looked_up(self, task: Task) -> Any:
        self._branches.enter(task.passes, task.number)  # so that it depends on no earlier batch
        return self._recipe.batch_at(task.keys)

    def _next(self, task: Task) -> Any:
        # Batches are not seeded one by one: a dataset may give all workers one seed, so that they
        # agree on an order before they split it.
        if task.passes != self._passes:
            fields, generators = self._interrupted or ({}, None)
            if generators is not None:
                _randomness.restore_globals(generators)
            elif task.passes > 1:
                self._branches.enter(task.passes)
            self._progress = Progress(**fields)
            self._stream = Stream(self._recipe, self._progress)
            self._passes, self._interrupted = task.passes, None
        return next(self._stream)

    def _report(self) -> Report | None:
        holders = _holders.states_of(self._holders)
        if self._recipe.is_stream:
            return Report(holders, (self._progress.state(), _randomness.global_states()))
        return Report(holders) if holders else None


def serve(worker: int, line: socket.socket, luggage: _mail.Luggage) -> None:
    """Answer tasks until the loader closes the line, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the loader to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    settings.threads, settings.default_device = 1, "cpu"
    line.setblocking(True)
    letters: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    is_dismissed = threading.Event()
    threading.Thread(target=_listen, args=(line, letters, is_dismissed), daemon=True).start()
    answer = _answerer(worker, luggage)
    while (letter := letters.get()) is not None and not is_dismissed.is_set():
        try:
            _mail.send(line, answer(_mail.read(letter)))
        except Exception as error:  # the task or the batch cannot be pickled
            _mail.send(line, Answer(failure=Failure(error, worker)))


def _answerer(worker: int, luggage: _mail.Luggage) -> Callable[[Task], Answer]:
    try:
        return _Maker(luggage.unpack()).answer
    except Exception as error:
        refusal = Answer(failure=Failure(error, worker))
        return lambda _: refusal


def _listen(
    line: socket.socket, letters: queue.SimpleQueue[int | None], is_dismissed: threading.Event
) -> None:
    try:
        while (letter := _mail.receive(line)) is not None:
            letters.put(letter)
    finally:
        is_dismissed.set()
        letters.put(None)
        time.sleep(GRACE_SECONDS)
        os._exit(1)  # the dataset is stuck, and there may be no loader left to kill this process
