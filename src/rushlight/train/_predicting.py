"""Run a model over inputs, and write what it says as a table."""

from __future__ import annotations

import shutil
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rushlight.io._atomic import replacing
from rushlight.io._csv import cell
from rushlight.train._errors import JobError
from rushlight.train._setup import Setup

Row = dict[str, Any]


def without_targets(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        yield batch[:-1] if isinstance(batch, list | tuple) and len(batch) > 1 else batch


def rows(setup: Setup, batches: Iterable[Any]) -> Generator[Row]:
    """In the order of the inputs."""
    with setup.evaluating() as model:
        for batch in map(setup.placed, batches):
            inputs: Sequence[Any] = batch if isinstance(batch, list | tuple) else [batch]
            columns = setup.job.predict(model, inputs, setup.options.beam_size)
            cells = [x.tolist() if hasattr(x, "tolist") else x for x in columns.values()]
            if len(set(map(len, cells))) != 1:
                raise JobError("the job's predict must return columns of one length")
            yield from (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def lines(table: Iterable[Row]) -> Iterator[str]:
    """As CSV, in which no text can act as a formula."""
    for number, row in enumerate(table):
        if not number:
            yield ",".join(map(cell, row))
        yield ",".join(map(cell, row.values()))


def require_replaceable(path: Path, first: Row) -> None:
    """The flag is easily taken for the file to predict, so only predictions are replaced."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(header := cell(next(iter(first))).encode()))
        if start not in (b"", header):
            raise JobError(
                f"--predict-file is where predictions go, and {path} holds something else; "
                "name another file, and give inputs with --data"
            )


def write(table: Iterable[Row], path: Path, *copies: Path) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in lines(table))
    for copy in copies:
        with path.open("rb") as written, replacing(copy) as file:
            shutil.copyfileobj(written, file)
