"""Records of a worker that does not hold the run's file."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from rushlight.runs._format import Record
from rushlight.runs._run import Run
from rushlight.runs._writer import Sink


class _Outbox:
    def __init__(self) -> None:
        self.records: deque[Record] = deque()

    def write(self, records: Iterable[Record]) -> None:
        self.records += [each for each in records if each.kind != "facts"]  # those are the run's

    def close(self) -> None:
        """What is left can still be taken."""


class RelayedRun(Run):
    """Its records wait until they are taken, to be given to `adopt` in another process."""

    def __init__(self, worker: int) -> None:
        self._worker, self._outbox = worker, _Outbox()
        super().__init__()

    def _sink(self) -> Sink:
        return self._outbox

    def take(self) -> list[Record]:
        waiting = self._outbox.records
        return [waiting.popleft() for _ in range(len(waiting))]


def adopt(run: Run, records: list[Record]) -> None:
    run._writer.submit(lambda: records, sum(len(each.body) for each in records))
