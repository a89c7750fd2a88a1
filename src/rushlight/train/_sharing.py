"""Where the optimizers run: here, on gradients that the workers average, or on servers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rushlight.nn import Embedding, EmbeddingBag, Module
from rushlight.nn.parameter import is_lazy
from rushlight.nn.utils import clip_grad_norm_, clip_grad_value_
from rushlight.optim import Optimizer
from rushlight.tensor import Tensor
from rushlight.train._checkpoint import Checkpoint
from rushlight.train._errors import JobError
from rushlight.train._setup import Setup


def optimizers_of(setup: Setup) -> Local:
    return Served(setup) if setup.team.has_servers else Local(setup)


def _made(setup: Setup, model: Module) -> list[Optimizer]:
    given: Any = setup.job.optimizer(model)
    optimizers = [*given] if isinstance(given, Sequence) else [given]
    if not optimizers or not all(isinstance(each, Optimizer) for each in optimizers):
        raise JobError("the job's optimizer must return an Optimizer, or a list of them")
    return optimizers


def _members(optimizer: Optimizer) -> list[Tensor]:
    return [each for group in optimizer.param_groups for each in group["params"]]


def sparse_tables(model: Module) -> list[Tensor]:
    return [
        x.weight for x in model.modules() if isinstance(x, Embedding | EmbeddingBag) and x.sparse
    ]


class Local:
    """Each worker holds the whole model, and makes the same update."""

    #: Parameters that this process cannot read.
    absent: Sequence[Tensor] = ()
    staleness = 0

    def __init__(self, setup: Setup) -> None:
        self._setup, self._weight = setup, 1.0
        self.optimizers = _made(setup, setup.model)
        for each in self.optimizers:
            if setup.team.size > 1:
                self._average(each)
            if setup.options.clip_norm or setup.options.clip_value:
                each.register_step_pre_hook(self._clip)

    def _average(self, optimizer: Optimizer) -> None:
        from rushlight.distributed._reducer import Reducer

        members = _members(optimizer)
        trained = [each for each in members if each.requires_grad]
        tables = set(map(id, sparse_tables(self._setup.model)))
        sparse = [each for each in trained if id(each) in tables]
        reducer = Reducer(trained, self._setup.team.group, sparse=sparse)
        reducer.broadcast(members)
        optimizer.register_step_pre_hook(lambda *_: reducer.reduce(self._weight))

    def _clip(self, optimizer: Optimizer, *_: object) -> None:
        options = self._setup.options
        if options.clip_value:
            clip_grad_value_(_members(optimizer), options.clip_value)
        if options.clip_norm:
            clip_grad_norm_(_members(optimizer), options.clip_norm)

    def weigh(self, weight: float) -> None:
        """How much this worker's gradients count for in the next update."""
        self._weight = weight

    def catch_up(self) -> None:
        """Have the weights that all steps so far have led to."""

    def spoilt(self) -> str | None:
        """The name of a parameter that holds NaN."""
        absent = set(map(id, self.absent))
        named = self._setup.model.named_parameters()
        here = [(name, x) for name, x in named if id(x) not in absent and not is_lazy(x)]
        flags = {name: each.detach().isnan().any() for name, each in here}
        return next((name for name, is_spoilt in flags.items() if is_spoilt), None)

    def saved(self, draft: Path | None) -> Checkpoint:
        """The weights, and the optimizers' part of the state."""
        states = [each.state_dict() for each in self.optimizers]
        return Checkpoint(self._setup.model.state_dict(), {"optimizers": states})

    def load(self, checkpoint: Checkpoint) -> None:
        weights, state, _ = checkpoint.whole()
        self._setup.model.load_state_dict(weights)
        for optimizer, own in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(own)

    def close(self) -> None:
        """Nothing else is running."""


class Served(Local):
    """Parameter servers hold the weights, and update them."""

    def __init__(self, setup: Setup) -> None:
        from rushlight.distributed._servers import Remote

        assert setup.team.world is not None
        self._setup, self._plan = setup, setup.team.world.plan
        try:
            self._remote = remote = Remote(setup.team.world, setup.model, lambda x: _made(setup, x))
        except NotImplementedError as error:
            raise JobError(str(error)) from None
        remote.clip_norm, remote.clip_value = setup.options.clip_norm, setup.options.clip_value
        self.optimizers, self.absent = list(remote.optimizers), remote.tables

    @property
    def staleness(self) -> int:  # type: ignore[override]
        return self._remote.staleness

    def weigh(self, weight: float) -> None:
        self._remote.weight = weight

    def catch_up(self) -> None:
        self._remote.synchronize()

    def spoilt(self) -> str | None:
        return self._remote.spoilt() or super().spoilt()

    def saved(self, draft: Path | None) -> Checkpoint:
        if draft is not None and self._plan.loadsave_parameters_in_pserver:
            self._remote.save(draft)
            return Checkpoint({}, {"sharded": True})
        weights, optimizers = self._remote.save() or ({}, [])
        return Checkpoint(weights, {"optimizers": optimizers})

    def load(self, checkpoint: Checkpoint) -> None:
        from rushlight.distributed._servers import State

        weights, state, shards = checkpoint
        self._remote.load(shards or State(dict(weights), state.get("optimizers", [])))

    def close(self) -> None:
        self._remote.close()
