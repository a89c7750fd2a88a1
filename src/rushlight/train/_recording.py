"""Open a rank's records, and carry those of all ranks into the run's file."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from pathlib import Path
from typing import Any

from rushlight import runs
from rushlight.distributed._world import World
from rushlight.runs._format import FILE_NAME, LaterVersionError, Record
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
        if folder is None or isinstance(error, LaterVersionError):
            raise
        number = next(n for n in itertools.count(1) if not any(folder.glob(f"damaged-{n}-run.*")))
        for each in folder.glob(f"{FILE_NAME}*"):
            each.rename(each.with_name(f"damaged-{number}-{each.name}"))
        report(f"Warning: {error}. It has been put aside, and the records start anew.")
        return runs.Run(folder, **details)


class Courier:
    """Nobody waits for anybody, but before a checkpoint and at the end."""

    def __init__(self, run: runs.Run, world: World | None) -> None:
        self.run = run
        self._group = world.all.within(math.inf) if world and world.all.size > 1 else None
        self._other_trainers = len(world.trainer_ranks) - 1 if world else 0
        #: For each occasion, how many ranks' records for it have come.
        self._heard: Counter[str] = Counter()

    def carry(self, occasion: str = "", senders: int = 0) -> None:
        """The first rank takes what has come, and waits for so many to name the same occasion."""
        if (group := self._group) is None:
            return
        if isinstance(self.run, RelayedRun):
            if (records := self.run.take()) or occasion:
                sent = group.send_json(_plain.encode([occasion, [*map(list, records)]]), 0, _TAG)
                if occasion:
                    sent.wait()
            return
        while self._heard[occasion] < senders or group.probe(_TAG):
            theirs, fields = _plain.decode(group.recv_json(None, _TAG))
            adopt(self.run, list(itertools.starmap(Record, fields)))
            self._heard[theirs] += 1
        self._heard[occasion] -= senders

    def flush(self) -> None:
        """All trainers call this, and their records so far are then in the file."""
        if isinstance(self.run, RelayedRun):
            self.run.flush()
        self.carry("flush", self._other_trainers)
        self.run.flush()

    def close(self, status: str) -> None:
        """After a failure the others may be gone, so they are not waited for."""
        if isinstance(self.run, RelayedRun) or status == "failed":
            self.run.close(status)
        if status != "failed":
            self.carry("close", self._group.size - 1 if self._group else 0)
            self.run.close(status)
