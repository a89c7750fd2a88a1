"""Read a batch's metrics, and average them over batches of unequal sizes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rushlight.nn import Module
from rushlight.tensor import Tensor
from rushlight.train._batches import samples_in
from rushlight.train._carrying import States
from rushlight.train._errors import JobError
from rushlight.train._job import Job
from rushlight.train._setup import Setup
from rushlight.train._team import Team
from rushlight.utils.data import DistributedSampler, _randomness

Metrics = Mapping[str, float]


def checked(results: Any) -> dict[str, Any]:
    """What `forward` or `step` returned."""
    if not isinstance(results, Mapping) or "loss" not in results:
        raise JobError('the job\'s forward and step must return a dict with a "loss"')
    for name, each in results.items():
        if isinstance(each, Tensor) and each.numel() != 1:
            raise JobError(f"the {name} must be one number, a mean; it has {each.numel()}")
    return dict(results)


def weight_of(job: Job, batch: Any) -> int:
    count = job.count(batch)
    return samples_in(batch) if count is None else int(count)


@dataclass
class Means:
    #: For each metric, its weighted sum and the sum of the weights.
    totals: dict[str, list[float]] = field(default_factory=dict)

    def add(self, metrics: Metrics, weight: int) -> None:
        for name, value in metrics.items() if weight else ():
            self._include(name, value * weight, weight)

    def joined(self, team: Team) -> Means:
        """Over all workers."""
        whole = Means()
        for totals in team.everyones(self.totals):
            for name, (total, weight) in totals.items():
                whole._include(name, total, weight)
        return whole

    def _include(self, name: str, total: float, weight: float) -> None:
        sums = self.totals.setdefault(name, [0.0, 0])
        sums[0] += total
        sums[1] += weight

    def summary(self, job: Job) -> Metrics:
        means = {name: total / weight for name, (total, weight) in self.totals.items()}
        return dict(job.summarize(means)) if means else {}


@dataclass
class Carried:
    """Recurrent states, which serve only a batch with as many rows as the one that left them."""

    states: States = field(default_factory=dict)
    rows: int = 0

    def before(self, batch: Any) -> States:
        if (rows := samples_in(batch)) != self.rows:
            self.states, self.rows = {}, rows
        return self.states


def evaluate(setup: Setup, batches: Any) -> Metrics:
    """The workers take turns at the batches, unless each follows on from the last."""
    means, carried, team = Means(), Carried(), setup.team
    is_shared_out = isinstance(getattr(batches, "sampler", None), DistributedSampler)
    turns = 1 if setup.options.prev_batch_state or is_shared_out else team.size
    with setup.evaluating() as model, _leaders_buffers(model, team):
        if team.size > 1:  # or a loader that shuffles would give each its own batches
            _randomness.restore_globals(team.leaders(_randomness.global_states()))
        for batch in itertools.islice(batches, team.rank % turns, None, turns):
            with setup.carrying(carried.before(batch)) as carried.states:
                results = checked(setup.job.forward(model, setup.placed(batch)))
            means.add({k: float(v) for k, v in results.items()}, weight_of(setup.job, batch))
    if not (means := means.joined(team)).totals:
        raise JobError("there is no batch to evaluate")
    return means.summary(setup.job)


@contextmanager
def _leaders_buffers(model: Module, team: Team) -> Iterator[None]:
    """Each worker has running statistics of its own, and it is the leader's that are saved."""
    buffers = list(model.buffers()) if team.size > 1 else []
    own = [each.clone() for each in buffers]
    try:
        for buffer, values in zip(buffers, team.leaders(own), strict=True):
            buffer.copy_(values)
        yield
    finally:
        for buffer, values in zip(buffers, own, strict=True):
            buffer.copy_(values)


def described(metrics: Metrics) -> str:
    return "  ".join(f"{name} {figure(value)}" for name, value in metrics.items())


def figure(value: float) -> str:
    return f"{value:.4f}" if 1e-3 <= abs(value) < 1e6 or not value else f"{value:.3e}"
