"""Turn a request to end the process into one to stop after this step."""

from __future__ import annotations

import os
import signal
import threading
from types import FrameType
from typing import Any


def heeded() -> list[signal.Signals]:
    hang_up = getattr(signal, "SIGHUP", None)  # which `nohup` has us ignore
    is_heeded = hang_up is not None and signal.getsignal(hang_up) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if is_heeded else [])]


class Interruption:
    """The first SIGINT, SIGTERM or SIGHUP is only noted. A second does what it would have done."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._handlers: dict[signal.Signals, Any] = {}
        self._process = os.getpid()

    def __enter__(self) -> Interruption:
        if threading.current_thread() is threading.main_thread():
            for number in heeded():
                self._handlers[number] = signal.signal(number, self._receive)
        return self

    def _receive(self, number: int, _: FrameType | None) -> None:
        if self.received is None and os.getpid() == self._process:  # a forked worker inherits this
            self.received = signal.Signals(number)
        else:
            self.__exit__()
            signal.raise_signal(number)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
