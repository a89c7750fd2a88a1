"""One start of a job: follow its keepers' reports, and end all that it started."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import secrets
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import psutil

from rushlight.distributed._launching.keeper import CLOSE, OPEN
from rushlight.distributed._plan import Plan, describe
from rushlight.multiprocessing._exits import signal_name

#: Every process of an attempt inherits this variable, even one that has lost its parent.
_MARK = "LAUNCH_ATTEMPT"
_REPORT = re.compile(re.escape(OPEN) + rb"(\{[ -~]*\})" + CLOSE)
_BLAME = re.compile(r"RankFailure: (.*?)(?: \(--traceback shows more\))?$")
#: The share of the timeout that a keeper may be silent for. Ranks notice sooner, and know more.
_SILENCE = 0.9
#: After the first failure, the seconds in which others may still say what they know.
_LAST_WORDS = 0.3


class Outcome(NamedTuple):
    status: int
    #: Which rank failed, and why.
    failure: str | None = None


class Attempt:
    def __init__(self, plan: Plan, size: int, signals: Sequence[int]) -> None:
        """`signals` grows as this process receives them."""
        self._plan, self._size, self._signals = plan, size, signals
        self._mark = secrets.token_hex(16)
        self._reports: dict[int, dict[str, Any]] = {}
        self._heard = dict.fromkeys(range(size), time.monotonic())
        self._ended: dict[int, int] = {}
        self._unread = b""

    def run(self, command: Sequence[str], variables: Mapping[str, str]) -> Outcome:
        environment = {**os.environ, **variables, _MARK: self._mark}
        # In a session of its own, Ctrl-C reaches it once, through us.
        with subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=_end_with_parent,
        ) as process:
            try:
                return self._follow(process)
            finally:
                process.kill()
                self._sweep()

    def _follow(self, process: subprocess.Popen[bytes]) -> Outcome:
        assert process.stderr is not None
        pipe, deadline = process.stderr.fileno(), None
        while process.poll() is None:
            self._read(pipe, 0.05)
            if self._signals and deadline is None:
                # These are the two that keepers outlast.
                is_interrupt = self._signals[0] == signal.SIGINT
                process.send_signal(signal.SIGINT if is_interrupt else signal.SIGTERM)
                deadline = time.monotonic() + self._plan.timeout
            if deadline is not None:
                is_over = len(self._ended) == self._size and any(self._ended.values())
                if is_over or len(self._signals) > 1 or time.monotonic() > deadline:
                    break
            elif any(self._ended.values()):
                break
            elif (frozen := self._frozen()) is not None:
                return Outcome(1, frozen)
        until = time.monotonic() + _LAST_WORDS
        while time.monotonic() < until and self._read(pipe, until - time.monotonic()):
            pass
        return self._outcome(process.poll())

    def _read(self, pipe: int, patience: float) -> bool:
        """Pass on all but the reports. False at the end of the stream."""
        began = time.monotonic()
        is_ready = select.select([pipe], [], [], max(patience, 0))[0]
        data = os.read(pipe, 1 << 16) if is_ready else b""
        parts = _REPORT.split(self._unread + data)
        for report in map(json.loads, parts[1::2]):
            self._reports[rank := report["rank"]] = report
            if "status" in report:
                self._ended[rank] = report["status"]
            if not report.get("is_stopped"):
                self._heard[rank] = time.monotonic()
        text = b"".join(parts[::2])
        cut = text.rfind(OPEN[:1], -4096) if data else -1  # a report may have come in part
        text, self._unread = (text, b"") if cut < 0 else (text[:cut], text[cut:])
        sys.stderr.buffer.write(text)
        sys.stderr.buffer.flush()
        if (away := time.monotonic() - began) > 1:  # we were suspended, and they were not silent
            self._heard = {rank: when + away for rank, when in self._heard.items()}
        return bool(data) or not is_ready

    def _frozen(self) -> str | None:
        limit = _SILENCE * self._plan.timeout
        for rank, heard in self._heard.items():
            if rank not in self._ended and time.monotonic() - heard > limit:
                if rank not in self._reports:
                    return f"rank {rank} did not start within {limit:.3g} s"
                is_stopped = self._reports[rank]["is_stopped"]
                why = "a signal stopped it" if is_stopped else "its host or its link is down"
                return f"{self._name(rank)} has been silent for {limit:.3g} s: {why}"
        return None

    def _outcome(self, own: int | None) -> Outcome:
        failed = {rank: status for rank, status in self._ended.items() if status}
        if self._signals:
            is_clean = own == 0 and not failed
            return Outcome(0 if is_clean else 128 + self._signals[0])
        blamed = {rank: _BLAME.search(self._reports[rank]["last_line"]) for rank in failed}
        # A rank that only noticed another's failure is not the cause.
        for rank in sorted(failed, key=lambda rank: blamed[rank] is not None):
            if (match := blamed[rank]) is not None:
                return Outcome(1, match[1])
            if name := signal_name(failed[rank]):
                return Outcome(128 - failed[rank], f"{self._name(rank)} was killed by {name}")
            line = self._reports[rank]["last_line"].removeprefix("rushlight: error: ")
            ending = f"{self._name(rank)} exited with status {failed[rank]}"
            return Outcome(failed[rank], f"{ending}: {line}" if line else ending)
        if lost := [rank for rank in range(self._size) if rank not in self._ended]:
            names = ", ".join(map(self._name, lost[:4]))
            return Outcome(1, f"mpiexec ended with status {own}, and lost {names}")
        return Outcome(1, f"mpiexec ended with status {own}") if own else Outcome(0)

    def _name(self, rank: int) -> str:
        machine = self._reports.get(rank, {}).get("machine", "an unknown host")
        return describe(rank, self._plan.role_of(rank, self._size), machine)

    def _sweep(self) -> None:
        """Other hosts clear up after themselves, when they lose mpiexec or their peers."""
        for _ in range(100):
            found = False
            for each in psutil.process_iter():
                with contextlib.suppress(psutil.Error, OSError):
                    if each.environ().get(_MARK) == self._mark:
                        each.kill()
                        found = True
            if not found:
                return
            time.sleep(0.02)


def _end_with_parent() -> None:
    """Even SIGKILL to `launch` then ends the job."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
