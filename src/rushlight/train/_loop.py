"""The training loop: learn, and in between log, validate and save."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn

from rushlight.train import _diagnosis, _folder, _predicting
from rushlight.train._batches import samples_in
from rushlight.train._display import Display, table
from rushlight.train._errors import JobError
from rushlight.train._learner import Learner
from rushlight.train._measuring import Means, Metrics, described, figure
from rushlight.train._recording import Courier
from rushlight.train._saving import Saver
from rushlight.train._signals import Interruption
from rushlight.train._team import Team
from rushlight.train._validating import Validator

_PROGRESS_SECONDS = 1
#: Workers that may run ahead of each other ask only every so many steps whether to stop.
_LOOSE_MEETINGS = 50


class _CutOffError(Exception):
    """Data cannot be loaded any more, and the run is to stop anyway."""


class Loop:
    def __init__(
        self,
        learner: Learner,
        validator: Validator,
        saver: Saver,
        courier: Courier,
        display: Display,
    ) -> None:
        self._learner, self._validator, self._saver = learner, validator, saver
        self._setup = setup = learner.setup
        self._options, self._team = setup.options, setup.team
        self._run, self._courier, self._display = courier.run, courier, display
        self._updates = learner.stepper.updates
        self._watcher = self._run.watch(self._setup.model, learner.stepper.optimizers)
        self._recent, self._meter = Means(), _Meter(self._team)
        self._interruption, self._agreed = Interruption(), 0
        is_loose = self._team.world is not None and self._team.world.plan.async_count > 0
        self._meeting_period = _LOOSE_MEETINGS if is_loose else 1

    def run(self) -> signal.Signals | None:
        """Gives the signal that stopped it, if one did."""
        with self._interruption:
            try:
                self._run_passes()
            except _CutOffError:
                self._save()
                return self._interruption.received
        return signal.Signals(self._agreed) if self._agreed else None

    def _run_passes(self) -> None:
        learner, options = self._learner, self._options
        if learner.progress.owes_validation:
            self._validate()
        while learner.progress.passes < options.num_passes and not self._must_stop():
            started, samples = time.perf_counter(), learner.progress.samples
            for group in self._awaited():
                self._step(group)
                # A short group has used the pass up, and the loader's position is in the next.
                if len(group) == options.accumulate and self._between_steps():
                    return
            seconds = time.perf_counter() - started
            self._end_pass(seconds, (learner.progress.samples - samples) / seconds)

    def _must_stop(self) -> bool:
        """All trainers get the same answer."""
        progress = self._learner.progress
        if not progress.batches or progress.steps % self._meeting_period == 0:
            self._agreed = self._team.greatest(self._interruption.received or 0)
        return self._validator.has_given_up(progress) or bool(self._agreed)

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """A signal to the whole process group ends a loader's workers too."""
        try:
            yield
        except RuntimeError:
            if self._interruption.received is None or not self._team.is_alone:
                raise
            raise _CutOffError from None

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """A mistake that shows only in validation should not cost the pass before it."""
        try:
            yield
        except _CutOffError:
            raise
        except Exception:
            if self._team.is_alone:
                self._save()
            raise

    def _awaited(self) -> Iterator[list[Any]]:
        """The rest of the pass, noting how long each group was waited for."""
        with self._loading():
            since = time.perf_counter()
            for group in self._learner.rest_of_pass():
                self._meter.waiting += time.perf_counter() - since
                yield group
                since = time.perf_counter()

    def _step(self, group: Sequence[Any]) -> None:
        learner, options, started = self._learner, self._options, time.perf_counter()
        step = learner.progress.steps + 1
        is_logged = step % options.log_period == 0
        is_recorded = bool(options.statistics_period) and (
            step % options.statistics_period == 0 or step == 1
        )
        is_watched = is_recorded or (is_logged and options.show_layer_stat)
        is_watched = is_watched and not self._updates.absent
        watch = self._watcher.observing(step, record=is_recorded) if is_watched else nullcontext()
        with watch as seen:
            found = learner.learn(group, plainly=is_watched)

        means = Means()
        for metrics, weight in found:
            means.add(metrics, weight)
            self._recent.add(metrics, weight)
        self._run.log(step, means.summary(self._setup.job), epoch=self._epoch())
        for metrics, weight in found:
            if weight and not math.isfinite(loss := metrics["loss"]):
                self._fail(f"the loss is {loss} in step {step:,}", loss)
        self._meter.samples += sum(map(samples_in, group))
        self._meter.working += time.perf_counter() - started
        if is_logged or self._meter.working > _PROGRESS_SECONDS:
            self._record_progress()
        if is_logged:
            self._log(seen if options.show_layer_stat else None)
        self._courier.carry()
        self._display.advance(learner.place, learner.total_steps)

    def _epoch(self) -> float:
        progress, length = self._learner.progress, self._learner.batches_in_pass
        return progress.passes + (progress.batches / length if length else 0)

    def _record_progress(self) -> None:
        meter, self._meter = self._meter, _Meter(self._team)
        if meter.samples:
            self._run.log_progress(
                self._learner.progress.steps,
                examples=meter.samples,
                seconds=meter.working + meter.waiting,
                waiting_seconds=meter.waiting,
                learning_rates=self._learner.rates.current(),
            )
        if meter.samples and not self._team.is_alone:
            waited = self._meter.waited_before - meter.waited_before
            share = waited / (meter.working + meter.waiting)
            figures = {"peer_waiting_share": min(share, 1), "staleness": self._updates.staleness}
            self._run.log(self._learner.progress.steps, figures, "progress")

    def _summary(self, means: Means) -> Metrics:
        return means.joined(self._team).summary(self._setup.job)

    def _log(self, seen: Any) -> None:
        progress = self._learner.progress
        recent, cumulative = self._summary(self._recent), self._summary(self._learner.means)
        self._recent = Means()
        self._display.line(
            f"Pass {progress.passes + 1}  step {progress.steps:,}  samples {progress.samples:,}  "
            f"recent: {described(recent)}  this pass: {described(cumulative)}"
        )
        if seen is not None:
            columns = "mean", "deviation", "minimum", "maximum"
            rows = [
                [f"  {name}", *(figure(getattr(stats, each)) for each in columns)]
                for name, stats in seen.activations.items()
            ]
            for line in table([["  layer", *columns], *rows]):
                self._display.line(line)

    def _between_steps(self) -> bool:
        """Whether to stop."""
        options, progress = self._options, self._learner.progress
        is_last = progress.batches == self._learner.batches_in_pass
        if options.test_period and progress.steps % options.test_period == 0:
            self._validate()
        if is_last:  # the end of the pass saves, and so it is that checkpoint that a stop leaves
            return False
        is_stopping = self._must_stop()
        if is_stopping or (options.saving_period and progress.steps % options.saving_period == 0):
            self._save()
        else:
            self._saver.refresh()
        return is_stopping

    def _end_pass(self, seconds: float, rate: float) -> None:
        learner, options = self._learner, self._options
        progress = learner.progress
        progress.latest["train"] = trained = self._summary(learner.means)
        self._record_progress()
        learner.end_pass()
        self._display.line(
            f"Pass {progress.passes}/{options.num_passes}  {described(trained)}  "
            f"{seconds:.1f} s  {rate:,.0f} samples/s"
        )
        self._validate()
        if (path := options.predict_file) and self._team.leads:
            batches = _predicting.without_targets(self._setup.data.validation)
            for_pass = path.with_stem(f"{path.stem}-{_folder.name_for(progress.passes, 0)}")
            with self._saving_on_failure(), self._loading():
                _predicting.write(_predicting.rows(self._setup, batches), for_pass, path)
        self._save()

    def _validate(self) -> None:
        progress = self._learner.progress
        if progress.validated_step == progress.steps:
            return
        progress.owes_validation = True
        self._updates.catch_up()
        with self._saving_on_failure(), self._loading():
            scores = self._validator.scores()
        progress.validated_step, progress.owes_validation = progress.steps, False
        progress.latest |= scores
        is_best = "validation" in scores and self._validator.is_best(scores["validation"], progress)
        for split, metrics in scores.items():
            self._run.log(progress.steps, metrics, split=split, epoch=self._epoch())
            mark = "  (best so far)" if is_best and split == "validation" else ""
            self._display.line(f"{split.capitalize()}  {described(metrics)}{mark}")
        if is_best:
            self._require_sound()
            self._saver.save(_folder.BEST)

    def _save(self) -> None:
        self._require_sound()
        self._courier.flush()  # or a resumed run would have a gap in its records
        progress = self._learner.progress
        self._saver.save(_folder.name_for(progress.passes, progress.undone + progress.batches))

    def _require_sound(self) -> None:
        if name := self._updates.spoilt():
            self._fail(f"{name} holds NaN after step {self._learner.progress.steps:,}")

    def _fail(self, symptom: str, loss: float = math.nan) -> NoReturn:
        cause = "to find the op that made it, resume in one process"
        if self._team.is_alone:
            self._display.line(f"Stopped: {symptom}. Running the last steps again to find out why.")
            cause = _diagnosis.culprit(self._learner, self._saver.recent(), loss)
        raise JobError(f"{symptom}: {cause}. No checkpoint was overwritten")


class _Meter:
    """What has been done since the last record of progress."""

    def __init__(self, team: Team) -> None:
        self.samples, self.working, self.waiting = 0, 0.0, 0.0
        self.waited_before = team.world.waiting_seconds if team.world else 0.0
