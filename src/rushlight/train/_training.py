"""A run from its start or its last checkpoint to its end."""

from __future__ import annotations

import dataclasses
import signal
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rushlight import runs
from rushlight.nn import Module
from rushlight.nn.parameter import is_lazy
from rushlight.runs._relay import RelayedRun
from rushlight.train import _batches, _devices, _folder, _options, _recording, _remembering
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._display import Display, Silence
from rushlight.train._errors import JobError
from rushlight.train._finding import Found
from rushlight.train._folder import Folder
from rushlight.train._learner import Learner
from rushlight.train._loop import Loop
from rushlight.train._measuring import figure
from rushlight.train._saving import Saver
from rushlight.train._setup import Setup, fresh
from rushlight.train._team import Team
from rushlight.train._validating import Validator

#: A resumed run is past these.
_FIRST_WEIGHTS = ("init_model_path", "reinit", "load_missing_parameter_strategy")
#: Trainers that mpiexec or srun starts may each have their own.
_OWN_FLAGS = (
    *("data", "test_data", "predict_file", "comment", "num_workers"),
    *("device", "use_gpu", "gpu_id", "trainer_count"),
)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How training ended."""

    #: With the last weights, which are not always the best.
    model: Module
    passes: int
    steps: int
    #: The latest metrics under "train", and under "validation" and "test" where there is data.
    metrics: Mapping[str, Mapping[str, float]]
    #: The signal that stopped it, if one did.
    signal: signal.Signals | None
    #: Its records, which `rushlight.runs.read` opens.
    run: runs.Run


class Training:
    def __init__(self, found: Found, given: Mapping[str, Any], team: Team, display: Display):
        self._found, self._given, self._team = found, given, team
        self._display = display if team.leads else Silence()
        self._say, self._is_resumed = self._display.line, given.get("resume", False)
        path = team.leaders(str(given.get("save_dir", "")))
        self._folder = Folder(Path(path), self._say) if path else None
        if self._is_resumed and self._folder is None:
            raise JobError("--resume needs the run's --save-dir")
        #: The result, if there was no folder to leave it in.
        self.unsaved: Checkpoint | None = None

    def run(self) -> Outcome:
        folder = self._folder if self._team.leads else None
        with ExitStack() as stack:
            if folder and self._is_resumed:
                stack.enter_context(folder.locked())
            elif folder:
                folder.refuse_if_used()
            resumed = self._latest(folder) if self._is_resumed else None
            setup = self._setup(resumed)
            stack.enter_context(_devices.configured(setup.options, setup.device))
            _require_agreement(setup)
            learner, validator = Learner(setup), Validator(setup)
            # A mistake in the job or its data has been found by now, and has left no folder.
            if folder and not self._is_resumed:
                stack.enter_context(folder.locked())
                folder.clear()
            saver = Saver(learner, self._folder)
            if resumed is None:
                saver.save(_folder.START)
            else:
                learner.restore(resumed)
                del resumed
            return self._train(learner, validator, saver)

    def _latest(self, folder: Folder | None) -> Checkpoint | None:
        team, checkpoint = self._team, None
        if folder and (latest := folder.latest()):
            path, checkpoint = latest
            _remembering.require_same_job(self._found, checkpoint, folder.path)
            self._say(f"Resuming from {path}")
        elif folder:
            self._say(f"{folder.path} holds no checkpoint, so the run starts anew.")
        if not team.has_servers:
            return team.leaders_checkpoint(checkpoint and checkpoint.whole())
        rest = checkpoint and Checkpoint({}, {**checkpoint.state, "optimizers": []})
        rest = team.leaders_checkpoint(rest)  # the servers give the others their weights
        return checkpoint or rest

    def _setup(self, resumed: Checkpoint | None) -> Setup:
        if resumed is None:
            return fresh(self._found, self._given, self._say, self._team)
        lasting = {k: v for k, v in self._given.items() if k not in _FIRST_WEIGHTS}
        options = _remembering.settled(self._found, lasting, resumed, "model", "run", "habit")
        for line in _remembering.changes(options, resumed):
            self._say(line)
        return Setup(self._found, options, None, resumed.state["job"], self._say, self._team)

    def _train(self, learner: Learner, validator: Validator, saver: Saver) -> Outcome:
        setup, progress, say = learner.setup, learner.progress, self._say
        count = sum(each.numel() for each in setup.model.parameters() if not is_lazy(each))
        workers = f", with {self._team.size} workers" if self._team.size > 1 else ""
        place = f", saving in {self._folder.path}" if self._folder else ""
        say(f"Training {setup.name}, of {count:,} parameters, on {setup.device}{workers}{place}")
        courier, status = _recording.Courier(self._records(learner), self._team.world), "failed"
        try:
            stopped_by = Loop(learner, validator, saver, courier, self._display).run()
            learner.stepper.updates.catch_up()
            if self._folder is None:
                self.unsaved = learner.packed().unpacked()
            learner.stepper.updates.close()
            status = "stopped" if stopped_by else "finished"
        finally:
            courier.close(status)
        if stopped_by:
            advice = " Go on with --resume." if self._folder else ""
            say(f"Stopped by {stopped_by.name} after step {progress.steps:,}.{advice}")
        elif validator.has_given_up(progress):
            say(f"Stopped early: {progress.stale} validations brought no better result.")
        if progress.best is not None:
            best = f"{figure(progress.best)}, at step {progress.best_step:,}"
            say(f"Best validation {progress.monitored}: {best}")
        ending = progress.passes, progress.steps, progress.latest
        return Outcome(setup.model, *ending, stopped_by, courier.run)

    def _records(self, learner: Learner) -> runs.Run:
        if not self._team.leads:
            return RelayedRun(self._team.rank)
        setup = learner.setup
        return _recording.opened(
            self._folder.path if self._folder else None,
            self._say,
            flags={"job": setup.name, **_options.stored(setup.options)},
            comment=setup.options.comment,
            resume_step=learner.progress.steps if self._is_resumed else None,
        )


def _require_agreement(setup: Setup) -> None:
    """A host may have an older copy of the job or its data, or a launcher other flags for each."""
    if setup.team.size == 1:
        return
    flags = _options.stored(setup.options)
    own = {_options.spelt(name): each for name, each in flags.items() if name not in _OWN_FLAGS}
    own["number of samples"] = _batches.length_of(setup.data.train.dataset)
    shapes = [each._shape for each in setup.model.parameters() if not is_lazy(each)]
    first, *others = setup.team.everyones({"job": setup.name, **own, "model's shapes": shapes})
    for rank, theirs in enumerate(others, 1):
        for name in (name for name in first if theirs.get(name) != first[name]):
            raise JobError(
                f"the trainers differ in {name}: {first[name]!r:.200} in trainer 0, and "
                f"{theirs.get(name)!r:.200} in trainer {rank}"
            )
