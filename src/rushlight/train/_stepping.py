"""One update of the weights, from one batch or from several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from rushlight.capture import capture
from rushlight.distributed._parallel import sparse_parameters
from rushlight.engine.flush import synchronize
from rushlight.settings import settings
from rushlight.tensor import Tensor
from rushlight.train._carrying import States
from rushlight.train._errors import JobError
from rushlight.train._measuring import Carried, Metrics, checked
from rushlight.train._setup import Setup
from rushlight.train._sharing import optimizers_of


class Stepper:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._model, options = setup, setup.model, setup.options
        self.updates = optimizers_of(setup)
        self.optimizers = self.updates.optimizers
        if setup.has_own_step and options.accumulate > 1:
            raise JobError("--accumulate cannot divide a step that the job defines itself")
        # Servers, and the exchange of sparse gradients, read values in the middle of a step.
        reads = setup.team.has_servers or (setup.team.size > 1 and sparse_parameters(self._model))
        is_captured = options.capture and options.accumulate == 1 and not reads
        self._replay = capture(self._learn) if is_captured else None

    def __call__(
        self,
        batches: Sequence[Any],
        weights: Sequence[int],
        carried: Carried,
        *,
        plainly: bool = False,
    ) -> list[tuple[Metrics, int]]:
        """Each batch's metrics with their weight. `plainly` runs the Python of a captured step."""
        learn = self._learn if plainly or not self._replay else self._replay
        found: list[tuple[Metrics, int]] = []
        # A plain step may be cut into pieces, and a replay is not. So that both give the same
        # bits, neither may choose its engine by the size of a graph.
        is_pinned = self._replay and settings.engine == "auto"
        with settings.override(engine="compiled") if is_pinned else nullcontext():
            for n, (batch, weight) in enumerate(zip(batches, weights, strict=True)):
                share = None if len(batches) == 1 else weight / (sum(weights) or 1)
                given = self._setup.placed(batch), carried.before(batch), share, float(sum(weights))
                synchronize()
                results, carried.states = learn(*given, n == 0, n == len(batches) - 1)
                found.append(({name: float(each) for name, each in results.items()}, weight))
        return found

    def _learn(
        self,
        batch: Any,
        states: States,
        share: float | None,
        weight: float,
        is_first: bool,
        is_last: bool,
    ) -> tuple[Mapping[str, Any], States]:
        job, model = self._setup.job, self._model
        with self.updates.weighing(weight), self._setup.carrying(states) as states:
            if self._setup.has_own_step:
                results = checked(job.step(model, self.optimizers, batch))
            else:
                for optimizer in self.optimizers if is_first else ():
                    optimizer.zero_grad()
                results = checked(job.forward(model, batch))
                (results["loss"] if share is None else results["loss"] * share).backward()
                for optimizer in self.optimizers if is_last else ():
                    optimizer.step()
        return {k: v.detach() if isinstance(v, Tensor) else v for k, v in results.items()}, states
