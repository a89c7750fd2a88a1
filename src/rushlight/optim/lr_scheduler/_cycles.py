"""Schedules that raise the rate and lower it again, while the momentum does the opposite."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from rushlight.optim.lr_scheduler._base import (
    LRScheduler,
    checked_optimizer,
    for_each_group,
    load_callable,
    saved_callable,
)
from rushlight.optim.lr_scheduler._cosine import falling
from rushlight.optim.optimizer import Group, Optimizer

_Numbers: TypeAlias = float | Sequence[float]


class _CycleLR(LRScheduler):
    def _prepare_momentum(self, base: _Numbers, highest: _Numbers, last_epoch: int) -> None:
        defaults = self.optimizer.defaults
        if "momentum" not in defaults and "betas" not in defaults:
            raise ValueError(
                f"{type(self).__name__}: {type(self.optimizer).__name__} has neither momentum nor "
                "betas; pass cycle_momentum=False"
            )
        self.use_beta1 = "betas" in defaults
        self._start_groups(last_epoch, max_momentum=highest, base_momentum=base)

    def _start_groups(self, last_epoch: int, **options: _Numbers) -> None:
        """Store options in the groups, unless a run is being resumed and they are there."""
        for name, given in options.items():
            values = for_each_group(self.optimizer, name, given)
            for group, value in zip(self.optimizer.param_groups, values, strict=True):
                if last_epoch == -1:
                    group[name] = value

    def _set_momentum(self, group: Group, momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_CycleLR):
    """Goes in straight lines from `base_lr` to `max_lr` and back, again and again. Step each batch.

    The height is constant ("triangular"), halves every cycle ("triangular2"), shrinks by `gamma`
    every step ("exp_range"), or is `scale_fn` of the cycle or the step, as `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: _Numbers,
        max_lr: _Numbers,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: Literal["triangular", "triangular2", "exp_range"] = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: Literal["cycle", "iterations"] = "cycle",
        cycle_momentum: bool = True,
        base_momentum: _Numbers = 0.8,
        max_momentum: _Numbers = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self.optimizer = checked_optimizer(self, optimizer)
        if scale_fn is None:
            if mode not in ("triangular", "triangular2", "exp_range"):
                raise ValueError(
                    f"CyclicLR: mode is 'triangular', 'triangular2' or 'exp_range', not {mode!r}"
                )
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        bases = for_each_group(optimizer, "base_lr", base_lr)
        self.max_lrs = for_each_group(optimizer, "max_lr", max_lr)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode = mode, gamma, scale_mode
        self._scale_fn_custom, self.cycle_momentum = scale_fn, cycle_momentum
        if cycle_momentum:
            self._prepare_momentum(base_momentum, max_momentum, last_epoch)
            self.base_momentums = for_each_group(optimizer, "base_momentum", base_momentum)
            self.max_momentums = for_each_group(optimizer, "max_momentum", max_momentum)
        if last_epoch == -1:
            self._set_rates(bases)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = bases

    def scale_fn(self, x: float) -> float:
        """The share of the full height that a cycle, or a step, has."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "triangular":
            return 1.0
        return float(self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1))

    def get_lr(self) -> list[Any]:
        """The rates. It also sets the momentum."""
        self._warn_outside_step()
        cycles = math.floor(self.last_epoch / self.total_size)
        done, peak = self.last_epoch / self.total_size - cycles, self.step_ratio
        height = done / peak if done <= peak else (1 - done) / (1 - peak)
        height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            groups = self.optimizer.param_groups
            for group, low, high in zip(
                groups, self.base_momentums, self.max_momentums, strict=True
            ):
                self._set_momentum(group, high - (high - low) * height)
        pairs = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in pairs]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": saved_callable(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        load_callable(self._scale_fn_custom, state_dict.get("_scale_fn_custom"))
        super().load_state_dict({**state_dict, "_scale_fn_custom": self._scale_fn_custom})


class OneCycleLR(_CycleLR):
    """Rises from `max_lr / div_factor` to `max_lr`, then falls far lower. Step it each batch.

    The rise takes the share `pct_start` of the steps, and the end is `final_div_factor` times
    lower than the start. With `three_phase`, the fall to the start mirrors the rise.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: _Numbers,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: _Numbers = 0.85,
        max_momentum: _Numbers = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self.optimizer = checked_optimizer(self, optimizer)
        counts: list[Any] = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
        if not all(isinstance(each, int) and each > 0 for each in counts):
            raise ValueError(
                "OneCycleLR: needs total_steps, or epochs and steps_per_epoch, as positive "
                f"integers; got {total_steps}, {epochs} and {steps_per_epoch}"
            )
        if not isinstance(pct_start, float) or not 0 <= pct_start <= 1:
            raise ValueError(f"OneCycleLR: pct_start must be a float in [0, 1], got {pct_start}")
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(
                f"OneCycleLR: anneal_strategy is 'cos' or 'linear', not {anneal_strategy!r}"
            )
        self.total_steps = math.prod(counts)
        rise = pct_start * self.total_steps - 1
        back = [_phase(2 * rise, "max_lr", "initial_lr")] if three_phase else []
        last = _phase(self.total_steps - 1, "initial_lr" if three_phase else "max_lr", "min_lr")
        self._schedule_phases = [_phase(rise, "initial_lr", "max_lr"), *back, last]
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        starts = [each / div_factor for each in for_each_group(optimizer, "max_lr", max_lr)]
        ends = [each / final_div_factor for each in starts]
        self._start_groups(last_epoch, initial_lr=starts, max_lr=max_lr, min_lr=ends)
        if cycle_momentum:
            self._prepare_momentum(base_momentum, max_momentum, last_epoch)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        """The rates. It also sets the momentum."""
        self._warn_outside_step()
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR: this is step {self.last_epoch} of a cycle of {self.total_steps}"
            )
        begin, (phase, *later) = 0, self._schedule_phases
        while later and self.last_epoch > phase["end_step"]:
            begin, phase = phase["end_step"], later.pop(0)
        done = (self.last_epoch - begin) / (phase["end_step"] - begin)
        left = falling(done) if self._anneal_func_type == "cos" else 1 - done

        def annealed(group: Group, what: str) -> Any:
            start, end = group[phase[f"start_{what}"]], group[phase[f"end_{what}"]]
            return end + (start - end) * left

        for group in self.optimizer.param_groups if self.cycle_momentum else ():
            self._set_momentum(group, annealed(group, "momentum"))
        return [annealed(group, "lr") for group in self.optimizer.param_groups]


def _phase(end_step: float, start: str, end: str) -> dict[str, Any]:
    """Where a phase ends, and the keys in a group of its first and last rate and momentum."""
    first, last = ("base_momentum" if x == "max_lr" else "max_momentum" for x in (start, end))
    rates = {"start_lr": start, "end_lr": end}
    return {"end_step": end_step, **rates, "start_momentum": first, "end_momentum": last}
