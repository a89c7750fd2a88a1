"""Streams and events. A device runs all its work in order, so a stream is only a hint."""

from __future__ import annotations

import contextlib
import time

from rushlight._runtime import synchronize
from rushlight.tensor.placing import DeviceLike

__all__ = ["Event", "Stream", "current_stream", "stream"]


class Event:
    """A moment at which all the work recorded before it has finished."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: the option interprocess is not supported yet")
        self._is_timed = enable_timing
        self._seconds: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        if self._is_timed:
            synchronize()
            self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds."""
        if self._seconds is None or end_event._seconds is None:
            raise ValueError("elapsed_time: both events need enable_timing=True, and a record()")
        return (end_event._seconds - self._seconds) * 1000

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        synchronize()
        return True

    def wait(self, stream: Stream | None = None) -> None:
        """Later work waits for earlier work anyway."""


class Stream(contextlib.nullcontext[None]):
    def __init__(self, device: DeviceLike = None, priority: int = 0) -> None:
        super().__init__()

    def synchronize(self) -> None:
        synchronize()

    def wait_stream(self, stream: Stream) -> None:
        """Later work waits for earlier work anyway."""

    def wait_event(self, event: Event) -> None:
        """Later work waits for earlier work anyway."""


def current_stream(device: DeviceLike = None) -> Stream:
    return Stream(device)


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()
