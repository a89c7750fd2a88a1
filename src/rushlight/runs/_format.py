"""The layout of `run.db`, and of the records that fill it."""

from __future__ import annotations

import sqlite3
from typing import Any, Literal, NamedTuple

import numpy as np

FILE_NAME = "run.db"
VERSION = 1
APPLICATION_ID = int.from_bytes(b"RuLi")

#: One value of a series. Its epoch is NaN if none was given.
POINT = np.dtype([("step", "<i8"), ("value", "<f8"), ("epoch", "<f8"), ("seconds", "<f8")])
#: Points are packed so many to a row, since reading a row costs as much as copying this many.
CHUNK_POINTS = 256

#: What is known of one tensor at one step.
MOMENTS = np.dtype(
    [(name, "<i8") for name in ("count", "non_finite")]
    + [(name, "<f4") for name in ("mean", "deviation", "magnitude", "minimum", "maximum", "dead")]
)
BINS = 32
HISTOGRAM = np.dtype([("low", "<f4"), ("high", "<f4"), ("counts", "<u2", (BINS,))])

TABLES = (
    "facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "workers (worker INTEGER PRIMARY KEY, machine TEXT NOT NULL, about TEXT NOT NULL)",
    "graphs (worker INTEGER PRIMARY KEY, graph TEXT NOT NULL)",
    "resumes (step INTEGER NOT NULL, seconds REAL NOT NULL, time REAL NOT NULL)",
    """series (id INTEGER PRIMARY KEY, worker INTEGER NOT NULL, split TEXT NOT NULL,
        name TEXT NOT NULL, digest TEXT, UNIQUE (worker, split, name))""",
    """chunks (id INTEGER PRIMARY KEY, series INTEGER NOT NULL, last_step INTEGER NOT NULL,
        points BLOB NOT NULL)""",
    "layouts (id INTEGER PRIMARY KEY, tensors TEXT NOT NULL UNIQUE)",
    """observations (id INTEGER PRIMARY KEY, worker INTEGER NOT NULL, step INTEGER NOT NULL,
        seconds REAL NOT NULL, layout INTEGER NOT NULL, moments BLOB NOT NULL)""",
    "histograms (observation INTEGER PRIMARY KEY, bins BLOB NOT NULL)",
    """items (id INTEGER PRIMARY KEY, worker INTEGER NOT NULL, kind TEXT NOT NULL,
        name TEXT NOT NULL, step INTEGER NOT NULL, seconds REAL NOT NULL, content BLOB NOT NULL)""",
)
INDEXES = (
    "chunks_by_series ON chunks (series)",
    "observations_by_step ON observations (worker, step, seconds, layout)",
    "items_by_name ON items (worker, kind, name, step, seconds)",
)


class Record(NamedTuple):
    """One addition to a run. It is plain JSON and bytes, so that it can cross between processes."""

    kind: Literal["facts", "worker", "graph", "points", "observation", "item"]
    worker: int
    header: dict[str, Any]
    body: bytes = b""


class RunFileError(ValueError):
    """A run's file is damaged, is not a run, or is of a newer format."""


class LaterVersionError(RunFileError):
    """A later release has written it, so it is not to be taken for damaged."""


def is_blank(connection: sqlite3.Connection) -> bool:
    """Whether the database has nothing in it, as when its first writer was killed at once."""
    return connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchone() is None


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def create(connection: sqlite3.Connection) -> None:
    for table in TABLES:
        connection.execute(f"CREATE TABLE {table}")
    for index in INDEXES:
        connection.execute(f"CREATE INDEX {index}")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {VERSION}")


def check(connection: sqlite3.Connection, where: object) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        reason = "is empty or half-written" if is_blank(connection) else "is not a Rushlight run"
        raise RunFileError(f"{where} {reason}")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise LaterVersionError(
            f"{where} is a Rushlight run of format version {version}, and this release reads up "
            f"to version {VERSION}; upgrade Rushlight"
        )


def storable(text: str) -> str:
    """Text without lone surrogates, which a file name can bring and UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
