"""What a server has done since it last reported."""

from __future__ import annotations

import time
from typing import NamedTuple

from rushlight.distributed._requests import progress
from rushlight.distributed._servers.messages import Channel


class Status(NamedTuple):
    #: What trainer 0 calls the latest step.
    step: int
    #: All that it has made. The other figures cover those since its last report.
    updates: int
    updates_per_second: float
    #: In bytes for each update.
    received: float
    sent: float
    mean_staleness: float
    most_staleness: int
    waiting_share: float

    def __str__(self) -> str:
        return (
            f"update {self.updates:,}  {self.updates_per_second:,.1f}/s  "
            f"each {self.received / 1e3:,.1f} kB in, {self.sent / 1e3:,.1f} kB out  "
            f"staleness {self.mean_staleness:.2f}, at most {self.most_staleness}"
        )


class Meter:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.updates = 0
        self.restart()

    def restart(self) -> None:
        self._start, self._staleness = self._readings(), list[int]()

    def _readings(self) -> tuple[float, ...]:
        channel = self._channel
        return self.updates, time.perf_counter(), channel.received, channel.sent, progress.waited

    def count(self, staleness: list[int]) -> None:
        """One update, with the staleness of each of its gradients."""
        self.updates += 1
        self._staleness += staleness

    def read(self, step: int) -> Status:
        pairs, staleness = zip(self._readings(), self._start, strict=True), self._staleness
        updates, seconds, received, sent, waiting = (now - then for now, then in pairs)
        self.restart()
        rates = updates / seconds, received / updates, sent / updates
        mean = sum(staleness) / len(staleness)
        return Status(step, self.updates, *rates, mean, max(staleness), waiting / seconds)
