"""Apply records to a run's database.

Nothing is remembered between transactions, so one that fails can simply be tried again, and
several writers may share a file.
"""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.runs import _format
from rushlight.runs._format import CHUNK_POINTS, MOMENTS, POINT, Record, RunFileError, storable

#: A layer keeps so many pictures of its feature maps, spread over the run.
MOST_FEATURE_MAPS = 16
_PATIENCE_SECONDS = 1.0

#: Held while SQLite writes, so that `fork` never copies it in mid-flight.
lock = threading.RLock()
#: Every open connection. A forked child must not close one, even by dropping it.
_connections: set[sqlite3.Connection] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


class Store:
    """A database in a file, or in memory. It is opened by the first write."""

    def __init__(self, path: Path | None, resume_step: int | None, *, appends: bool) -> None:
        self.path, self._resume_step, self._appends = path, resume_step, appends
        self._connection: sqlite3.Connection | None = None
        #: The run time that had passed before this writer, whose records count from zero.
        self._earlier_seconds = 0.0

    def connection(self) -> sqlite3.Connection:
        with lock:
            if self._connection is None:
                self._connection = self._open()
                _connections.add(self._connection)
            return self._connection

    def _open(self) -> sqlite3.Connection:
        if self.path is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        where = self.path or ":memory:"
        db = sqlite3.connect(where, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self._may_continue(db)  # before anything about the file is changed
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            with _transaction(db):
                if self._may_continue(db):
                    self._resume(db)
                else:
                    _format.create(db)
                    _set_facts(db, {"started": time.time(), "updated": time.time()})
        except BaseException as error:
            db.close()
            if type(error) is sqlite3.DatabaseError:  # its subclasses are for full or locked files
                raise RunFileError(f"{self.path} is damaged: {error}") from None
            raise
        return db

    def _may_continue(self, db: sqlite3.Connection) -> bool:
        try:
            if _format.is_blank(db):
                return False
        except sqlite3.DatabaseError as error:
            is_foreign = _format.is_busy(error) or type(error) is sqlite3.DatabaseError
            if self._appends or not is_foreign:
                raise
        if not self._appends:
            raise FileExistsError(
                f"Run: {self.path} exists already; give resume_step to continue that run, or "
                "choose another folder"
            )
        _format.check(db, self.path)
        return True

    def _resume(self, db: sqlite3.Connection) -> None:
        if (step := self._resume_step) is None:
            step, seconds = _fact(db, "steps"), _fact(db, "seconds")
        else:
            seconds = _drop_after(db, step)
        db.execute("INSERT INTO resumes VALUES (?, ?, ?)", (step, seconds, time.time()))
        _set_facts(db, {"steps": step, "seconds": seconds})
        self._earlier_seconds = seconds

    def write(self, records: Sequence[Record]) -> None:
        """Add all of them, or none. Another writer is waited for briefly, and not under `lock`."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return self._write(records)
            except sqlite3.OperationalError as error:
                if not _format.is_busy(error) or time.monotonic() > deadline:
                    raise
            time.sleep(0.01)

    def _write(self, records: Sequence[Record]) -> None:
        with lock, _transaction(db := self.connection()):
            steps, seconds = _fact(db, "steps"), _fact(db, "seconds")
            for record in records:
                header = record.header
                at = header.get("seconds", 0.0) + self._earlier_seconds
                steps, seconds = max(steps, header.get("step", 0)), max(seconds, at)
                self._apply(db, record, at)
            _set_facts(db, {"steps": steps, "seconds": seconds, "updated": time.time()})

    def _apply(self, db: sqlite3.Connection, record: Record, seconds: float) -> None:
        kind, worker, header, body = record
        if kind == "facts":
            _set_facts(db, header["facts"])
        elif kind == "worker":
            row = worker, storable(header["machine"]), json.dumps(header["about"])
            db.execute("REPLACE INTO workers VALUES (?, ?, ?)", row)
        elif kind == "graph":
            db.execute("REPLACE INTO graphs VALUES (?, ?)", (worker, json.dumps(header["graph"])))
        elif kind == "points":
            points = np.frombuffer(body, POINT).copy()
            points["seconds"] += self._earlier_seconds
            key = worker, header["split"], storable(header["name"])
            _add_points(db, key, points, self._resume_step)
        elif kind == "observation":
            _add_observation(db, record, seconds)
        else:
            _add_item(db, record, seconds)

    def close(self) -> None:
        """A database in memory stays, to be read."""
        with lock:
            if (db := self._connection) is None:
                return
            _connections.discard(db)
            if self.path is not None:
                # This leaves one plain file, which can be copied, or read where nothing can be
                # written. It fails if another connection is open, and then does not matter.
                with contextlib.suppress(sqlite3.Error):
                    db.execute("PRAGMA journal_mode = DELETE")
                db.close()


@contextlib.contextmanager
def _transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _fact(db: sqlite3.Connection, name: str) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else 0


def _set_facts(db: sqlite3.Connection, facts: dict[str, Any]) -> None:
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)


def _add_points(
    db: sqlite3.Connection, key: tuple[int, str, str], points: Array, resume_step: int | None
) -> None:
    db.execute("INSERT OR IGNORE INTO series (worker, split, name) VALUES (?, ?, ?)", key)
    query = "SELECT id, digest FROM series WHERE worker = ? AND split = ? AND name = ?"
    series, text = db.execute(query, key).fetchone()
    digest = json.loads(text or "{}")
    if resume_step is not None and digest.get("last_step") == resume_step == points["step"][0]:
        # The resumed run has done again what followed its checkpoint: a validation, say.
        _keep_until(db, series, resume_step - 1)
        _add_points(db, key, points, None)
        return
    _set_digest(db, series, _digested(digest, points))
    query = "SELECT id, points FROM chunks WHERE series = ? ORDER BY id DESC LIMIT 1"
    last = db.execute(query, (series,)).fetchone()
    if last and len(last[1]) < CHUNK_POINTS * POINT.itemsize:
        points = np.frombuffer(last[1] + points.tobytes(), POINT)
        db.execute("DELETE FROM chunks WHERE id = ?", last[:1])
    chunks = (points[n : n + CHUNK_POINTS] for n in range(0, len(points), CHUNK_POINTS))
    rows = [(series, int(each["step"].max()), each.tobytes()) for each in chunks]
    db.executemany("INSERT INTO chunks (series, last_step, points) VALUES (?, ?, ?)", rows)


def _digested(before: dict[str, Any], points: Array) -> dict[str, Any]:
    """The fields of a `Metric`, once more points have come."""
    steps, values = points["step"], points["value"]
    digest = before | {
        "count": before.get("count", 0) + len(points),
        "last": float(values[-1]),
        "last_step": int(steps[-1]),
    }
    if not (finite := np.isfinite(values)).all():
        digest.setdefault("first_non_finite_step", int(steps[finite.argmin()]))
        steps, values = steps[finite], values[finite]
    if len(values):
        digest["total"] = digest.get("total", 0.0) + sum(values.tolist())
        for name, sign in (("minimum", 1), ("maximum", -1)):
            n = (sign * values).argmin()
            if name not in digest or sign * values[n] < sign * digest[name]:
                digest[name], digest[f"{name}_step"] = float(values[n]), int(steps[n])
    return digest


def _set_digest(db: sqlite3.Connection, series: int, digest: dict[str, Any]) -> None:
    db.execute("UPDATE series SET digest = ? WHERE id = ?", (json.dumps(digest), series))


def _keep_until(db: sqlite3.Connection, series: int, step: int) -> Array:
    """Drop a series' later points, and give those that stay."""
    query = "SELECT id, points FROM chunks WHERE series = ? AND last_step > ?"
    for chunk, blob in db.execute(query, (series, step)).fetchall():
        points = np.frombuffer(blob, POINT)
        if len(points := points[points["step"] <= step]):
            row = int(points["step"].max()), points.tobytes(), chunk
            db.execute("UPDATE chunks SET last_step = ?, points = ? WHERE id = ?", row)
        else:
            db.execute("DELETE FROM chunks WHERE id = ?", (chunk,))
    rows = db.execute("SELECT points FROM chunks WHERE series = ? ORDER BY id", (series,))
    kept = np.frombuffer(b"".join(blob for (blob,) in rows), POINT)
    if len(kept):
        _set_digest(db, series, _digested({}, kept))
    else:
        db.execute("DELETE FROM series WHERE id = ?", (series,))
    return kept


def _drop_after(db: sqlite3.Connection, step: int) -> float:
    """Forget all that followed a step, and give the run time up to there."""
    later = "SELECT id FROM observations WHERE step > ?"
    db.execute(f"DELETE FROM histograms WHERE observation IN ({later})", (step,))
    seconds = 0.0
    for table in ("observations", "items", "resumes"):
        db.execute(f"DELETE FROM {table} WHERE step > ?", (step,))
        seconds = max(seconds, db.execute(f"SELECT max(seconds) FROM {table}").fetchone()[0] or 0)
    for (series,) in db.execute("SELECT id FROM series").fetchall():
        seconds = float(_keep_until(db, series, step)["seconds"].max(initial=seconds))
    return seconds


def _add_observation(db: sqlite3.Connection, record: Record, seconds: float) -> None:
    _, worker, header, body = record
    tensors, size = json.dumps(header["tensors"]), len(header["tensors"]) * MOMENTS.itemsize
    db.execute("INSERT OR IGNORE INTO layouts (tensors) VALUES (?)", (tensors,))
    (layout,) = db.execute("SELECT id FROM layouts WHERE tensors = ?", (tensors,)).fetchone()
    row = worker, header["step"], seconds, layout, body[:size]
    added = db.execute("INSERT INTO observations VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
    db.execute("INSERT INTO histograms VALUES (?, ?)", (added, body[size:]))


def _add_item(db: sqlite3.Connection, record: Record, seconds: float) -> None:
    _, worker, header, body = record
    key = worker, header["kind"], storable(header["name"])
    row = *key, header["step"], seconds, body
    db.execute("INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
    if header["kind"] == "feature_maps":
        query = "SELECT id, step FROM items WHERE worker = ? AND kind = ? AND name = ? ORDER BY 2"
        kept = db.execute(query, key).fetchall()
        if len(kept) > MOST_FEATURE_MAPS:
            n = min(range(1, len(kept) - 1), key=lambda n: kept[n + 1][1] - kept[n - 1][1])
            db.execute("DELETE FROM items WHERE id = ?", kept[n][:1])
