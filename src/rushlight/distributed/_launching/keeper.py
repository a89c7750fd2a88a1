"""Stands between mpiexec and one rank, and tells `launch` how the rank is and how it ends.

It runs as a script and imports only the standard library, so that it is small. Its reports travel
in standard error, which every launcher brings back from every host.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from typing import Any

OPEN, CLOSE = b"\x1erushlight", b"\x1f"

#: After a failure, `launch` has so long to end the job quietly before mpiexec notices.
_LINGER = 3.0


def keep(variable: str, trainers: int, timeout: float, command: list[str]) -> int:
    rank, signals = int(os.environ[variable]), []

    def report(**facts: Any) -> None:
        text = json.dumps({"rank": rank, "machine": socket.gethostname(), **facts})
        _write(OPEN + text.encode() + CLOSE)

    # The rank gets these too. A server inherits that they are ignored: it ends with its trainers.
    stops = signal.SIGINT, signal.SIGTERM
    for each in stops if rank >= trainers else ():
        signal.signal(each, signal.SIG_IGN)
    child = subprocess.Popen(command, stderr=subprocess.PIPE, close_fds=False)
    for each in stops:
        signal.signal(each, lambda number, _: signals.append(number))
    assert child.stderr is not None
    pipe, tail, reported, is_stopped = [child.stderr.fileno()], b"", 0.0, False
    period = min(1.0, timeout / 20)
    while True:
        _, state = changed = os.waitpid(child.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        has_ended = bool(changed[0]) and (os.WIFEXITED(state) or os.WIFSIGNALED(state))
        is_stopped = os.WIFSTOPPED(state) if changed[0] else is_stopped
        if select.select(pipe, [], [], 0 if has_ended else period / 4 if pipe else 0.01)[0]:
            _write(text := os.read(pipe[0], 1 << 20))
            tail, pipe = (tail + text)[-2000:], pipe if text else []
        if has_ended:
            break
        if time.monotonic() - reported > period:
            reported = time.monotonic()
            report(is_stopped=is_stopped)
    child.returncode = status = os.waitstatus_to_exitcode(state)
    lines = tail.decode(errors="replace").strip().splitlines()
    report(status=status, last_line=lines[-1][:500] if lines else "")
    if status:
        time.sleep(_LINGER + (timeout if signals else 0))
    return int(status != 0)


def _write(data: bytes) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4:]))
