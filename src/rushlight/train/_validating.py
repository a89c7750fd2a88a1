"""Score the model on held-out data, and keep track of its best moment."""

from __future__ import annotations

import math
from contextlib import closing

from rushlight.errors import suggestion
from rushlight.train import _predicting
from rushlight.train._errors import JobError
from rushlight.train._learner import Progress
from rushlight.train._measuring import Metrics, evaluate
from rushlight.train._setup import Setup

_USUAL_PATIENCE = 3


class Validator:
    def __init__(self, setup: Setup) -> None:
        self._setup, options = setup, setup.options
        self._metric = options.monitor or "loss"
        self._patience = options.patience or (_USUAL_PATIENCE if options.monitor else math.inf)
        asked = {
            "--monitor": options.monitor,
            "--patience": options.patience,
            "--predict-file": options.predict_file,
        }
        for flag, value in asked.items():
            if value and setup.data.validation is None:
                raise JobError(
                    f"{flag} needs validation data, and test data is never used for it; pass "
                    "--validation-split"
                )
        if options.predict_file and setup.team.leads:
            options.predict_file.parent.mkdir(parents=True, exist_ok=True)
        if options.predict_file and setup.team.leads and options.predict_file.exists():
            rows = _predicting.rows(setup, _predicting.without_targets(setup.data.validation))
            with closing(rows):
                _predicting.require_replaceable(options.predict_file, next(rows))
        if options.monitor:  # a misspelt name should not cost a pass
            with setup.evaluating():
                first = [next(iter(setup.data.validation))]
            self._monitored(evaluate(setup, first))

    def scores(self) -> dict[str, Metrics]:
        _, validation, test = self._setup.data
        splits = {"validation": validation, "test": test}
        return {name: evaluate(self._setup, x) for name, x in splits.items() if x is not None}

    def _monitored(self, metrics: Metrics) -> float:
        if self._metric not in metrics:
            advice = suggestion(self._metric, metrics)
            raise JobError(f"--monitor: the job has no metric {self._metric!r}{advice}")
        return metrics[self._metric]

    def is_best(self, validation: Metrics, progress: Progress) -> bool:
        """Notes the answer in `progress`."""
        value = self._monitored(validation)
        sign = -1 if self._metric in self._setup.job.maximized else 1
        best = progress.best if progress.monitored == self._metric else None
        if math.isnan(value) or (best is not None and sign * value >= sign * best):
            progress.stale += 1
            return False
        progress.monitored, progress.best = self._metric, value
        progress.best_step, progress.stale = progress.steps, 0
        return True

    def has_given_up(self, progress: Progress) -> bool:
        return progress.stale >= self._patience
