"""All that decides what training does next, and the means to save and restore it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from rushlight.train import _options
from rushlight.train._batches import length_of, samples_in
from rushlight.train._checkpoint import Checkpoint, Packed
from rushlight.train._errors import JobError
from rushlight.train._measuring import Carried, Means, Metrics
from rushlight.train._rates import Rates
from rushlight.train._setup import Setup
from rushlight.train._stepping import Stepper
from rushlight.utils.data import _randomness


@dataclass
class Progress:
    #: The passes that are complete, and the batches since.
    passes: int = 0
    batches: int = 0
    steps: int = 0
    samples: int = 0
    #: The monitored metric's name and best value, its step, and the validations since.
    monitored: str = ""
    best: float | None = None
    best_step: int = 0
    stale: int = 0
    #: The last step after which it was validated, and whether a signal cut a validation short.
    validated_step: int = 0
    owes_validation: bool = False
    #: The latest metrics, by split.
    latest: dict[str, Metrics] = field(default_factory=dict)


class Learner:
    def __init__(self, setup: Setup) -> None:
        self.setup, self._loader, options = setup, setup.data.train, setup.options
        self.stepper = Stepper(setup)
        self.batches_in_pass = length_of(self._loader)
        steps = self.batches_in_pass and math.ceil(self.batches_in_pass / options.accumulate)
        self.total_steps = steps and steps * options.num_passes
        self.rates = Rates(setup.job, self.stepper.optimizers, options, self.total_steps)
        self.progress, self.means, self._carried = Progress(), Means(), Carried()

    def rest_of_pass(self) -> Iterator[list[Any]]:
        """The batches of each step. The last step may have fewer."""
        batches, count = iter(self._loader), self.setup.options.accumulate
        # If its workers die in the middle of a group, the loader must not stand past the learner.
        is_fragile = count > 1 and self._loader.num_workers
        while True:
            position = self._loader.state_dict() if is_fragile else None
            try:
                group = list(itertools.islice(batches, count))
            except RuntimeError:
                if position is not None:
                    self._loader.load_state_dict(position)
                raise
            if group:
                yield group
            if len(group) < count:
                return

    def learn(self, group: Sequence[Any], *, plainly: bool = False) -> list[tuple[Metrics, int]]:
        progress = self.progress
        self.rates.before(progress.steps)
        found = self.stepper(group, self._carried, plainly=plainly)
        self.rates.after()
        for metrics, weight in found:
            self.means.add(metrics, weight)
        progress.steps += 1
        progress.batches += len(group)
        progress.samples += sum(map(samples_in, group))
        return found

    def end_pass(self) -> None:
        if not self.progress.batches:
            raise JobError("the training data gave no batch")
        self.progress.passes += 1
        self._start_pass()

    def _start_pass(self) -> None:
        self.progress.batches, self.means, self._carried = 0, Means(), Carried()

    def packed(self) -> Packed:
        setup = self.setup
        state = {
            "job name": setup.name,
            "flags": _options.stored(setup.options),
            "job": setup.job.state_dict(),
            "optimizers": [each.state_dict() for each in self.stepper.optimizers],
            "rates": self.rates.state_dict(),
            "progress": vars(self.progress),
            "means": self.means.totals,
            "carried": vars(self._carried),
            "loader": self._loader.state_dict(),
        }
        return Packed.of(Checkpoint(setup.model.state_dict(), state))

    def restore(self, checkpoint: Checkpoint) -> None:
        setup, state = self.setup, checkpoint.state
        setup.model.load_state_dict(checkpoint.weights)
        setup.job.load_state_dict(state["job"])
        try:
            for optimizer, own in zip(self.stepper.optimizers, state["optimizers"], strict=True):
                optimizer.load_state_dict(own)
        except ValueError as error:
            raise JobError(f"the job's optimizers are not those of the run: {error}") from None
        self.rates.load_state_dict(state["rates"])
        self.progress, self.means = Progress(**state["progress"]), Means(state["means"])
        self._carried = Carried(**setup.placed(state["carried"]))
        try:
            self._loader.load_state_dict(state["loader"])
        except ValueError as error:
            reason = str(error).partition(": ")[2]
            setup.report(f"This changes the run: {reason}. The pass starts again, in a new order.")
            _randomness.seed_globals(*[setup.options.seed + self.progress.steps] * 3)
            self._start_pass()
