"""The base class of schedulers. Their attributes are PyTorch's, since a state dict lists them."""

import warnings
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from rushlight.optim.optimizer import Optimizer
from rushlight.tensor import Tensor


class LRScheduler:
    """Sets the rate of each of an optimizer's groups. Call `step` after the optimizer's.

    A subclass defines `get_lr`, which may read `last_epoch`, `base_lrs` and the groups.
    """

    _is_initial = False
    _get_lr_called_within_step = False
    _step_count = 0

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = checked_optimizer(self, optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", _copied(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: to resume at epoch {last_epoch}, group {number} "
                    "needs its 'initial_lr'; load the optimizer's state first"
                )
        self.base_lrs = self._rates("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def state_dict(self) -> dict[str, Any]:
        """All attributes but the optimizer."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take what `state_dict` gave. The current rates are in the optimizer's own state."""
        vars(self).update(state_dict)

    def get_last_lr(self) -> list[Any]:
        """The rate that the latest step gave each group."""
        return self._last_lr

    def get_lr(self) -> list[Any]:
        """The rates for epoch `last_epoch`. Only `step` should call this."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Go to the next epoch. Naming another is deprecated."""
        if self._step_count == 1 and not self.optimizer._observers.has_stepped:
            warnings.warn(
                "a scheduler has stepped before its optimizer, which skips the first rate; "
                "call optimizer.step() first",
                stacklevel=2,
            )
        if epoch is not None:
            warnings.warn("a scheduler's step(epoch) is deprecated; call step()", stacklevel=2)
        self._step_count += 1
        self._go_to(epoch)

    def _go_to(self, epoch: int | None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        closed_form = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self._get_lr_called_within_step = True
        try:
            self._set_rates((closed_form or self.get_lr)())
        finally:
            self._get_lr_called_within_step = False

    def _rates(self, name: str = "lr") -> list[Any]:
        return [_copied(group[name]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[Any]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
        self._last_lr: list[Any] = self._rates()

    def _warn_outside_step(self) -> None:
        if not self._get_lr_called_within_step:
            warnings.warn("for a scheduler's current rates, call get_last_lr()", stacklevel=3)


class _LRScheduler(LRScheduler):
    """The name under which older code subclasses it."""


def _copied(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def checked_optimizer(scheduler: LRScheduler, optimizer: object) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        name = type(scheduler).__name__
        raise TypeError(f"{name}: needs an optimizer, not a {type(optimizer).__name__}")
    return optimizer


def for_each_group(optimizer: Optimizer, name: str, given: Any) -> list[Any]:
    """An option that is either one value or a list with one for each group."""
    count = len(optimizer.param_groups)
    if not isinstance(given, list | tuple):
        return [_copied(given) for _ in range(count)]
    if len(given) != count:
        raise ValueError(f"{name} has {len(given)} values, for {count} parameter groups")
    return list(map(_copied, given))


def saved_callable(function: Any) -> dict[str, Any] | None:
    """A callable object's attributes. A plain function is not saved."""
    return (
        None
        if isinstance(function, FunctionType | None)
        else dict(getattr(function, "__dict__", {}))
    )


def load_callable(function: Any, saved: Mapping[str, Any] | None) -> None:
    if saved:
        vars(function).update(saved)
