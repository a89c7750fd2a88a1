"""`Run`: what a training loop logs to."""

from __future__ import annotations

import atexit
import contextlib
import json
import math
import operator
import os
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import numpy as np

from rushlight import nn
from rushlight.engine.flush import synchronize
from rushlight.engine.trace import current_trace, traces
from rushlight.errors import CaptureError, user_line
from rushlight.optim import Optimizer
from rushlight.runs import _format, _media, _system
from rushlight.runs._format import POINT, Record
from rushlight.runs._snapshots import Snapshot
from rushlight.runs._store import Store
from rushlight.runs._watching import Watcher
from rushlight.runs._writer import MOST_SCALARS, Sink, Writer
from rushlight.tensor import Tensor

_SPLITS = ("train", "validation", "test", "progress")
_ENDINGS = ("finished", "stopped", "failed")
_STEPS = 1 << 63
#: About what the description of a layer takes while it waits to be written.
_LAYER_BYTES = 1024

_open: set[Run] = set()


class Run:
    """The records of one training run, in `folder/run.db`, or in memory if `folder` is None.

    An existing run is refused unless `resume_step` is given. It is then continued, and what was
    recorded after that step is dropped. Records are written on another thread, about once a
    second. A full disk or a locked file gives one warning, and never stops training.
    """

    #: Whether an existing run is continued even without `resume_step`.
    _always_appends = False

    _worker = 0

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        flags: Mapping[str, Any] | None = None,
        comment: str = "",
        resume_step: int | None = None,
    ) -> None:
        if resume_step is not None:
            resume_step = _as_step("Run", resume_step)
        facts: dict[str, Any] = {"status": "running"}
        if flags is not None:
            facts["flags"] = _as_json(flags)
        if as_text("Run", "the comment", comment):
            facts["comment"] = comment
        #: Where the records are, or None if they are in memory.
        self.path = None if folder is None else Path(folder).absolute() / _format.FILE_NAME
        appends = self._always_appends or resume_step is not None
        self._store = Store(self.path, resume_step, appends=appends)
        self._step = resume_step or 0
        self._started, self._is_closed = perf_counter(), False
        self._monitor = _system.Monitor()
        self._watchers: list[Watcher] = []
        #: What is told of each training step that is logged.
        self._after_log: dict[object, Callable[[int], None]] = {}
        self._has_progress = False
        first = [self._facts(facts)]
        with _unless_passing():
            self._sink().write(first)
            first = []
        name = str(self.path or "memory")
        self._writer = Writer(self._sink(), name, self._worker, self._sample)
        _open.add(self)
        self._writer.submit(lambda: first)

    def _sink(self) -> Sink:
        return self._store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(_status_after(error))

    def log(
        self,
        step: int,
        values: Mapping[str, float | Tensor],
        split: str = "train",
        epoch: float | None = None,
    ) -> None:
        """Record numbers at a step. A tensor has one element, and is read once it is computed."""
        if type(step) is not int or not 0 <= step < _STEPS:
            step = _as_step("log", step)
        if split not in _SPLITS:
            raise ValueError(f"log: split must be one of {', '.join(_SPLITS)}, got {split!r}")
        if traces or self._is_closed:
            self._require_usable("log")
        numbers: dict[str, Any] = dict(values)
        for name, value in numbers.items():
            if type(value) is not float or type(name) is not str:
                numbers[name] = as_number(as_text("log", "a name", name), value)
        epoch = math.nan if epoch is None else float(epoch)
        self._add_scalars(step, split, epoch, perf_counter() - self._started, numbers)
        if self._after_log and split == "train":
            for tell in self._after_log.values():
                tell(step)

    def log_progress(
        self,
        step: int,
        *,
        examples: int,
        seconds: float,
        waiting_seconds: float = 0.0,
        learning_rates: Sequence[float | Tensor] = (),
    ) -> None:
        """Record totals since the last such call, and the rate of each parameter group."""
        values: dict[str, float | Tensor] = {
            "examples": examples,
            "seconds": seconds,
            "waiting_seconds": waiting_seconds,
        }
        if seconds > 0:
            values["examples_per_second"] = examples / seconds
            values["waiting_share"] = waiting_seconds / seconds
        values |= {f"learning_rate/{n}": rate for n, rate in enumerate(learning_rates)}
        self.log(step, values, "progress")
        self._has_progress = True

    def log_image(self, step: int, name: str, image: Any, axes: str = "CHW") -> None:
        """Record a picture of bytes, or of floats from 0 to 1. A batch (`NCHW`) becomes a grid."""
        self._add_image(step, name, image, axes, self._now())

    def log_text(self, step: int, name: str, text: str) -> None:
        self._add_text(step, name, text, self._now())

    def log_histogram(self, step: int, name: str, values: Any, bins: Any = 64) -> None:
        """Record how the finite values are spread. `bins` is as `numpy.histogram` takes it."""
        self._add_histogram(step, name, values, bins, None, self._now())

    def watch(
        self,
        model: nn.Module,
        optimizers: Optimizer | Iterable[Optimizer] = (),
        period: int | None = None,
    ) -> Watcher:
        """Record statistics of a model's layers, which changes no bit of its training.

        With a `period`, the first step and every `period`th are observed, counted by the last
        optimizer's steps. Without one, put `Watcher.observing` around the steps of your choice.
        """
        self._require_usable("watch")
        if not isinstance(model, nn.Module):
            raise TypeError(f"watch: expected a module, got {type(model).__name__}")
        listed = list(optimizers) if isinstance(optimizers, Iterable) else [optimizers]
        for each in listed:
            if not isinstance(each, Optimizer):
                raise TypeError(f"watch: expected optimizers, got {type(each).__name__}")
        if period is not None and (operator.index(period) < 1 or not listed):
            raise ValueError(
                "watch: a period must be positive, and needs an optimizer whose steps it counts; "
                f"got {period} and {len(listed)} optimizers"
            )
        self._watchers.append(watcher := Watcher(self, model, listed, period))
        return watcher

    def flush(self) -> None:
        """Wait until all that has been logged is written. This runs pending work."""
        if not self._is_closed:
            synchronize()
            for watcher in self._watchers:
                watcher._catch_up()
            self._writer.flush()

    def close(self, status: str = "finished") -> None:
        """Write what is left and stop watching. Later calls do nothing."""
        if status not in _ENDINGS:
            raise ValueError(f"close: status must be one of {', '.join(_ENDINGS)}, got {status!r}")
        if self._is_closed:
            return
        try:
            if status == "finished":
                synchronize()
        finally:
            self._end(status)

    def _end(self, status: str) -> None:
        try:
            for watcher in self._watchers:
                watcher.close()
        finally:
            self._is_closed = True
            _open.discard(self)
            self._writer.close(lambda: [*self._sample(now=True), self._facts({"status": status})])

    def _require_step(self, op: str, step: int) -> int:
        self._require_usable(op)
        return _as_step(op, step)

    def _require_usable(self, op: str) -> None:
        if self._is_closed:
            raise ValueError(f"{op}: the run is closed")
        if current_trace():
            raise CaptureError(
                f"capture: {user_line()} logs inside a captured step, which a replay would not; "
                "return the value from the step and log it outside"
            )

    def _now(self) -> float:
        return perf_counter() - self._started

    def _facts(self, facts: dict[str, Any]) -> Record:
        return Record("facts", self._worker, {"facts": facts, "seconds": self._now()})

    def _set_flags(self, flags: Mapping[str, Any]) -> None:
        records = [self._facts({"flags": _as_json(flags)})]
        self._writer.submit(lambda: records)

    def _set_graph(self, model: nn.Module, graph: dict[str, Any]) -> None:
        count = sum(each["parameter_count"] for each in graph["layers"])
        facts = self._facts({"model": model._get_name(), "parameters": count})
        records = [Record("graph", self._worker, {"graph": graph}), facts]
        self._writer.submit(lambda: records, _LAYER_BYTES * len(graph["layers"]))

    def _add_scalars(
        self, step: int, split: str, epoch: float, seconds: float, values: dict[str, Any]
    ) -> None:
        writer, self._step = self._writer, step
        if len(writer.scalars) >= MOST_SCALARS:
            writer.make_room()
        writer.scalars.append((step, split, epoch, seconds, values))
        if writer.trouble:
            writer.report()

    def _add_image(self, step: int, name: str, image: Any, axes: str, seconds: float) -> None:
        header = self._item("image", step, name, seconds)
        pixels = _media.channels_last("log_image", _media.as_array("log_image", image), axes)
        self._add_item(header, lambda: _media.png(pixels), pixels.nbytes)

    def _add_text(self, step: int, name: str, text: str, seconds: float) -> None:
        header, most = self._item("text", step, name, seconds), _media.MOST_CHARACTERS
        if len(as_text("log_text", "the text", text)) > most:
            raise ValueError(f"log_text: takes up to {most:,} characters, got {len(text):,}")
        self._add_item(header, lambda: text.encode(errors="replace"), len(text))

    def _add_histogram(
        self, step: int, name: str, values: Any, bins: Any, most: int | None, seconds: float
    ) -> None:
        header = self._item("histogram", step, name, seconds)
        content = _media.histogram(_media.as_array("log_histogram", values), bins, most)
        self._add_item(header, lambda: content, len(content))

    def _item(self, kind: str, step: int, name: str, seconds: float) -> dict[str, Any]:
        step, name = self._require_step(op := f"log_{kind}", step), as_text(op, "the name", name)
        return {"kind": kind, "name": name, "step": step, "seconds": seconds}

    def _add_item(self, header: dict[str, Any], content: Callable[[], bytes], nbytes: int) -> None:
        self._writer.submit(lambda: [Record("item", self._worker, header, content())], nbytes)

    def _sample(self, *, now: bool = False) -> Iterator[Record]:
        """This runs on the writer's thread."""
        if about := self._monitor.news():
            yield Record("worker", self._worker, {"machine": _system.machine(), "about": about})
        step, seconds = self._step, self._now()
        for name, value in self._monitor.sample(now=now).items():
            header = {"split": "system", "name": name, "seconds": seconds}
            point = np.array([(step, value, math.nan, seconds)], POINT)
            yield Record("points", self._worker, header, point.tobytes())


@atexit.register
def _close_all() -> None:
    for run in list(_open):
        run.close(_status_after(getattr(sys, "last_value", None)))


def _disown_all() -> None:
    for run in _open:
        run._writer.is_inherited = True
    _open.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)


@contextlib.contextmanager
def _unless_passing() -> Iterator[None]:
    """Leave a full disk or a locked file to the writer, which warns and tries again."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")):
            raise OSError(f"Run: cannot write {_format.FILE_NAME} there: {error}") from None


def _status_after(error: BaseException | None) -> str:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished"
    return "failed" if isinstance(error, Exception) else "stopped"


def _as_step(op: str, step: Any) -> int:
    try:
        number = operator.index(step)
    except TypeError:
        raise TypeError(f"{op}: a step is an integer, got {step!r}") from None
    if not -_STEPS <= number < _STEPS:
        raise ValueError(f"{op}: a step must fit in 64 bits, got {number}")
    return number


def as_text(op: str, what: str, text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{op}: {what} must be a string, got {type(text).__name__}")
    return text


def as_number(name: str, value: Any) -> float | Snapshot:
    if isinstance(value, Tensor):
        if math.prod(value._shape) != 1 or value.dtype.is_complex or value._sparse is not None:
            raise ValueError(
                f"log: {name!r} must be one real number, got {value.dtype} of shape {value._shape}"
            )
        snapshot = Snapshot.of(value)
        is_at_hand = snapshot.base.owner is None and value._storage.is_on_host
        return snapshot.number() if is_at_hand else snapshot
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, np.ndarray | complex) or not hasattr(value, "__float__"):
        raise TypeError(f"log: {name!r} must be one real number, got {type(value).__name__}")
    return float(value)


def _as_json(flags: Mapping[str, Any]) -> Any:
    """A copy, in which what JSON has no form for, such as a path, is text."""

    def plain(value: object) -> object:
        return value.tolist() if isinstance(value, np.generic | np.ndarray | Tensor) else str(value)

    return json.loads(json.dumps(dict(flags), default=plain))
