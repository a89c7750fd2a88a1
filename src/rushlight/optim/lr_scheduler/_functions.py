"""Schedules that a function of the epoch defines."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rushlight.optim.lr_scheduler._base import (
    LRScheduler,
    checked_optimizer,
    for_each_group,
    load_callable,
    saved_callable,
)
from rushlight.optim.optimizer import Optimizer


class _FunctionLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = for_each_group(checked_optimizer(self, optimizer), "lr_lambda", lr_lambda)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(f"{type(self).__name__}: lr_lambda must be callable, not {lr_lambda!r}")
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        """The attributes, with those of callable objects. Plain functions are left out."""
        return super().state_dict() | {"lr_lambdas": list(map(saved_callable, self.lr_lambdas))}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        for function, saved in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            load_callable(function, saved)
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})

    def _scaled(self, rates: list[Any]) -> list[Any]:
        return [
            x * factor(self.last_epoch) for x, factor in zip(rates, self.lr_lambdas, strict=True)
        ]


class LambdaLR(_FunctionLR):
    """The base rate times `lr_lambda(epoch)`. Each group may have a function of its own."""

    def get_lr(self) -> list[Any]:
        self._warn_outside_step()
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_FunctionLR):
    """Multiplies the rate by `lr_lambda(epoch)`. Each group may have a function of its own."""

    def get_lr(self) -> list[Any]:
        self._warn_outside_step()
        return self._rates() if self._is_initial else self._scaled(self._rates())
