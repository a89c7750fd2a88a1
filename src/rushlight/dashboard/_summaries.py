"""Each run in brief, as the table of runs shows it."""

from __future__ import annotations

import re
from typing import Any

from rushlight import runs
from rushlight.dashboard._catalog import Catalog, RunFile
from rushlight.runs._format import storable

#: The splits that say how well a model does.
SCORED = ("train", "validation", "test")
_FALLING = re.compile(r"loss|err", re.IGNORECASE)
_RISING = re.compile(
    r"accura|precision|recall|score|reward|return"
    r"|(?<![a-z])(acc|auc|f1|r2|m?iou|m?ap|bleu|rouge|dice|psnr|ssim|ndcg|top)(?![a-z])",
    re.IGNORECASE,
)

Row = dict[str, Any]


class Summaries:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: dict[str, tuple[RunFile, Row]] = {}

    def all(self) -> list[Row]:
        """The newest first. A run that cannot be read has a `problem`, and comes last."""
        rows = [self._row_or_problem(run) for run in self._catalog.listing().folders]
        return sorted(rows, key=lambda row: (-row.get("started", 0), row["id"]))

    def of(self, run: str) -> Row:
        file = self._catalog.file(run)
        known, row = self._known.get(run, (None, {}))
        if known != file or row["status"] == "running":  # which silence alone changes
            row = self._named(run) | _brief(runs.read(file.path).summary())
            self._known[run] = file, row
        return row

    def _row_or_problem(self, run: str) -> Row:
        try:
            return self.of(run)
        except (runs.RunFileError, OSError) as error:
            problem = self._catalog.described(error)
            return self._named(run) | {"status": "unreadable", "problem": problem}

    def _named(self, run: str) -> Row:
        return {"id": run, "name": storable(self._catalog.root.name) if run == "." else run}


def _brief(summary: runs.Summary) -> Row:
    if not isinstance(summary.started, int | float) or not isinstance(summary.flags, dict):
        raise runs.RunFileError("the run's facts are damaged")
    return vars(summary) | {"metrics": scored(summary.metrics)}


def scored(metrics: dict[str, dict[str, runs.Metric]]) -> Row:
    """The last and the best value of each, by split and then by name."""
    return {
        split: {name: _scores(name, each) for name, each in metrics[split].items()}
        for split in SCORED
        if split in metrics
    }


def _scores(name: str, metric: runs.Metric) -> Row:
    rises = bool(_RISING.search(name)) and not _FALLING.search(name)
    return {
        "last": metric.last,
        "last_step": metric.last_step,
        "best": metric.maximum if rises else metric.minimum,
        "best_step": metric.maximum_step if rises else metric.minimum_step,
        "goal": "maximum" if rises else "minimum",
    }
