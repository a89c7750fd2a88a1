"""Carry records from the training thread to a sink, on a thread of its own."""

from __future__ import annotations

import sqlite3
import threading
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from rushlight.errors import user_stack_level
from rushlight.runs._format import POINT, Record
from rushlight.runs._snapshots import Snapshot

#: Step, split, epoch, seconds, and a float or a `Snapshot` for each name.
Scalars = tuple[int, str, float, float, dict[str, Any]]
#: Work that is left to the writer's thread, such as encoding a picture.
Job = Callable[[], Iterable[Record]]

#: What may wait: so many calls of `log`, and so many bytes of all else.
MOST_SCALARS, MOST_BYTES = 1 << 14, 32 << 20
_PERIOD_SECONDS = 1.0
#: A sink that takes longer than this over one batch is not waited for.
_PATIENCE_SECONDS = 5.0
#: A sink that has failed is left alone for so long, unless someone waits for it.
_RETRY_SECONDS = 10.0
_RECORD_OVERHEAD = 1024


class Sink(Protocol):
    def write(self, records: Sequence[Record]) -> None:
        """Take all of them, or raise and take none."""

    def close(self) -> None: ...


class Writer:
    """While the sink works, a full queue waits for it. While it fails, the excess is dropped."""

    def __init__(self, sink: Sink, name: str, worker: int, periodic: Job) -> None:
        self._sink, self._name, self._worker = sink, name, worker
        self._periodic = periodic
        self.scalars: deque[Scalars] = deque()
        self._jobs: deque[tuple[Job, int]] = deque()
        #: Each of these is changed by one side alone. Their difference is what waits.
        self._bytes_in = self._bytes_out = 0
        #: Records that the sink has refused, to be offered again.
        self._backlog: list[Record] = []
        self._retry_at = 0.0
        self._waiting: deque[threading.Event] = deque()
        self._wake = threading.Event()
        self._is_failing = self._has_warned = self._is_closing = False
        #: What went wrong, until the training thread has been told.
        self.trouble: str | None = None
        #: In a forked child there is no thread, and the file is the parent's.
        self.is_inherited = False
        self._thread = threading.Thread(target=self._work, name="rushlight-runs", daemon=True)
        self._thread.start()

    # The training thread's side

    def submit(self, job: Job, nbytes: int = 0) -> None:
        """Queue a job that holds so many bytes."""
        if self.is_inherited:
            return
        nbytes += _RECORD_OVERHEAD
        if self._bytes_in - self._bytes_out > MOST_BYTES and not self._catch_up():
            return
        self._bytes_in += nbytes
        self._jobs.append((job, nbytes))
        self.report()

    def make_room(self) -> None:
        """Called when `scalars` is full."""
        if not self._catch_up() or len(self.scalars) >= MOST_SCALARS:
            self.scalars.clear()

    def flush(self) -> None:
        if not self.is_inherited and not self._is_closing:
            self._await_round(None)
            self.report()

    def close(self, last: Job) -> None:
        if not self.is_inherited and not self._is_closing:
            self._jobs.append((last, 0))
            self._is_closing = True
            self._wake.set()
            self._thread.join()
            self.report()

    def report(self) -> None:
        if (trouble := self.trouble) is not None:
            self.trouble = None
            warnings.warn(trouble, RuntimeWarning, stacklevel=user_stack_level())

    def _catch_up(self) -> bool:
        if self.is_inherited or self._is_failing:
            return False
        if not self._await_round(_PATIENCE_SECONDS):
            self._fail(TimeoutError("it is too slow"))
        return not self._is_failing

    def _await_round(self, seconds: float | None) -> bool:
        self._waiting.append(done := threading.Event())
        self._wake.set()
        return done.wait(seconds)

    # The writer's side

    def _work(self) -> None:
        while True:
            self._wake.wait(_PERIOD_SECONDS)
            self._wake.clear()
            is_last, waiting = self._is_closing, _drained(self._waiting)
            self._gather()
            if self._backlog and (is_last or waiting or time.monotonic() >= self._retry_at):
                self._offer()
            if is_last:
                self._sink.close()
                waiting += _drained(self._waiting)
            for done in waiting:
                done.set()
            if is_last:
                return

    def _gather(self) -> None:
        jobs = [(self._points, 0), (self._periodic, 0), *_drained(self._jobs)]
        has_room = sum(len(x.body) + _RECORD_OVERHEAD for x in self._backlog) < MOST_BYTES
        for job, nbytes in jobs:
            try:
                self._backlog += [each for each in job() if has_room or each.kind == "facts"]
            except Exception as error:  # one bad record must not end all recording
                self._report_later(error)
            self._bytes_out += nbytes

    def _offer(self) -> None:
        try:
            self._sink.write(self._backlog)
        except (sqlite3.OperationalError, OSError) as error:  # full or locked, which may pass
            self._fail(error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return
        except Exception as error:
            self._fail(error)
        else:
            self._is_failing, self._retry_at = False, 0.0
        self._backlog = []

    def _points(self) -> Iterable[Record]:
        """What has been logged, as far as it has been computed. Nothing is run from here."""
        rows: dict[tuple[str, str], list[tuple[int, float, float, float]]] = defaultdict(list)
        entries = _drained(self.scalars)
        for n, (step, split, epoch, seconds, values) in enumerate(entries):
            if Snapshot in map(type, values.values()):
                held = {name: each for name, each in values.items() if type(each) is Snapshot}
                if any(each.is_pending for each in held.values()):
                    if self._is_closing:  # the run has failed or stopped, and they never will be
                        continue
                    self.scalars.extendleft(reversed(entries[n:]))
                    break
                values |= {name: each.number() for name, each in held.items()}
            for name, value in values.items():
                rows[split, name].append((step, value, epoch, seconds))
        for (split, name), points in rows.items():
            step, seconds = max(points)[0], points[-1][-1]
            header = {"split": split, "name": name, "step": step, "seconds": seconds}
            yield Record("points", self._worker, header, np.array(points, POINT).tobytes())

    def _fail(self, error: Exception) -> None:
        self._is_failing = True
        self._report_later(error)

    def _report_later(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            self.trouble = (
                f"cannot record in {self._name}: {error}. Training goes on, and writing is tried "
                "again; records that do not fit in memory meanwhile are lost"
            )


def _drained(queue: deque[Any]) -> list[Any]:
    taken = []
    try:
        for _ in range(len(queue)):
            taken.append(queue.popleft())
    except IndexError:  # the other side has cleared it
        pass
    return taken
