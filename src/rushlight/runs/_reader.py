"""Read a run, live or finished."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from rushlight.errors import suggestion
from rushlight.graph.primitive import Array
from rushlight.runs import _format, _store
from rushlight.runs._format import BINS, HISTOGRAM, MOMENTS, POINT, RunFileError, storable
from rushlight.runs._results import (
    Graph,
    Histogram,
    Item,
    Layer,
    Metric,
    Resume,
    Series,
    Statistics,
    Summary,
    Worker,
)
from rushlight.runs._run import Run

_Row = TypeVar("_Row")

#: A writer leaves a sign of life every few seconds. After so long without one, it is dead.
_SILENT_SECONDS = 60
#: What decoding raises when SQLite's pages are whole and their contents are not.
_DAMAGE = (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def read(source: str | os.PathLike[str] | Run) -> Reader:
    """Open a run for reading: its folder, its file, or the `Run` itself, which is flushed."""
    if not isinstance(source, Run):
        path = Path(source)
        return Reader(path / _format.FILE_NAME if path.is_dir() else path)
    source.flush()
    return Reader(source._store.path or source._store.connection())


class Reader:
    """Each call sees the run as it is then, and holds no lock once it has returned."""

    def __init__(self, source: Path | sqlite3.Connection) -> None:
        self._source = source
        if isinstance(source, Path) and not source.is_file():
            raise FileNotFoundError(f"runs.read: there is no run at {source}")
        self._kept: sqlite3.Connection | None = None
        with self._reading():
            pass

    def __enter__(self) -> Self:
        """Keep one connection for the calls in a block, which saves opening it for each."""
        if isinstance(self._source, Path) and self._kept is None:
            with self._reporting():
                self._kept = _connect(self._source)
        return self

    def __exit__(self, *_: object) -> None:
        if self._kept is not None:
            self._kept.close()
            self._kept = None

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except RunFileError:
            raise
        except _DAMAGE as error:
            state = "is locked" if _format.is_busy(error) else "is damaged or half-written"
            raise RunFileError(f"{self._source} {state}: {error}") from None

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._reporting(), contextlib.ExitStack() as stack:
            if isinstance(self._source, Path):
                db = self._kept or stack.enter_context(contextlib.closing(_connect(self._source)))
            else:
                db = self._source
                stack.enter_context(_store.lock)
            db.execute("BEGIN")
            stack.callback(db.rollback)
            _format.check(db, self._source)
            yield db

    def summary(self) -> Summary:
        """The run in brief. It takes the same time however long the run is."""
        with self._reading() as db:
            facts = {name: json.loads(value) for name, value in db.execute("SELECT * FROM facts")}
            query = "SELECT worker, split, name, digest FROM series"
            rows = _typed(db.execute(query), int, str, str, str)
            first = min((row[0] for row in rows), default=0)
            totals: dict[str, dict[int, float]] = {"examples": {}, "seconds": {}}
            for worker, split, name, digest in rows:
                if split == "progress" and name in totals:
                    totals[name][worker] = json.loads(digest).get("total", 0.0)
            examples, busy = sum(totals["examples"].values()), totals["seconds"].get(first)
            status = facts.get("status", "running")
            is_silent = time.time() - facts["updated"] > _SILENT_SECONDS
            return Summary(
                status="interrupted" if status == "running" and is_silent else status,
                comment=facts.get("comment", ""),
                flags=facts.get("flags", {}),
                model=facts.get("model"),
                parameters=facts.get("parameters"),
                steps=facts.get("steps", 0),
                seconds=facts.get("seconds", 0.0),
                started=facts["started"],
                updated=facts["updated"],
                examples=int(examples),
                examples_per_second=examples / busy if busy else None,
                metrics=_metrics(db, first),
            )

    def _metrics_of(self, worker: int) -> dict[str, dict[str, Metric]]:
        with self._reading() as db:
            return _metrics(db, worker)

    def workers(self) -> list[Worker]:
        with self._reading() as db:
            query = "SELECT worker, machine, about FROM workers ORDER BY worker"
            rows = _typed(db.execute(query), int, str, str)
            return [Worker(worker, machine, **json.loads(about)) for worker, machine, about in rows]

    def resumes(self) -> list[Resume]:
        with self._reading() as db:
            rows = db.execute("SELECT * FROM resumes ORDER BY rowid")
            return [Resume(*row) for row in _typed(rows, int, float, float)]

    def names(self, *, worker: int = 0) -> dict[str, list[str]]:
        """The names of a worker's series, by split."""
        names = defaultdict(list)
        with self._reading() as db:
            query = "SELECT split, name FROM series WHERE worker = ? ORDER BY id"
            for split, name in _typed(db.execute(query, (worker,)), str, str):
                names[split].append(name)
        return dict(names)

    def series(
        self, name: str, split: str = "train", *, worker: int = 0, buckets: int | None = None
    ) -> Series:
        """All the values logged under a name, or with `buckets`, `Series.downsampled`."""
        query = """SELECT points FROM series JOIN chunks ON chunks.series = series.id
            WHERE worker = ? AND split = ? AND name = ? ORDER BY chunks.id"""
        with self._reading() as db:
            rows = db.execute(query, (worker, split, storable(name)))
            points = _by_step(np.frombuffer(b"".join([blob for (blob,) in rows]), POINT))
        if not len(points):
            hint = suggestion(name, self.names(worker=worker).get(split, ()))
            raise KeyError(f"series: worker {worker} has no {split} {name!r}{hint}")
        whole = Series(points["step"], points["value"], points["epoch"], points["seconds"])
        return whole if buckets is None else whole.downsampled(buckets)

    def graph(self, *, worker: int = 0) -> Graph | None:
        with self._reading() as db:
            row = db.execute("SELECT graph FROM graphs WHERE worker = ?", (worker,)).fetchone()
            if row is None:
                return None
            graph = json.loads(row[0])
            return Graph(list(map(_layer, graph["layers"])), [(a, b) for a, b in graph["edges"]])

    def statistics(self, *, worker: int = 0, most: int | None = None) -> list[Statistics]:
        """The history of every watched tensor, or `most` evenly spread steps and the last."""
        pieces: dict[tuple[str, str, str], list[tuple[Array, Array, Array]]] = defaultdict(list)
        with self._reading() as db:
            for tensors, rows in _observations(db, worker, most):
                query = "SELECT moments FROM observations WHERE id = ?"
                blob = b"".join([db.execute(query, row[:1]).fetchone()[0] for row in rows])
                table = np.frombuffer(blob, MOMENTS).reshape(len(rows), len(tensors))
                steps, seconds = (np.array([row[n] for row in rows]) for n in (1, 2))
                for n, key in enumerate(tensors):
                    pieces[key].append((steps, seconds, table[:, n]))
        return [_history(key, parts) for key, parts in pieces.items()]

    def histograms(
        self, name: str, kind: str, *, worker: int = 0, most: int = 50
    ) -> list[Histogram]:
        """Those of one tensor, named as in `Statistics`, at up to `most` evenly spread steps."""
        found = []
        query = "SELECT substr(bins, ?, ?) FROM histograms WHERE observation = ?"
        with self._reading() as db:
            for tensors, rows in _observations(db, worker, most):
                if (kind, name) not in (keys := [each[1:] for each in tensors]):
                    continue
                place = 1 + keys.index((kind, name)) * HISTOGRAM.itemsize, HISTOGRAM.itemsize
                for observation, step, _ in rows:
                    (blob,) = db.execute(query, (*place, observation)).fetchone()
                    low, high, counts = np.frombuffer(blob, HISTOGRAM)[0]
                    edges = np.linspace(float(low), float(high), BINS + 1)
                    found.append(Histogram(step, edges, counts.astype(np.int64)))
        return sorted(found, key=lambda each: each.step)

    def items(self, kind: str | None = None, *, worker: int = 0) -> list[Item]:
        """The images, feature maps, texts and histograms, or those of one kind."""
        query = "SELECT id, kind, name, step, seconds FROM items WHERE worker = ? ORDER BY step, id"
        with self._reading() as db:
            rows = _typed(db.execute(query, (worker,)), int, str, str, int, float)
            return [Item(*row) for row in rows if kind in (None, row[1])]

    def content(self, item: Item | int) -> bytes | str | Histogram:
        """A picture as the bytes of a PNG file, a text, or a histogram."""
        number = item.id if isinstance(item, Item) else item
        with self._reading() as db:
            query = "SELECT kind, step, content FROM items WHERE id = ?"
            for kind, step, content in db.execute(query, (number,)):
                if kind == "histogram":
                    numbers = np.frombuffer(content, "<f8")
                    edges, counts = np.split(numbers, [len(numbers) // 2 + 1])
                    return Histogram(step, edges, counts.astype(np.int64))
                return str(content, "utf-8") if kind == "text" else bytes(content)
        raise KeyError(f"content: the run has no item {number}")


def _connect(path: Path) -> sqlite3.Connection:
    def opened(mode: str) -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?{mode}"
        return sqlite3.connect(uri, uri=True, timeout=1, isolation_level=None)

    db = opened("mode=ro")
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.Error:
        db.close()
        if os.access(path.parent, os.W_OK) or any(path.parent.glob(f"{_format.FILE_NAME}-*")):
            raise
        # SQLite wants to make a log beside the file, and cannot. With no log there is no writer.
        return opened("immutable=1")
    return db


def _typed(cursor: sqlite3.Cursor, *types: type) -> list[Any]:
    """A column may hold any type, and one flipped bit turns text into bytes."""
    rows = cursor.fetchall()
    if any(tuple(map(type, row)) != types for row in rows):
        raise TypeError("a value is of the wrong type")
    return rows


def _metrics(db: sqlite3.Connection, worker: int) -> dict[str, dict[str, Metric]]:
    metrics: dict[str, dict[str, Metric]] = {}
    query = "SELECT split, name, digest FROM series WHERE worker = ? ORDER BY id"
    for split, name, digest in _typed(db.execute(query, (worker,)), str, str, str):
        metrics.setdefault(split, {})[name] = Metric(**json.loads(digest))
    return metrics


def _by_step(points: Array) -> Array:
    steps = points["step"]
    return points if (steps[1:] >= steps[:-1]).all() else points[steps.argsort(kind="stable")]


def spread(rows: Sequence[_Row], most: int | None) -> Sequence[_Row]:
    if most is None or len(rows) <= most:
        return rows
    return [rows[n] for n in np.linspace(len(rows) - 1, 0, max(most, 0)).astype(int)[::-1]]


def _observations(
    db: sqlite3.Connection, worker: int, most: int | None
) -> Iterator[tuple[list[tuple[str, str, str]], list[tuple[int, int, float]]]]:
    """For each layout: the layer, kind and name of its tensors, and its ids, steps and times."""
    query = "SELECT layout, id, step, seconds FROM observations WHERE worker = ? ORDER BY step"
    by_layout = defaultdict(list)
    for row in spread(_typed(db.execute(query, (worker,)), int, int, int, float), most):
        by_layout[row[0]].append(row[1:])
    for layout, rows in by_layout.items():
        (text,) = db.execute("SELECT tensors FROM layouts WHERE id = ?", (layout,)).fetchone()
        yield [(layer, kind, name) for layer, kind, name in json.loads(text)], rows


def _history(key: tuple[str, str, str], parts: list[tuple[Array, Array, Array]]) -> Statistics:
    steps, seconds, moments = parts[0]
    if len(parts) > 1:
        joined = [np.concatenate(each) for each in zip(*parts, strict=True)]
        order = joined[0].argsort(kind="stable")
        steps, seconds, moments = (each[order] for each in joined)
    layer, kind, name = key
    columns = {field: moments[field] for field in MOMENTS.names or ()}
    return Statistics(layer, kind, name, steps, seconds, **columns)


def _layer(fields: dict[str, Any]) -> Layer:
    shapes = {name: tuple(shape) for name, shape in fields["parameters"].items()}
    output = None if fields["output_shape"] is None else tuple(fields["output_shape"])
    fields |= {"parameters": shapes, "output_shape": output}
    return Layer(**fields)
