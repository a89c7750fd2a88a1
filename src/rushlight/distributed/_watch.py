"""Notice a rank that has died, frozen or been cut off, and leave a job in good order.

Each rank sends a beat to the next, in a ring, and tells all the others when it leaves.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

#: The share of the timeout for which a rank may be silent. The rest is for ending the job.
SILENCE = 0.75

_BEAT, _GOODBYE, _LAST_BEAT = 0, 1, 2
_NOTHING = np.empty(0, np.uint8)


class RankFailure(RuntimeError):  # noqa: N818
    """Another process of the job has failed, and this one cannot go on."""

    def __init__(self, rank: int, message: str) -> None:
        super().__init__(message)
        self.rank = rank


def abandon(message: str = "", status: int = 1) -> NoReturn:
    """End this process at once. MPI's launchers then end the other ranks."""
    try:
        if message:
            print(f"rushlight: error: {message}", file=sys.stderr)
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        os._exit(status)


class Watch:
    def __init__(self, comm: Any, names: Sequence[str], timeout: float) -> None:
        self.names = names
        self.failure: RankFailure | None = None
        #: The ranks that have left, and when that was heard.
        self.gone: dict[int, float] = {}
        self._comm, self._rank, self._size = comm, comm.Get_rank(), comm.Get_size()
        self._silence = SILENCE * timeout
        self._period = min(0.25, timeout / 40)
        self._sent: list[Any] = []
        self._is_leaving = threading.Event()
        self._thread = threading.Thread(target=self._run, name="rushlight-watch", daemon=True)
        self._thread.start()

    def leave(self) -> None:
        """Return once every rank has left, however long the others go on working."""
        self._is_leaving.set()
        self._thread.join()

    def _run(self) -> None:
        previous, following = (self._rank - 1) % self._size, (self._rank + 1) % self._size
        silent, tick = 0.0, time.monotonic()
        # MPI complains of a beat that is never received, so the last is marked.
        is_beating = is_listening = True
        while is_beating or is_listening or self._sent:
            if self._rank in self.gone:
                time.sleep(self._period / 10)
            elif self._is_leaving.wait(self._period):
                self.gone[self._rank] = time.monotonic()
                self._send(_GOODBYE, *(set(range(self._size)) - {self._rank}))
            if is_beating and not self._sent:
                is_beating = len(self.gone) < self._size
                self._send(_BEAT if is_beating else _LAST_BEAT, following)
            # A pause of our own, as when a whole machine is suspended, counts for little.
            now = time.monotonic()
            silent, tick = silent + min(now - tick, 4 * self._period), now
            is_listening = is_listening and not self._received(_LAST_BEAT)
            if self._received(_BEAT):
                silent = 0.0
            self.gone.update(dict.fromkeys(self._received(_GOODBYE), now))
            self._sent = [each for each in self._sent if not each.Test()]
            if silent > self._silence:
                self._give_up(previous)

    def _send(self, tag: int, *ranks: int) -> None:
        self._sent += [self._comm.Isend(_NOTHING, rank, tag) for rank in ranks]

    def _received(self, tag: int) -> list[int]:
        from mpi4py import MPI

        status, sources = MPI.Status(), []
        # A probe may report only what the one before it fetched, so one miss proves nothing.
        while any(self._comm.Iprobe(MPI.ANY_SOURCE, tag, status) for _ in range(2)):
            sources.append(status.source)
            self._comm.Recv(_NOTHING, status.source, tag)
        return sources

    def _give_up(self, rank: int) -> NoReturn:
        self.failure = RankFailure(
            rank,
            f"{self.names[rank]} has been silent for {self._silence:.3g} s: it is frozen or dead, "
            "or the link to it is cut",
        )
        time.sleep(4 * self._period)  # for a thread that waits to raise it
        abandon(f"RankFailure: {self.failure}")
