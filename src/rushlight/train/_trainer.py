"""The trainer's commands."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rushlight.distributed._world import world
from rushlight.train import (
    _batches,
    _checkgrad,
    _devices,
    _exporting,
    _finding,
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
from rushlight.train._setup import Setup, fresh
from rushlight.train._team import Team
from rushlight.train._training import Outcome, Training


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
        """Under `rushlight launch` all trainers train together, and a server serves and exits."""
        joined = world()
        if joined.role != "trainer":
            from rushlight.train._serving import serve_and_record

            serve_and_record(joined, self._display.line)
            raise SystemExit
        training = Training(self._found, self._given, Team(joined), self._display)
        outcome = training.run()
        self._has_trained, self._trained = True, training.unsaved
        return outcome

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
            target, inputs = options.predict_file, filter(None, (path, options.data))
            if target and target.resolve() in (each.resolve() for each in inputs):
                raise JobError("--predict-file is the input itself; name another file")
            rows = list(_predicting.rows(setup, batches))
        if target and rows and path is None:
            _predicting.require_replaceable(target, rows[0])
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
    def _fresh(self) -> Iterator[Setup]:
        setup = fresh(self._found, self._given, self._display.line, Team())
        with _devices.configured(setup.options, setup.device):
            yield setup

    @contextmanager
    def _using(self, data: str | Path | None = None) -> Iterator[tuple[Setup, Path | None]]:
        """For a trained model. Also gives the path of the data to use it on."""
        given, origin = self._given, self._trained
        if "save_dir" in given and (self._has_trained or "init_model_path" not in given):
            path, origin = Folder(given["save_dir"], self._display.line).chosen()
            _remembering.require_same_job(self._found, origin, path)
            self._display.line(f"Using {path}")
        if origin is None and "init_model_path" in given:
            origin = _weights.read(given["init_model_path"], self._display.line)
        if origin is None:
            raise JobError("there is no trained model; pass --save-dir or --init-model-path")
        given = {k: v for k, v in given.items() if k not in ("reinit", "freeze")}
        other = _options.checked({"data": data})
        if not origin.state:  # the job must learn its sizes from some data
            given = other | given
        options = _remembering.settled(self._found, given, origin, "model")
        learnt, say = origin.state.get("job"), self._display.line
        setup = Setup(self._found, options, origin.weights, learnt, say, Team())
        with _devices.configured(options, setup.device):
            yield setup, other.get("data")
