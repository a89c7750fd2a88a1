"""A job with its flags: what every command starts from."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rushlight.autograd import no_grad
from rushlight.nn import Module
from rushlight.train import _batches, _devices, _weights
from rushlight.train._carrying import Carrier, States
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._errors import JobError
from rushlight.train._finding import Found
from rushlight.train._folder import Report
from rushlight.train._job import Data, Source
from rushlight.train._options import Options
from rushlight.utils.data import _randomness


class Setup:
    """The data and the model are made when they are first needed."""

    def __init__(
        self, found: Found, options: Options, origin: Checkpoint | None, report: Report
    ) -> None:
        self.name, self.options, self.report = found.name, options, report
        self.device, self._origin = _devices.chosen(options), origin
        self.seed()
        self.job = found.made(options.config_args)
        # With a new head, the classes and the like are those of the new data.
        self._is_restored = bool(origin and origin.state) and not options.reinit
        if origin and self._is_restored:
            self.job.load_state_dict(origin.state["job"])

    def seed(self) -> None:
        _randomness.seed_globals(*[self.options.seed] * 3)

    def source(self, path: Path | None) -> Source:
        options = self.options
        return Source(
            path=path,
            target=options.target,
            validation_split=options.validation_split,
            seed=options.seed,
            batch_size=options.batch_size,
            in_order=options.prev_batch_state,
            report=self.report,
        )

    @functools.cached_property
    def data(self) -> Data:
        self.seed()
        data = _batches.loaders(self.job.data(self.source(self.options.data)), self.options)
        if self.options.test_data is None:
            return data
        return data._replace(test=self.examples(self.options.test_data))

    def examples(self, path: Path) -> Any:
        return _batches.loader("test", self.job.examples(self.source(path)), self.options)

    @functools.cached_property
    def model(self) -> Module:
        options = self.options
        if not self._is_restored:
            _ = self.data  # from which the job learns its model's sizes
        self.seed()
        model = self.job.model()
        if not isinstance(model, Module):
            raise JobError(f"the job's model must return a Module, not a {type(model).__name__}")
        if self._origin is not None:
            _weights.load(model, self._origin.weights, options, self.report)
            self._origin = None
        elif options.reinit:
            raise JobError("--reinit needs --init-model-path; without that all weights are new")
        if not model.training:
            model.train()
        _weights.freeze(model, options.freeze)
        model.to(self.device)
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

    @contextmanager
    def evaluating(self) -> Iterator[Module]:
        """Afterwards training goes on as if this had not happened."""
        modes: Mapping[Module, bool] = {each: each.training for each in self.model.modules()}
        generators = _randomness.global_states()
        try:
            with no_grad():
                yield self.model.eval()
        finally:
            for layer, mode in modes.items():
                layer.training = mode
            _randomness.restore_globals(generators)
