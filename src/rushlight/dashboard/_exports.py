"""Runs as CSV, a piece at a time, with no text that a spreadsheet would take for a formula."""

from __future__ import annotations

import csv
import io
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence

from rushlight.dashboard._catalog import Catalog
from rushlight.dashboard._layers import model_of
from rushlight.dashboard._query import Query
from rushlight.dashboard._summaries import Summaries
from rushlight.io._formulas import defused

_ROWS_A_PIECE = 10_000
_FACTS = ("id", "status", "model", "parameters", "comment", "steps", "seconds", "started")

Rows = Iterator[Sequence[object]]


class Exports:
    """Each method gives a header and then rows. What can be refused is, before the header."""

    def __init__(self, catalog: Catalog, summaries: Summaries) -> None:
        self._catalog, self._summaries = catalog, summaries

    def runs(self, _: Query) -> Rows:
        rows = [
            {name: run.get(name) for name in (*_FACTS, "examples_per_second", "problem")}
            | {
                f"best/{split}/{name}": each["best"]
                for split, metrics in run.get("metrics", {}).items()
                for name, each in metrics.items()
            }
            | {f"flag/{name}": each for name, each in run.get("flags", {}).items()}
            for run in self._summaries.all()
        ]
        columns = list(dict.fromkeys(itertools.chain(_FACTS, *rows)))
        yield _cells(columns)
        yield from (_cells(map(row.get, columns)) for row in rows)

    def series(self, query: Query) -> Rows:
        reader, worker = self._catalog.reader(query.run), query.worker
        chosen = [
            (split, name)
            for split, names in reader.names(worker=worker).items()
            for name in names
            if query.optional("split") in (None, split) and query.optional("name") in (None, name)
        ]
        if not chosen and query.optional("name") is not None:
            raise KeyError(f"the run has no series {query.text('name')!r}")
        yield "split", "name", "step", "value", "epoch", "seconds"
        for split, name in chosen:
            label, columns = _cells([split, name]), vars(reader.series(name, split, worker=worker))
            for step, value, epoch, seconds in zip(*columns.values(), strict=True):
                yield *label, step, value, None if math.isnan(epoch) else epoch, seconds

    def layers(self, query: Query) -> Rows:
        model = model_of(self._catalog.file(query.run), query.worker)
        yield "layer", "curve", "step", "value", "seconds"
        for each in model.layers:
            for name, series in each.curves.items():
                label = _cells([each.layer.name, name])
                for point in zip(series.steps, series.values, series.seconds, strict=True):
                    yield *label, *point


def pieces(rows: Rows) -> Iterator[bytes]:
    while some := list(itertools.islice(rows, _ROWS_A_PIECE)):
        csv.writer(text := io.StringIO()).writerows(some)
        yield text.getvalue().encode(errors="replace")


def _cells(values: Iterable[object]) -> list[object]:
    texts = (json.dumps(x, ensure_ascii=False) if isinstance(x, list | dict) else x for x in values)
    return [defused(each) if isinstance(each, str) else each for each in texts]
