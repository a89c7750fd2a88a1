"""Open a rank's records, and carry those of all ranks into the run's file."""

from __future__ import annotations

import itertools
import math
from pathlib import Path
from typing import Any

from rushlight import runs
from rushlight.distributed._world import World
from rushlight.runs._format import FILE_NAME, Record
from rushlight.runs._relay import RelayedRun, adopt
from rushlight.train._folder import Report
from rushlight.utils.data import _plain

#: No other message has it.
_TAG = 30_000


def opened(folder: Path | None, report: Report, **details: Any) -> runs.Run:
    """Damaged records must not keep a run from going on."""
    try:
        return runs.Run(folder, **details)
    except runs.RunFileError as error:
        if folder is None or "upgrade" in str(error):
            raise
        number = next(n for n in itertools.count(1) if not any(folder.glob(f"damaged-{n}-run.*")))
        for each in folder.glob(f"{FILE_NAME}*"):
            each.rename(each.with_name(f"damaged-{number}-{each.name}"))
        report(f"Warning: {error}. It has been put aside, and the records start anew.")
        return runs.Run(folder, **details)


class Courier:
    """Nobody waits for anybody, until the end."""

    def __init__(self, run: runs.Run, world: World | None) -> None:
        self.run = run
        self._group = world.all.within(math.inf) if world and world.all.size > 1 else None
        self._senders = self._group.size - 1 if self._group else 0

    def carry(self, *, is_last: bool = False) -> None:
        if (group := self._group) is None:
            return
        if isinstance(self.run, RelayedRun):
            if (records := self.run.take()) or is_last:
                sent = group.send_json(_plain.encode([is_last, [*map(list, records)]]), 0, _TAG)
                if is_last:
                    sent.wait()
            return
        while self._senders and (is_last or group.probe(_TAG)):
            has_ended, fields = _plain.decode(group.recv_json(None, _TAG))
            adopt(self.run, list(itertools.starmap(Record, fields)))
            self._senders -= has_ended

    def close(self, status: str) -> None:
        """After a failure the others may be gone, so they are not waited for."""
        if isinstance(self.run, RelayedRun) or status == "failed":
            self.run.close(status)
        if status != "failed":
            self.carry(is_last=True)
            self.run.close(status)
