"""Decide which steps of a model are observed."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rushlight import nn
from rushlight.autograd.hooks import RemovableHandle
from rushlight.engine.trace import current_trace
from rushlight.errors import user_stack_level
from rushlight.nn.modules._hooks import register_module_forward_hook
from rushlight.runs._observing import Observation

if TYPE_CHECKING:
    from rushlight.optim import Optimizer
    from rushlight.runs._run import Run


class Watcher:
    """Records statistics of a model's layers. `Run.watch` makes one."""

    def __init__(
        self, run: Run, model: nn.Module, optimizers: Sequence[Optimizer], period: int | None
    ) -> None:
        self._run, self._model, self._optimizers = run, model, optimizers
        #: Observations whose values had not been computed when they ended. Running their work
        #: any sooner than the loop does would cut its graphs elsewhere, and change its bits.
        self._unfinished: list[Observation] = []
        self._current: Observation | None = None
        self._hooks: list[RemovableHandle] = []
        self._counter = None if period is None else _Counter(self, period)
        if self._counter is not None:
            self._begin(run._step + 1)

    @contextlib.contextmanager
    def observing(self, step: int, *, record: bool = True) -> Iterator[Observation]:
        """Observe one whole step that is not captured: forward, backward and update.

        Without `record`, only the result's `activations` are computed, and nothing is stored.
        """
        step = self._run._require_step("observing", step)
        if self._counter is not None:
            raise RuntimeError("observing: this watcher has a period, and chooses steps itself")
        if self._current is not None:
            raise RuntimeError("observing: a step of this model is being observed already")
        observation = self._begin(step, record=record)
        try:
            observation._keep_parameters()
            yield observation
            self._end()
        finally:
            self._abandon()
        self._catch_up()

    def close(self) -> None:
        """Stop watching. Closing the run does this too."""
        if self._counter is not None:
            self._counter.close()
        self._abandon()
        self._catch_up()
        self._unfinished.clear()

    def _begin(self, step: int, *, record: bool = True, hooked: bool = True) -> Observation:
        self._catch_up()
        run = self._run if record else None
        self._current = observation = Observation(run, step, self._model, self._optimizers)
        if hooked:
            # A hook on the modules themselves would travel with a copy or a pickle of the model.
            self._hooks.append(register_module_forward_hook(observation._calls))
        if self._counter is None:
            self._hooks += [x.register_step_post_hook(self._after_step) for x in self._optimizers]
        return observation

    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        """Gradients are taken here, since `zero_grad` may be next."""
        if self._current is not None and current_trace() is None:
            members = (each for group in optimizer.param_groups for each in group["params"])
            self._current._keep_gradients(members)

    def _end(self) -> None:
        if (observation := self._current) is not None:
            self._abandon()
            observation._end()
            self._unfinished.append(observation)

    def _abandon(self) -> None:
        self._current = None
        while self._hooks:
            self._hooks.pop().remove()

    def _catch_up(self) -> None:
        while self._unfinished and not self._unfinished[0]._is_pending():
            self._unfinished.pop(0)._finish()


class _Counter:
    """Counts the last optimizer's steps, and has the first and every `period`th one observed.

    A replay of a captured step runs no hooks. Then the loop's calls of `log` are counted instead.
    """

    def __init__(self, watcher: Watcher, period: int) -> None:
        self._watcher, self._period = watcher, period
        self._step, self._is_captured = watcher._run._step, False
        self._logged: int | None = None
        self._hooks = [
            handle
            for each in watcher._optimizers
            for handle in (
                each.register_step_pre_hook(self._before_step),
                each.register_step_post_hook(self._after_step),
            )
        ]

    def close(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()
        self._watcher._run._after_log.pop(self, None)

    def _before_step(self, *_: object) -> None:
        watcher = self._watcher
        if current_trace() is not None and not self._is_captured:
            self._is_captured = True
            watcher._abandon()
            watcher._run._after_log[self] = self._after_log
            warnings.warn(
                "watch: a captured step shows its parameters, gradients and updates at each "
                "run.log, but not its layers' outputs. For those, leave out the period, and now "
                "and then run the step uncaptured inside `with watcher.observing(step)`",
                stacklevel=user_stack_level(),
            )
        if not self._is_captured:
            watcher._catch_up()
            if watcher._current is not None:
                watcher._current._keep_parameters()

    def _after_step(self, optimizer: Optimizer, *_: object) -> None:
        if not self._is_captured:
            self._watcher._after_step(optimizer)
            if optimizer is self._watcher._optimizers[-1]:
                self._advance(self._step + 1)

    def _after_log(self, step: int) -> None:
        if step != self._logged:
            self._logged = step
            self._advance(step)
            self._watcher._catch_up()
            if self._watcher._current is not None:
                self._watcher._current._keep_parameters()

    def _advance(self, step: int) -> None:
        self._step = step
        self._watcher._end()
        if (step + 1) % self._period == 0:
            self._watcher._begin(step + 1, hooked=not self._is_captured)
