"""The trainer's commands."""

from __future__ import annotations

import dataclasses
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rushlight import runs
from rushlight.nn import Module
from rushlight.nn.parameter import is_lazy
from rushlight.train import (
    _batches,
    _checkgrad,
    _devices,
    _exporting,
    _finding,
    _folder,
    _measuring,
    _options,
    _predicting,
    _remembering,
    _timing,
    _weights,
)
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._display import Display
from rushlight.train._errors import JobError
from rushlight.train._folder import Folder
from rushlight.train._job import Generation
from rushlight.train._learner import Learner
from rushlight.train._loop import Loop
from rushlight.train._options import Options
from rushlight.train._setup import Setup
from rushlight.train._signals import Interruption
from rushlight.train._validating import Validator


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


class Trainer:
    """The `rushlight` commands as methods.

    `job` is a `Job`, its class, a recipe's name or a file's path. The keywords are the commands'
    flags, with underscores. Without `save_dir` nothing is written, and the methods that use a
    model take the last one that `train` made.
    """

    def __init__(self, job: _finding.JobLike, /, **flags: Any) -> None:
        self._given = _options.checked(flags)
        self._found, self._display = _finding.find(job), Display()
        self._has_trained = False
        #: What `train` has made, if it had no folder to leave it in.
        self._trained: Checkpoint | None = None

    def train(self) -> Outcome:
        given, say = self._given, self._display.line
        folder = Folder(given["save_dir"], say) if "save_dir" in given else None
        with ExitStack() as stack:
            resumed = stack.enter_context(self._resumed(folder)) if given.get("resume") else None
            if resumed is None:
                if folder and not given.get("resume"):
                    folder.refuse_if_used()
                setup = stack.enter_context(self._fresh())
            else:
                lasting = {k: v for k, v in given.items() if k not in _FIRST_WEIGHTS}
                options = _remembering.settled(self._found, lasting, resumed, *_ALL_SCOPES)
                for line in _remembering.changes(options, resumed):
                    say(line)
                setup = stack.enter_context(self._setup(options, resumed))
            learner, validator = Learner(setup), Validator(setup)
            if resumed is not None:
                learner.restore(resumed)
            if folder and not given.get("resume"):
                stack.enter_context(folder.locked())
                folder.refuse_if_used()
            if folder and resumed is None:
                folder.save(_folder.START, learner.packed())
            del resumed
            return self._train(learner, validator, folder)

    @contextmanager
    def _resumed(self, folder: Folder | None) -> Iterator[Checkpoint | None]:
        if folder is None:
            raise JobError("--resume needs the run's --save-dir")
        with folder.locked():
            if (latest := folder.latest()) is None:
                self._display.line(f"{folder.path} holds no checkpoint, so the run starts anew.")
            else:
                _remembering.require_same_job(self._found, latest[1], folder.path)
                self._display.line(f"Resuming from {latest[0]}")
            yield latest and latest[1]

    def _train(self, learner: Learner, validator: Validator, folder: Folder | None) -> Outcome:
        setup, progress, say = learner.setup, learner.progress, self._display.line
        options, count = (
            setup.options,
            sum(x.numel() for x in setup.model.parameters() if not is_lazy(x)),
        )
        place = f", saving in {folder.path}" if folder else ""
        say(f"Training {setup.name}, of {count:,} parameters, on {setup.device}{place}")
        run = runs.Run(
            folder.path if folder else None,
            flags={"job": setup.name, **_options.stored(options)},
            comment=options.comment,
            resume_step=progress.steps if options.resume else None,
        )
        earlier = folder.recall if folder else learner.packed().copied().unpacked
        status = "failed"
        try:
            with Interruption() as interruption:
                Loop(learner, validator, folder, run, self._display, interruption, earlier).run()
            status = "stopped" if interruption.received else "finished"
        finally:
            run.close(status=status)
        if interruption.received:
            advice = " Go on with --resume." if folder else ""
            say(f"Stopped by {interruption.received.name} after step {progress.steps:,}.{advice}")
        elif validator.has_given_up(progress):
            say(f"Stopped early: {progress.stale} validations brought no better result.")
        if progress.best is not None:
            best = _measuring.figure(progress.best)
            say(f"Best validation {progress.monitored}: {best}, at step {progress.best_step:,}")
        self._has_trained = True
        if folder is None:
            self._trained = learner.packed().unpacked()
        ending = progress.passes, progress.steps, progress.latest, interruption.received
        return Outcome(setup.model, *ending, run)

    def test(self, data: str | Path | None = None) -> Mapping[str, float]:
        """The metrics on `data`, or else on the job's test data or its validation data."""
        with self._using(data) as (setup, path):
            _ = setup.model  # which restores what the job needs to read its data
            batches = setup.examples(path) if path else self._held_out(setup)
            return _measuring.evaluate(setup, batches)

    def predict(self, data: str | Path | None = None) -> list[dict[str, Any]]:
        """A row for each sample of `data`, in order. They go to any `predict_file` too."""
        with self._using(data) as (setup, path):
            options = setup.options
            if path is None:
                batches = _predicting.without_targets(self._held_out(setup))
            else:
                _ = setup.model  # which restores what the job needs to read its inputs
                batches = _batches.loader("input", setup.job.inputs(setup.source(path)), options)
            if (target := options.predict_file) and path and target.resolve() == path.resolve():
                raise JobError("--predict-file is the input itself; name another file")
            rows = list(_predicting.rows(setup, batches))
        if target:
            _predicting.write(rows, target)
        return rows

    def generate(self) -> Sequence[str]:
        with self._using() as (setup, _), setup.evaluating() as model:
            names = [each.name for each in dataclasses.fields(Generation)]
            request = Generation(**{name: getattr(setup.options, name) for name in names})
            setup.seed()
            texts = setup.job.generate(model, request)
        return [texts] if isinstance(texts, str) else texts

    def export(self) -> Path:
        """Write the model to `output`, and give that path."""
        with self._using() as (setup, _):
            options = setup.options
            path = options.output or (options.save_dir or Path.cwd()) / "model.onnx"
            _exporting.export(setup, path)
        return path

    def checkgrad(self) -> list[_checkgrad.GradientCheck]:
        with self._fresh() as setup:
            return list(_checkgrad.check(setup))

    def time(self) -> _timing.Timing:
        with self._fresh() as setup:
            return _timing.measure(setup)

    def _held_out(self, setup: Setup) -> Any:
        _, validation, test = setup.data
        if test is None and validation is None:
            raise JobError(f"{setup.name} has no test data; give some with --data")
        if test is None:
            self._display.line("There is no test data, so this is the validation data.")
        return validation if test is None else test

    @contextmanager
    def _setup(self, options: Options, origin: Checkpoint | None) -> Iterator[Setup]:
        setup = Setup(self._found, options, origin, self._display.line)
        with _devices.configured(options):
            yield setup

    def _initial(self) -> Checkpoint | None:
        path = self._given.get("init_model_path")
        return _weights.read(path, self._display.line) if path else None

    def _fresh(self) -> Any:
        """For a model that starts from new weights, or from `init_model_path`."""
        origin = self._initial()
        if origin and origin.state.get("job name") != self._found.name:
            origin = origin._replace(state={})
        # The weights fit only a model that is made with the same arguments.
        arguments = origin.state.get("flags", {}).get("config_args", {}) if origin else {}
        given = self._given | {"config_args": arguments | self._given.get("config_args", {})}
        return self._setup(_remembering.settled(self._found, given, None), origin)

    @contextmanager
    def _using(self, data: str | Path | None = None) -> Iterator[tuple[Setup, Path | None]]:
        """For a trained model. Also gives the path of the data to use it on."""
        given, origin = self._given, self._trained
        if "save_dir" in given and (self._has_trained or "init_model_path" not in given):
            path, origin = Folder(given["save_dir"], self._display.line).chosen()
            _remembering.require_same_job(self._found, origin, path)
            self._display.line(f"Using {path}")
        if (origin := origin or self._initial()) is None:
            raise JobError("there is no trained model; pass --save-dir or --init-model-path")
        given = {k: v for k, v in given.items() if k not in ("reinit", "freeze")}
        other = _options.checked({"data": data})
        if not origin.state:  # the job must learn its sizes from some data
            given = other | given
        options = _remembering.settled(self._found, given, origin, "model")
        with self._setup(options, origin) as setup:
            yield setup, other.get("data")


_ALL_SCOPES: tuple[_options.Scope, ...] = ("model", "run", "habit")
#: A resumed run is past these.
_FIRST_WEIGHTS = ("init_model_path", "reinit", "load_missing_parameter_strategy")
