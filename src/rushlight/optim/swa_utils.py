"""Averages of a model's weights over training, with the interface of `torch.optim.swa_utils`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from rushlight.autograd import no_grad
from rushlight.nn import Module
from rushlight.nn.modules.batchnorm import _BatchNorm
from rushlight.optim.lr_scheduler._base import LRScheduler, checked_optimizer, for_each_group
from rushlight.optim.lr_scheduler._cosine import falling
from rushlight.optim.optimizer import Optimizer
from rushlight.tensor import Tensor, factories
from rushlight.tensor.placing import DeviceLike

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

#: From an average, the latest value and how many the average has, to the next average.
_Average: TypeAlias = Callable[[Tensor, Tensor, Any], Tensor]
#: The same for lists of tensors, in place.
_Averages: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _equally_weighted(average: Tensor, latest: Tensor, count: Any) -> Tensor:
    return average + (latest - average).div(count + 1)


@dataclass
class _Fading:
    decay: float

    def __post_init__(self) -> None:
        if not 0 <= self.decay <= 1:
            raise ValueError(f"the decay of an average must be in [0, 1], got {self.decay}")

    def __call__(self, average: Tensor, latest: Tensor, count: Any) -> Tensor:
        if average.dtype.is_inexact:  # so, a value that does not change stays exact
            return average + (latest - average) * (1 - self.decay)
        return average * self.decay + latest * (1 - self.decay)


@dataclass
class _InPlace:
    function: _Average

    def __call__(self, averages: Sequence[Tensor], latest: Sequence[Tensor], count: Any) -> None:
        with no_grad():
            for average, new in zip(averages, latest, strict=True):
                average.copy_(self.function(average, new, count))


def get_swa_avg_fn() -> _Average:
    """An `avg_fn` for the plain mean."""
    return _equally_weighted


def get_swa_multi_avg_fn() -> _Averages:
    """A `multi_avg_fn` for the plain mean."""
    return _InPlace(_equally_weighted)


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """An `avg_fn` that gives `decay * average + (1 - decay) * latest`."""
    return _Fading(decay)


def get_ema_multi_avg_fn(decay: float = 0.999) -> _Averages:
    """A `multi_avg_fn` that gives `decay * average + (1 - decay) * latest`."""
    return _InPlace(_Fading(decay))


class AveragedModel(Module):
    """A copy of a model, as `module`, whose parameters are averages. By default, plain means.

    Buffers are averaged too with `use_buffers`, and are otherwise copied at each update.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: DeviceLike = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _Averages | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel: give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model)
        if device is not None:
            self.module.to(device)
        self.register_buffer("n_averaged", factories.tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Add the model's present weights to the averages. The first call copies them."""
        pairs = _paired(self.module.parameters(), model.parameters())
        buffers = _paired(self.module.buffers(), model.buffers())
        for own, latest in () if self.use_buffers else buffers:
            own.copy_(latest)
        kinds: dict[Any, list[tuple[Tensor, Tensor]]] = {}
        for pair in pairs + buffers if self.use_buffers else pairs:
            kinds.setdefault((pair[0].device, pair[0].dtype), []).append(pair)
        for (device, _), members in kinds.items():
            averages, latest_ones = map(list, zip(*members, strict=True))
            self._average(averages, latest_ones, self.n_averaged.to(device))
        self.n_averaged += 1

    def _average(self, averages: list[Tensor], latest: list[Tensor], count: Tensor) -> None:
        update = self.multi_avg_fn or _InPlace(self.avg_fn or _equally_weighted)
        is_ours = isinstance(update, _InPlace) and (
            update.function is _equally_weighted or isinstance(update.function, _Fading)
        )
        # A user's function must not see the first update. Ours may, if its result is dropped: the
        # count is then never read, so nothing is flushed and a captured step can update.
        if is_ours or count:
            update(averages, latest, count)
        is_first = count == 0
        for average, new in zip(averages, latest, strict=True):
            average.copy_(new.where(is_first, average))


def _paired(own: Iterable[Tensor], given: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    return [(a.detach(), b.detach().to(a.device)) for a, b in zip(own, given, strict=True)]


def update_bn(loader: Iterable[Any], model: Module, device: DeviceLike = None) -> None:
    """Set each batch norm's running statistics to their mean over one pass through `loader`.

    A batch is the model's input, or a list or tuple that starts with it.
    """
    momenta = {each: each.momentum for each in model.modules() if isinstance(each, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    for norm in momenta:
        norm.reset_running_stats()
        norm.momentum = None
    try:
        model.train()
        with no_grad():
            for batch in loader:
                input = batch[0] if isinstance(batch, list | tuple) else batch
                model(input if device is None else input.to(device))
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` over `anneal_epochs`, along a cosine or a line, and holds it."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        last_epoch: int = -1,
    ) -> None:
        goals = for_each_group(checked_optimizer(self, optimizer), "swa_lr", swa_lr)
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                f"SWALR: anneal_strategy is 'cos' or 'linear', not {anneal_strategy!r}"
            )
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"SWALR: anneal_epochs must be an integer from 0, got {anneal_epochs}")
        for group, goal in zip(optimizer.param_groups, goals, strict=True):
            group["swa_lr"] = goal
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        """From the current rates, which another scheduler may have set."""
        self._warn_outside_step()
        before, now = self._left(self._step_count - 2), self._left(self._step_count - 1)
        pairs = zip(self._rates(), self._rates("swa_lr"), strict=True)
        return [goal + (rate - goal) * (now / before) if before else goal for rate, goal in pairs]

    def _left(self, step: int) -> float:
        """The share of the way that is still to go."""
        done = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return falling(done) if self._anneal_strategy == "cos" else 1 - done
