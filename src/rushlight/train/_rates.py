"""The learning rate of each step."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rushlight.optim import Optimizer
from rushlight.train._errors import JobError
from rushlight.train._job import Job
from rushlight.train._options import Options


class Rates:
    """Follows the flags' schedule if they give one, and otherwise the job's schedulers."""

    def __init__(
        self, job: Job, optimizers: Sequence[Optimizer], options: Options, steps: int | None
    ) -> None:
        self._optimizers, self._options, self._steps = optimizers, options, steps or 0
        if options.learning_rate is not None:
            if not (first := next(iter(self.current()), 0)):
                raise JobError("--learning-rate: the job's optimizer has no rate to replace")
            self._set([each / first * options.learning_rate for each in self.current()])
        self._peaks = self.current()
        self._schedulers = list(job.schedulers(optimizers))
        self.follows_flags = options.learning_rate_schedule != "constant" or options.warmup > 0
        if self.follows_flags and self._schedulers:
            raise JobError("the job has schedulers, so it takes no schedule or warm-up from flags")
        if self.follows_flags and steps is None:
            raise JobError("a schedule or a warm-up needs training data that has a length")

    def _groups(self) -> list[dict[str, Any]]:
        return [group for each in self._optimizers for group in each.param_groups if "lr" in group]

    def current(self) -> list[float]:
        return [float(group["lr"]) for group in self._groups()]

    def _set(self, rates: Sequence[float]) -> None:
        for group, rate in zip(self._groups(), rates, strict=True):
            group["lr"] = rate

    def before(self, step: int) -> None:
        """Steps are counted from 0."""
        if not self.follows_flags:
            return
        rising = math.ceil(self._steps * self._options.warmup)
        done = min(max(step - rising, 0) / max(self._steps - rising, 1), 1)
        falls = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        factor = (
            (step + 1) / rising if step < rising else falls[self._options.learning_rate_schedule]
        )
        self._set([peak * factor for peak in self._peaks])

    def after(self) -> None:
        for scheduler in self._schedulers:
            scheduler.step()

    def state_dict(self) -> dict[str, Any]:
        schedulers = [each.state_dict() for each in self._schedulers]
        return {"peaks": self._peaks, "by flags": self.follows_flags, "schedulers": schedulers}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Called after the optimizers have loaded theirs, which hold the old run's rates."""
        for scheduler, own in zip(self._schedulers, state["schedulers"], strict=True):
            scheduler.load_state_dict(own)
        if state["peaks"] != self._peaks and self._schedulers:
            raise JobError("the learning rate cannot change in a run that the job's schedulers set")
        if state["peaks"] != self._peaks or state["by flags"]:
            self._set(self._peaks)
