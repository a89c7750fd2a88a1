"""The dashboard that stands beside a run: `python -m rushlight.dashboard FOLDER PID`.

It prints its address, and ends when the process PID does, however that happens.
"""

import contextlib
import os
import sys
import threading
import time
from pathlib import Path

import psutil

from rushlight.dashboard._access import Door

_WATCH_SECONDS = 0.25


def _end_with(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(0)  # it only reads, so there is nothing to finish


def _main(folder: str, pid: str) -> None:
    threading.Thread(target=_end_with, args=[int(pid)], daemon=True).start()
    door = Door.open()
    print(door.address, flush=True)  # training waits for this line, so the slow import follows it
    if hasattr(os, "nice"):
        os.nice(10)
    from rushlight.dashboard._server import serve

    serve(Path(folder), door)


if __name__ == "__main__":
    _main(*sys.argv[1:])
