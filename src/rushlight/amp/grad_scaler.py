"""Loss scaling, which keeps float16 gradients from underflowing."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import trees
from rushlight.amp.autocast_mode import is_usable
from rushlight.dtypes import float16
from rushlight.tensor import Tensor, placing

if TYPE_CHECKING:
    from rushlight.optim import Optimizer

__all__ = ["GradScaler"]


class GradScaler:
    """Scales the loss up, and skips a step whose gradients overflow.

    The scale is multiplied by `backoff_factor` after such a step, and by `growth_factor` after
    `growth_interval` good ones in a row. `step` reads a value, so it cannot be captured.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._enabled = enabled and is_usable("GradScaler", placing.device(device).type)
        if self._enabled and not growth_factor > 1 > backoff_factor:
            raise AssertionError("GradScaler: needs growth_factor > 1 > backoff_factor")
        self._scale, self._good_steps = _rounded(init_scale), 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        #: Since the last update, by each optimizer's `id`: whether each gradient is finite.
        self._unscaled: dict[int, list[Tensor]] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """A tensor, or each in nested lists and tuples, times the scale."""
        if not self._enabled:
            return outputs
        nesting = trees.flatten(outputs, leaves := list[Any]())
        if not all(isinstance(each, Tensor) for each in leaves):
            raise ValueError("GradScaler.scale: needs a tensor, or a list or tuple of them")
        # A float16 loss without dimensions is promoted, or the usual scale would overflow it.
        wide = (each if each.ndim else each.to(each.dtype.computed_as) for each in leaves)
        return trees.rebuild(nesting, (each * self._scale for each in wide))

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide its gradients by the scale, as `step` otherwise would. Call it before clipping."""
        if not self._enabled:
            return
        if id(optimizer) in self._unscaled:
            raise RuntimeError("GradScaler: unscale_() or step() was called already; call update()")
        finite: dict[placing.device, Tensor] = {}
        for parameter in (each for group in optimizer.param_groups for each in group["params"]):
            if (grad := parameter.grad) is None:
                continue
            if grad.dtype is float16:
                raise ValueError("GradScaler: float16 gradients cannot be unscaled")
            all_finite = (grad._values() if grad.is_sparse else grad).isfinite().all()
            finite[grad.device] = all_finite & finite.get(grad.device, True)
            grad.detach().mul_(1 / self._scale)
        self._unscaled[id(optimizer)] = list(finite.values())

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """`optimizer.step(...)`, unless a gradient is infinite or NaN."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("GradScaler.step: a closure cannot be used with scaling")
        if id(optimizer) in self._stepped:
            raise RuntimeError("GradScaler: step() was called already; call update()")
        if id(optimizer) not in self._unscaled:
            self.unscale_(optimizer)
        if not self._unscaled[id(optimizer)]:
            raise AssertionError("GradScaler.step: there are no gradients; call backward() first")
        self._stepped.add(id(optimizer))
        return optimizer.step(*args, **kwargs) if all(self._unscaled[id(optimizer)]) else None

    def update(self, new_scale: float | Tensor | None = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = _rounded(float(new_scale))
        elif not self._unscaled:
            raise AssertionError("GradScaler.update: call step() first")
        elif not all(map(all, self._unscaled.values())):
            self._scale, self._good_steps = _rounded(self._scale * self._backoff_factor), 0
        else:
            self._good_steps = (self._good_steps + 1) % self._growth_interval
            grown = _rounded(self._scale * self._growth_factor)
            if not self._good_steps and math.isfinite(grown):
                self._scale = grown
        self._unscaled.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        return {key: getattr(self, name) for key, name in _SAVED.items()} if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("GradScaler: the state is empty, so it is a disabled scaler's")
        vars(self).update({name: state_dict[key] for key, name in _SAVED.items()})


#: PyTorch's keys, and our attributes.
_SAVED = {
    "scale": "_scale",
    "growth_factor": "_growth_factor",
    "backoff_factor": "_backoff_factor",
    "growth_interval": "_growth_interval",
    "_growth_tracker": "_good_steps",
}


def _rounded(scale: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(scale))
