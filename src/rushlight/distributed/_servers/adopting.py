"""Send an optimizer's steps elsewhere, while it stays the object that schedulers and hooks know."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from rushlight.autograd import enable_grad
from rushlight.distributed._arrivals import Witness
from rushlight.distributed._servers.served import members
from rushlight.distributed._servers.store import OPTIMIZERS
from rushlight.optim import Optimizer, _fused, _stepping
from rushlight.tensor import Tensor


def require_built_in(optimizer: Optimizer) -> None:
    if type(optimizer) not in OPTIMIZERS.values():
        raise NotImplementedError(
            f"parameter servers cannot run {type(optimizer).__name__}; use one of "
            f"{', '.join(sorted(OPTIMIZERS))}, or run without servers"
        )


def options_of(group: dict[str, Any], optimizer: Optimizer) -> dict[str, Any]:
    plain = _fused._plain(group, optimizer.defaults)
    return {name: _python(plain[name]) for name in optimizer.defaults}


def _python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


class Adopted:
    """`update` takes the place of the optimizer's arithmetic."""

    def __init__(self, optimizer: Optimizer, update: Callable[[], None], *, is_alone: bool) -> None:
        self.optimizer, self._is_open = optimizer, False
        self._update, self._groups = update, self._membership()
        self._witness = Witness([] if is_alone else members(optimizer))
        self._hooked = _stepping.as_step(lambda _, closure: self._run(closure), replayable=False)
        vars(optimizer)["step"] = self._step
        optimizer.register_state_dict_pre_hook(self._refuse_state, prepend=True)
        optimizer.register_load_state_dict_pre_hook(self._refuse_state, prepend=True)

    def _step(self, closure: Callable[[], Any] | None = None) -> Any:
        return self._hooked(self.optimizer, closure)

    def _run(self, closure: Callable[[], Any] | None) -> Any:
        if self._membership() != self._groups:
            raise NotImplementedError("an optimizer on parameter servers cannot change its groups")
        loss = None if closure is None else enable_grad()(closure)()
        if self._witness.has_seen_change():
            raise NotImplementedError(
                "a gradient was set or changed outside backward, but with parameter servers a "
                "trainer sees only its own part of it; clip with --clip-norm or --clip-value, or "
                "run without servers"
            )
        self._update()
        return loss

    def _membership(self) -> list[list[int]]:
        return [[*map(id, group["params"])] for group in self.optimizer.param_groups]

    def step_without(self, served: Sequence[Tensor]) -> None:
        """The optimizer's own arithmetic, on its other parameters. It is part of the same step."""
        grads = [each._grad for each in served]
        for each in served:
            each._grad = None
        try:
            type(self.optimizer).step(self.optimizer)
        finally:
            for each, grad in zip(served, grads, strict=True):
                each._grad = grad

    @contextmanager
    def opened(self) -> Iterator[Optimizer]:
        """For saving and loading the part of its state that no server holds."""
        self._is_open = True
        try:
            yield self.optimizer
        finally:
            self._is_open = False

    def _refuse_state(self, *_: object) -> None:
        if not self._is_open:
            raise RuntimeError(
                "this optimizer's state is on the parameter servers, and goes into checkpoints "
                "from there"
            )
