"""Schedulers made of others."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from rushlight.optim.lr_scheduler._base import LRScheduler
from rushlight.optim.lr_scheduler._plateau import ReduceLROnPlateau
from rushlight.optim.optimizer import Optimizer


class _CombinedLR(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name}: needs at least one scheduler")
        for number, each in enumerate(schedulers):
            if not hasattr(each, "optimizer"):
                raise TypeError(f"{name}: item {number} is a {type(each).__name__}, no scheduler")
            if isinstance(each, ReduceLROnPlateau):
                raise ValueError(f"{name}: ReduceLROnPlateau needs a metric; step it by itself")
            if each.optimizer is not (optimizer := optimizer or each.optimizer):
                raise ValueError(f"{name}: scheduler {number} belongs to another optimizer")
        self.optimizer, self._schedulers = schedulers[0].optimizer, schedulers

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [x.state_dict() for x in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        for each, saved in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            each.load_state_dict(saved)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


class ChainedScheduler(_CombinedLR):
    """Steps all of several schedulers, in order."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        """Go to the next epoch."""
        for each in self._schedulers:
            each.step()
        self._last_lr = self._rates()

    def _go_to(self, epoch: int | None) -> None:
        """Start afresh, which is all that a sequence asks."""
        self._set_rates(self._rates("initial_lr"))
        for each in self._schedulers:
            each.last_epoch = -1
            each._initial_step()
        self._last_lr = self._rates()


class SequentialLR(_CombinedLR):
    """Follows one scheduler after another. Each later one starts at its milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"SequentialLR: {len(schedulers)} schedulers need {len(schedulers) - 1} "
                f"milestones, not {len(milestones)}"
            )
        self._milestones, self.last_epoch = milestones, last_epoch + 1
        # Each scheduler set its first rates when it was made, and only the first should have.
        self._set_rates(self._rates("initial_lr"))
        _rewind(self)
        schedulers[0]._initial_step()
        self._last_lr = schedulers[0].get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        """Go to the next epoch."""
        self.last_epoch += 1
        current = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            current._go_to(0)
        else:
            current.step()
        self._last_lr = current.get_last_lr()

    def _go_to(self, epoch: int | None) -> None:
        """Start afresh, which is all that an outer sequence asks."""
        self.last_epoch = 0
        self._schedulers[0]._go_to(0)
        self._last_lr = self._rates()


def _rewind(scheduler: LRScheduler) -> None:
    """Take the innermost schedulers back by one epoch."""
    if isinstance(scheduler, _CombinedLR):
        for each in scheduler._schedulers:
            _rewind(each)
    else:
        scheduler.last_epoch -= 1
