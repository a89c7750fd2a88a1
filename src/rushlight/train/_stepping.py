"""One update of the weights, from one batch or from several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from rushlight.capture import capture
from rushlight.engine.flush import synchronize
from rushlight.nn.utils import clip_grad_norm_, clip_grad_value_
from rushlight.optim import Optimizer
from rushlight.settings import settings
from rushlight.tensor import Tensor
from rushlight.train._carrying import States
from rushlight.train._errors import JobError
from rushlight.train._job import Job
from rushlight.train._measuring import Carried, Metrics, checked, weight_of
from rushlight.train._setup import Setup


class Stepper:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._model, options = setup, setup.model, setup.options
        given: Any = setup.job.optimizer(self._model)
        self.optimizers: list[Optimizer] = [*given] if isinstance(given, Sequence) else [given]
        if not self.optimizers or not all(isinstance(x, Optimizer) for x in self.optimizers):
            raise JobError("the job's optimizer must return an Optimizer, or a list of them")
        self._is_own = type(setup.job).step is not Job.step
        if self._is_own and options.accumulate > 1:
            raise JobError("--accumulate cannot divide a step that the job defines itself")
        if options.clip_norm or options.clip_value:
            for each in self.optimizers:
                each.register_step_pre_hook(self._clip)
        is_captured = options.capture and options.accumulate == 1
        self._replay = capture(self._learn) if is_captured else None

    def __call__(
        self, batches: Sequence[Any], carried: Carried, *, plainly: bool = False
    ) -> list[tuple[Metrics, int]]:
        """Each batch's metrics with their weight. `plainly` runs the Python of a captured step."""
        weights = [weight_of(self._setup.job, each) for each in batches]
        learn = self._learn if plainly or not self._replay else self._replay
        found: list[tuple[Metrics, int]] = []
        # A plain step may be cut into pieces, and a replay is not. So that both give the same
        # bits, neither may choose its engine by the size of a graph.
        is_pinned = self._replay and settings.engine == "auto"
        with settings.override(engine="compiled") if is_pinned else nullcontext():
            for n, (batch, weight) in enumerate(zip(batches, weights, strict=True)):
                share = None if len(batches) == 1 else weight / (sum(weights) or 1)
                given = self._setup.placed(batch), carried.before(batch), share
                synchronize()
                results, carried.states = learn(*given, n == 0, n == len(batches) - 1)
                found.append(({name: float(each) for name, each in results.items()}, weight))
        return found

    def _learn(
        self, batch: Any, states: States, share: float | None, is_first: bool, is_last: bool
    ) -> tuple[Mapping[str, Any], States]:
        job, model = self._setup.job, self._model
        with self._setup.carrying(states) as states:
            if self._is_own:
                results = checked(job.step(model, self.optimizers, batch))
            else:
                for optimizer in self.optimizers if is_first else ():
                    optimizer.zero_grad()
                results = checked(job.forward(model, batch))
                (results["loss"] if share is None else results["loss"] * share).backward()
                for optimizer in self.optimizers if is_last else ():
                    optimizer.step()
        return {k: v.detach() if isinstance(v, Tensor) else v for k, v in results.items()}, states

    def _clip(self, optimizer: Optimizer, *_: object) -> None:
        options = self._setup.options
        parameters = [each for group in optimizer.param_groups for each in group["params"]]
        if options.clip_value:
            clip_grad_value_(parameters, options.clip_value)
        if options.clip_norm:
            clip_grad_norm_(parameters, options.clip_norm)
