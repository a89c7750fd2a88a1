"""A job with its flags: what every command starts from."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rushlight.autograd import no_grad
from rushlight.distributed._plan import launched
from rushlight.nn import Module
from rushlight.nn.parameter import is_lazy
from rushlight.train import _batches, _devices, _remembering, _weights
from rushlight.train._carrying import Carrier, States
from rushlight.train._errors import JobError
from rushlight.train._finding import Found
from rushlight.train._folder import Report
from rushlight.train._job import Data, Job, Source
from rushlight.train._options import Options
from rushlight.train._team import Team
from rushlight.utils.data import _plain, _randomness


@dataclass(frozen=True, kw_only=True)
class _Watched(Source):
    """Notes which of its fields are read."""

    asked: set[str] = field(default_factory=set)

    def __getattribute__(self, name: str) -> Any:
        object.__getattribute__(self, "asked").add(name)
        return object.__getattribute__(self, name)


class Setup:
    """The data and the model are made when they are first needed."""

    def __init__(
        self,
        found: Found,
        options: Options,
        weights: Mapping[str, Any] | None,
        learnt: Mapping[str, Any] | None,
        report: Report,
        team: Team,
    ) -> None:
        """`learnt` is the job's `state_dict`, if an earlier run has left one."""
        self.name, self.options, self.report, self.team = found.name, options, report, team
        self.device, self._weights = _devices.chosen(options, team), weights
        self.seed()
        self.job = found.made(options.config_args)
        self.has_own_step = type(self.job).step is not Job.step
        self._is_restored = learnt is not None and not options.reinit
        if learnt is not None and options.reinit and weights:
            renewed = {name: _weights.matches(name, options.reinit) for name in weights}
            learnt = None if all(renewed.values()) else self.job.retained(learnt, renewed)
        if learnt is not None:
            self.job.load_state_dict(learnt)

    def seed(self) -> None:
        _randomness.seed_globals(*[self.options.seed] * 3)

    def source(self, path: Path | None) -> Source:
        options = self.options
        return Source(
            path=_fetched(path) if path and launched() else path,
            target=options.target,
            validation_split=options.validation_split,
            seed=options.seed,
            batch_size=options.batch_size * self.team.size,
            in_order=options.prev_batch_state,
            report=self.report,
        )

    @functools.cached_property
    def data(self) -> Data:
        self.seed()
        data = _batches.loaders(
            self.job.data(self.source(self.options.data)), self.options, self.team
        )
        if self.options.test_data is None:
            return data
        return data._replace(test=self.examples(self.options.test_data))

    def examples(self, path: Path) -> Any:
        learnt = _plain.encode(self.job.state_dict())
        source = _Watched(**vars(self.source(path)))
        if source.path is None or not source.path.exists():
            raise JobError(f"{path}: no such file or folder")
        source.asked.clear()
        examples = self.job.examples(source)
        if "path" not in source.asked:
            raise JobError(f"the job does not read source.path, so it cannot be tested on {path}")
        if _plain.encode(self.job.state_dict()) != learnt:
            raise JobError(
                f"the job has learnt its preprocessing again, from {path}; have data() learn only "
                "what is not set yet, or define examples(self, source)"
            )
        return _batches.loader("test", examples, self.options)

    @functools.cached_property
    def model(self) -> Module:
        options = self.options
        if not self._is_restored:
            _ = self.data  # from which the job learns its model's sizes
        self.seed()
        if self.team.world and self.team.world.sparse_ranks:
            from rushlight.distributed._servers import keep_pending

            keep_pending()
        model = self.job.model()
        if not isinstance(model, Module):
            raise JobError(f"the job's model must return a Module, not a {type(model).__name__}")
        if self._weights is not None:
            _weights.load(model, self._weights, options, self.report)
            self._weights = None
        elif options.reinit:
            raise JobError("--reinit needs --init-model-path; without that all weights are new")
        if not model.training:
            model.train()
        model.to(self.device)
        if any(map(is_lazy, (*model.parameters(), *model.buffers()))):
            with _evaluating(model):
                self.job.forward(model, self.first_batch())
        _weights.freeze(model, options.freeze)
        if options.parallel_nn:
            _devices.spread(model, self.job.layer_devices(), self.device)
        self._carrier = Carrier(model) if options.prev_batch_state else None
        return model

    def placed(self, batch: Any) -> Any:
        return _devices.moved(batch, self.device)

    def first_batch(self) -> Any:
        for batch in self.data.train:
            return self.placed(batch)
        raise JobError("the training data is empty")

    def carrying(self, states: States) -> Any:
        """A block around one batch, which gives the states for the next."""
        return self._carrier.starting_from(states) if self._carrier else nullcontext({})

    def evaluating(self) -> AbstractContextManager[Module]:
        return _evaluating(self.model)


@contextmanager
def _evaluating(model: Module) -> Iterator[Module]:
    """Afterwards training goes on as if this had not happened."""
    modes = {each: each.training for each in model.modules()}
    generators = _randomness.global_states()
    try:
        with no_grad():
            yield model.eval()
    finally:
        for layer, mode in modes.items():
            layer.training = mode
        _randomness.restore_globals(generators)


def _fetched(path: Path) -> Path:
    from rushlight.distributed._data import fetched

    return fetched(path)


def fresh(found: Found, given: Mapping[str, Any], report: Report, team: Team) -> Setup:
    """For a model that starts from new weights, or from `init_model_path`."""
    path = given.get("init_model_path")
    origin = team.leaders_checkpoint(_weights.read(path, report) if path and team.leads else None)
    state = origin.state if origin and origin.state.get("job name") == found.name else {}
    # The weights fit only a model that is made with the same arguments.
    arguments = state.get("flags", {}).get("config_args", {}) | given.get("config_args", {})
    options = _remembering.settled(found, {**given, "config_args": arguments}, None)
    return Setup(found, options, origin.weights if origin else None, state.get("job"), report, team)
