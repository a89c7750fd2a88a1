"""Run a function in several processes, which fail together."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from rushlight.multiprocessing._exits import how_it_ended, signal_name

__all__ = [
    "ProcessContext",
    "ProcessException",
    "ProcessExitedException",
    "ProcessRaisedException",
    "spawn",
    "start_processes",
]

#: How long a process has to end after it has been asked to.
_PATIENCE_SECONDS = 30
_WATCH_SECONDS = 0.5


class ProcessException(Exception):  # noqa: N818  # PyTorch's name
    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(vars(self)[name] for name in self._fields), vars(self)

    _fields: tuple[str, ...] = ("msg", "error_index", "error_pid")


class ProcessRaisedException(ProcessException):
    """The function raised an exception, whose traceback is in the message."""


class ProcessExitedException(ProcessException):
    """A process was killed, or exited with a status other than 0."""

    _fields = (*ProcessException._fields, "exit_code")

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.exit_code, self.signal_name = exit_code, signal_name


class ProcessContext:
    """The processes that `spawn(join=False)` has started."""

    def __init__(self, processes: list[BaseProcess], reports: list[Connection]) -> None:
        self.processes = processes
        self._running = dict(enumerate(processes))
        self._reports = dict(enumerate(reports))
        self._tracebacks: dict[int, str] = {}

    def pids(self) -> list[int | None]:
        return [each.pid for each in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait until a process ends, and say whether all have.

        If it has failed, the others get `grace_period` seconds, are ended, and this raises.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        while self._running and not self._reap(grace_period):
            left = _WATCH_SECONDS if deadline is None else deadline - time.monotonic()
            if left <= 0:
                break
            sentinels = [each.sentinel for each in self._running.values()]
            wait([*sentinels, *self._reports.values()], min(left, _WATCH_SECONDS))
        return not self._running

    def _reap(self, grace_period: float | None) -> bool:
        ended = {n: each for n, each in self._running.items() if each.exitcode is not None}
        self._read_reports()
        for index, process in ended.items():
            del self._running[index]
            if process.exitcode:
                self._end_all(grace_period)
                raise self._failure_of(index)
        return bool(ended)

    def _read_reports(self) -> None:
        """A long traceback keeps its process from ending until it has been read."""
        for index in [n for n, each in self._reports.items() if each.poll()]:
            with self._reports.pop(index) as report, contextlib.suppress(EOFError, OSError):
                self._tracebacks[index] = report.recv()

    def _end_all(self, grace_period: float | None) -> None:
        patience = _PATIENCE_SECONDS if grace_period is None else grace_period
        for seconds, end in ((grace_period or 0, BaseProcess.terminate), (patience, _kill)):
            deadline = time.monotonic() + seconds
            for process in self.processes:
                process.join(max(deadline - time.monotonic(), 0))
            for process in self.processes:
                end(process)
        self._running.clear()

    def _failure_of(self, index: int) -> ProcessException:
        pid, code = self.processes[index].pid, self.processes[index].exitcode
        assert pid is not None
        assert code is not None
        if index in self._tracebacks:
            message = f"process {index} terminated with this error:\n{self._tracebacks[index]}"
            return ProcessRaisedException(message, index, pid)
        message = f"process {index} {how_it_ended(code)}"
        return ProcessExitedException(message, index, pid, code, signal_name(code))


def _kill(process: BaseProcess) -> None:
    process.kill()
    process.join()


def start_processes(
    fn: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(i, *args)` in a new process for each `i` below `nprocs`.

    With `join`, wait for all, and raise as soon as one fails. The processes are interrupted if
    this one dies.
    """
    method: Any = multiprocessing.get_context(start_method)
    processes: list[BaseProcess] = []
    reports: list[Connection] = []
    try:
        for index in range(nprocs):
            reading, writing = method.Pipe(duplex=False)
            process = method.Process(target=_run, args=(fn, index, args, writing), daemon=daemon)
            with writing:
                process.start()
            processes.append(process)
            reports.append(reading)
        context = ProcessContext(processes, reports)
        while join and not context.join():
            pass
    except BaseException:
        ProcessContext(processes, [])._end_all(None)
        raise
    return None if join else context


def spawn(
    fn: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """`start_processes` in fresh interpreters, whatever `start_method` says, as in PyTorch."""
    if start_method != "spawn":
        message = f"spawn always uses the method 'spawn'; for {start_method!r}, use start_processes"
        warnings.warn(message, FutureWarning, stacklevel=2)
    return start_processes(fn, args, nprocs, join, daemon)


def _run(fn: Callable[..., object], index: int, args: Sequence[Any], report: Connection) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        fn(index, *args)
    except KeyboardInterrupt:
        pass
    except Exception:
        report.send(traceback.format_exc())
        sys.exit(1)


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(_PATIENCE_SECONDS)
    os._exit(1)
