"""All that decides what training does next, and the means to save and restore it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rushlight.nn import BatchNorm1d
from rushlight.train import _options
from rushlight.train._batches import length_of, samples_in
from rushlight.train._checkpoint import Checkpoint, Packed
from rushlight.train._errors import JobError
from rushlight.train._measuring import Carried, Means, Metrics, weight_of
from rushlight.train._order import Order
from rushlight.train._rates import Rates
from rushlight.train._setup import Setup
from rushlight.train._stepping import Stepper
from rushlight.utils.data import _randomness

#: If one of these changes, earlier scores are of other data.
_DECIDE_VALIDATION = ("data", "target", "validation_split", "seed")


@dataclass
class Progress:
    #: The passes that are complete, and the batches since.
    passes: int = 0
    batches: int = 0
    #: Batches of this pass that a change of flags has undone. Checkpoints' names count them too.
    undone: int = 0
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
        order = self._loader.batch_sampler
        needs_variance = any(isinstance(each, BatchNorm1d) for each in setup.model.modules())
        if isinstance(order, Order) and needs_variance and len(order) > 1:
            order.drop_last |= order.joint_size(len(order) - 1) < 2 * order.workers
        self.batches_in_pass = length_of(self._loader)
        steps = self.batches_in_pass and math.ceil(self.batches_in_pass / options.accumulate)
        self.total_steps = steps and steps * options.num_passes
        self.rates = Rates(setup.job, self.stepper.optimizers, options, self.total_steps)
        self.progress, self.means, self._carried = Progress(), Means(), Carried()
        if not setup.team.leads:
            self._seed_apart()

    def _seed_apart(self) -> None:
        """Each worker has dropout and augmentation of its own."""
        place = self.setup.team.rank << 48 | self.progress.steps << 32
        _randomness.seed_globals(*[place ^ self.setup.options.seed] * 3)

    @property
    def place(self) -> int:
        """How many of `total_steps` are done. A resume with other batches changes both alike."""
        progress, options = self.progress, self.setup.options
        if not self.total_steps:
            return progress.steps
        earlier = progress.passes * self.total_steps // options.num_passes
        return earlier + math.ceil(progress.batches / options.accumulate)

    def rest_of_pass(self) -> Iterator[list[Any]]:
        """The batches of each step. The last step may have fewer."""
        for sampler in (self._loader.sampler, self._loader.batch_sampler):
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(self.progress.passes)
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
        self.rates.before(self.place)
        self.stepper.updates.begin(progress.steps + 1)
        joint = [self._joint_size(x, n) for n, x in enumerate(group, progress.batches)]
        # A worker that no sample is left for goes through the motions, and counts for nothing.
        weights = [
            weight_of(self.setup.job, batch) if size > self.setup.team.rank else 0
            for batch, size in zip(group, joint, strict=True)
        ]
        found = self.stepper(group, weights, self._carried, plainly=plainly)
        self.rates.after()
        for metrics, weight in found:
            self.means.add(metrics, weight)
        progress.steps += 1
        progress.batches += len(group)
        progress.samples += sum(joint)
        return found

    def _joint_size(self, batch: Any, number: int) -> int:
        if isinstance(order := self._loader.batch_sampler, Order):
            return order.joint_size(number)
        return samples_in(batch) * self.setup.team.size

    def end_pass(self) -> None:
        if not self.progress.batches:
            raise JobError("the training data gave no batch")
        self.progress.passes, self.progress.undone = self.progress.passes + 1, 0
        self._start_pass()

    def _start_pass(self) -> None:
        self.progress.batches, self.means, self._carried = 0, Means(), Carried()

    def packed(self, draft: Path | None = None) -> Packed:
        """All trainers call this, and the leader's is whole. Servers may write into `draft`."""
        setup, team = self.setup, self.setup.team
        own = {
            "job": setup.job.state_dict(),
            "means": self.means.totals,
            "carried": vars(self._carried),
            "loader": self._loader.state_dict(),
        }
        others = None if team.leads else own | {"buffers": dict(setup.model.named_buffers())}
        weights, updates, _ = self.stepper.updates.saved(draft)
        state = {
            "job name": setup.name,
            "flags": _options.stored(setup.options),
            "rates": self.rates.state_dict(),
            "progress": vars(self.progress),
            "other workers": team.everyones(others)[1:],
        }
        return Packed.of(Checkpoint(weights, {**state, **own, **updates}))

    def restore(self, checkpoint: Checkpoint) -> None:
        setup, state, team = self.setup, checkpoint.state, self.setup.team
        try:
            self.stepper.updates.load(checkpoint)
        except (RuntimeError, ValueError) as error:
            raise JobError(f"the job's model or optimizers are not the run's: {error}") from None
        self.rates.load_state_dict(state["rates"])
        self.progress = Progress(**state["progress"])
        flags = _options.stored(setup.options)
        if any(state["flags"][name] != flags[name] for name in _DECIDE_VALIDATION):
            self.progress.best, self.progress.stale = None, 0
        workers = [state, *state["other workers"]]
        own = workers[team.rank] if len(workers) == team.size else state
        setup.job.load_state_dict(own["job"])
        for name, values in own.get("buffers", {}).items():
            dict(setup.model.named_buffers())[name].detach().copy_(values)
        self.means, self._carried = Means(own["means"]), Carried(**setup.placed(own["carried"]))
        if len(workers) != team.size:
            self._redo_pass(f"there were {len(workers)} workers, and are {team.size}")
        elif self.progress.batches and state["flags"]["batch_size"] != flags["batch_size"]:
            self._redo_pass("the batches have another size")
        else:
            try:
                self._loader.load_state_dict(own["loader"])
            except ValueError as error:
                self._redo_pass(str(error).partition(": ")[2])

    def _redo_pass(self, reason: str) -> None:
        self.setup.report(f"This changes the run: {reason}. The pass starts again.")
        self._seed_apart()
        self.progress.undone += self.progress.batches
        self._start_pass()
