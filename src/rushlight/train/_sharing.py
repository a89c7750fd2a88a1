"""Where the optimizers run: here, on gradients that the workers average, or on servers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rushlight.autograd.hooks import add_hook
from rushlight.distributed._arrivals import Averager
from rushlight.distributed._parallel import sparse_parameters
from rushlight.distributed._reducer import Reducer
from rushlight.nn import Module
from rushlight.nn.parameter import is_lazy
from rushlight.nn.utils import clip_grad_norm_, clip_grad_value_
from rushlight.optim import LBFGS, Optimizer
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


def _closure_in(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Callable[[], Any] | None:
    """Among the arguments that a step's hook is given."""
    given = kwargs.get("closure", args[1] if len(args) > 1 else None)
    return given if callable(given) else None


class Local:
    """Each worker holds the whole model, and makes the same update."""

    #: Parameters that this process cannot read.
    absent: Sequence[Tensor] = ()
    staleness = 0

    def __init__(self, setup: Setup) -> None:
        self._setup, self._averagers = setup, list[Averager]()
        self.optimizers = _made(setup, setup.model)
        for each in self.optimizers:
            if setup.team.size > 1:
                self._average(each)
            if setup.options.clip_norm or setup.options.clip_value:
                each.register_step_pre_hook(self._before_step)

    def _average(self, optimizer: Optimizer) -> None:
        if isinstance(optimizer, LBFGS):
            raise JobError("LBFGS decides from a loss that differs between workers; use one worker")
        setup, members = self._setup, _members(optimizer)
        reducer = Reducer(members, setup.team.group, sparse=sparse_parameters(setup.model))
        reducer.broadcast(members)
        self._averagers.append(averager := Averager(reducer, members, at_once=setup.has_own_step))

        def settle(_: Optimizer, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
            if [*map(id, _members(optimizer))] != [*map(id, members)]:
                raise JobError("with several workers, an optimizer cannot change its parameters")
            if _closure_in(args, kwargs) is None:
                averager.settle()

        # The job's own hooks see the joined gradient too.
        add_hook(optimizer._observers.before_step, settle, prepend=True)

    def _before_step(self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: Any) -> Any:
        if (closure := _closure_in(args, kwargs)) is None:
            return self._clip(optimizer)

        def clipping() -> Any:
            loss = closure()
            self._clip(optimizer)
            return loss

        if "closure" in kwargs:
            return args, {**kwargs, "closure": clipping}
        return (optimizer, clipping, *args[2:]), kwargs

    def _clip(self, optimizer: Optimizer) -> None:
        options = self._setup.options
        if options.clip_value:
            clip_grad_value_(_members(optimizer), options.clip_value)
        if options.clip_norm:
            clip_grad_norm_(_members(optimizer), options.clip_norm)

    def begin(self, step: int) -> None:
        """Steps are counted from 1, through all resumes."""

    @contextmanager
    def weighing(self, weight: float) -> Iterator[None]:
        """Goes around a step, in which this worker's gradients count for so much."""
        with ExitStack() as stack:
            for each in self._averagers:
                stack.enter_context(each.weighing(weight))
            yield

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

    def begin(self, step: int) -> None:
        self._remote.step = step

    @contextmanager
    def weighing(self, weight: float) -> Iterator[None]:
        self._remote.weight = weight
        yield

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
