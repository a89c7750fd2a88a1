"""Operations under way, and waiting for them without holding a core.

An operation is a generator. It yields the transfers that it has started, and goes on when they are
done. A thread that waits for one advances them all, so ranks may wait in different orders.
"""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple, TypeVar

from rushlight.distributed._watch import RankFailure, Watch

T = TypeVar("T")

_SPIN, _LONGEST_SLEEP = 300e-6, 2e-3
#: What a rank sent may arrive this long after the news that it has left.
_STRAGGLING = 2.0


class Transfer(NamedTuple):
    request: Any
    #: Its rank in the whole job. None is any.
    peer: int | None
    #: The bytes that must arrive, if that is known.
    expected: int | None = None
    status: Any = None


Steps = Generator[list[Transfer], None, None]


class Request:
    """A started operation. Its arrays must be left alone until it is done."""

    def __init__(self, name: str, steps: Steps, timeout: float) -> None:
        self.name, self.timeout = name, timeout
        self.is_done = False
        self._steps = steps
        self._transfers: list[Transfer] = []
        self._error: Exception | None = None

    def test(self) -> bool:
        if not self.is_done:
            progress.advance()
        if self._error is not None:
            raise self._error
        return self.is_done

    def wait(self, timeout: float | None = None) -> None:
        limit = self.timeout if timeout is None else timeout
        progress.until(self.test, self.name, lambda: (x.peer for x in self._transfers), limit)

    def advance(self) -> None:
        try:
            self._transfers = [each for each in self._transfers if not self._has_ended(each)]
            while not self._transfers:
                self._transfers = next(self._steps)
        except StopIteration:
            self.is_done = True
        except Exception as error:  # it belongs to whoever waits for this request
            self._error, self.is_done = error, True

    def _has_ended(self, transfer: Transfer) -> bool:
        from mpi4py import MPI

        request, peer, expected, status = transfer
        if status is None:
            status = MPI.Status()
        try:
            if not request.Test(status):
                return False
            if expected is None or status.Get_count() == expected:
                return True
            amount = f"{status.Get_count()} bytes where {expected} were"
        except MPI.Exception as error:
            if error.Get_error_class() != MPI.ERR_TRUNCATE:
                reason = str(error).strip().splitlines()[-1]
                raise progress.blame(peer, f"cannot be reached in {self.name}: {reason}") from None
            amount = "more than was"
        raise progress.blame(
            peer, f"sent {amount} expected in {self.name}: the ranks' calls or shapes differ"
        )


class Progress:
    def __init__(self) -> None:
        self.watch: Watch | None = None
        #: The seconds that have been spent in `until`.
        self.waited = 0.0
        self._active: list[Request] = []
        self._carried: list[Request] = []
        self._lock = threading.RLock()
        self._has_work = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, request: Request, *, in_background: bool) -> Request:
        with self._lock:
            request.advance()
            if not request.is_done:
                self._active.append(request)
                if in_background:
                    self._carry(request)
        return request

    def advance(self) -> None:
        with self._lock:
            for request in self._active:
                request.advance()
            self._active = [each for each in self._active if not each.is_done]

    def stop(self) -> None:
        """No thread may call MPI after this."""
        with self._lock:
            self._active, self._carried = [], []

    def until(
        self,
        poll: Callable[[], T | None],
        name: str,
        peers: Callable[[], Iterable[int | None]] = tuple,
        timeout: float = math.inf,
    ) -> T:
        """The first true result of `poll`. `peers` gives the ranks that it still depends on."""
        began = time.monotonic()
        while not (result := poll()):
            elapsed = time.monotonic() - began
            if elapsed < _SPIN:
                os.sched_yield()
                continue
            self._check(name, list(peers()), elapsed, timeout)
            time.sleep(min(elapsed / 32, _LONGEST_SLEEP))
        self.waited += time.monotonic() - began
        return result

    def blame(self, peer: int | None, reason: str) -> RankFailure:
        if peer is None or self.watch is None:
            return RankFailure(-1, f"another rank {reason}")
        return RankFailure(peer, f"{self.watch.names[peer]} {reason}")

    def _check(self, name: str, peers: list[int | None], elapsed: float, timeout: float) -> None:
        if (watch := self.watch) is not None:
            if watch.failure is not None:
                raise watch.failure
            if elapsed > _STRAGGLING and watch.gone:
                is_alone = len(watch.gone) == len(watch.names) - 1
                for peer in peers:
                    has_left = is_alone if peer is None else peer in watch.gone
                    if has_left and time.monotonic() - max(watch.gone.values()) > _STRAGGLING:
                        raise self.blame(peer, f"has exited, and was waited for in {name}")
        if peers and elapsed > timeout:
            raise self.blame(
                peers[0],
                f"did not take part in {name} within {timeout:g} s. If it is only slow, raise "
                "--timeout",
            )

    def _carry(self, request: Request) -> None:
        self._carried.append(request)
        self._has_work.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="rushlight-mpi", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        while self._has_work.wait():
            time.sleep(_LONGEST_SLEEP / 4)
            with self._lock:
                self.advance()
                self._carried = [each for each in self._carried if not each.is_done]
                if not self._carried:
                    self._has_work.clear()


progress = Progress()
