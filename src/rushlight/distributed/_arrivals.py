"""Follow gradients as `backward` leaves them in parameters, and see what is done to them later."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rushlight.distributed._reducer import Reducer
from rushlight.engine.node import Node
from rushlight.tensor import Tensor


class Trigger:
    """Reduces once in each backward pass that reaches a parameter, for as long as it lives.

    All gradients have been accumulated when the first hook that follows accumulation is called.
    """

    def __init__(self, reduce: Callable[[], None], parameters: Iterable[Tensor]) -> None:
        self.is_on = self._is_due = False
        self._reduce, own = reduce, weakref.proxy(self)
        _follow(self, parameters, lambda _: own._arrive(), lambda _: own._accumulated())

    def _arrive(self) -> None:
        self._is_due = self.is_on

    def _accumulated(self) -> None:
        if self._is_due:
            self._is_due = False
            self._reduce()


class Averager:
    """Has gradients joined before an update, and with `at_once` before anything else sees them."""

    def __init__(self, reducer: Reducer, parameters: list[Tensor], *, at_once: bool) -> None:
        self._reducer, self._parameters = reducer, parameters
        self._trigger = Trigger(self._reduce, parameters if at_once else ())
        self._weight = 1.0
        self._joined: list[Node | None] | None = None

    @contextmanager
    def weighing(self, weight: float) -> Iterator[None]:
        """A step, in which this rank counts for so much. A backward pass outside is its own."""
        self._weight, self._trigger.is_on = weight, True
        try:
            yield
        finally:
            self._joined, self._trigger.is_on = None, False

    def _reduce(self) -> None:
        self._reducer.reduce(self._weight)
        self._joined = list(map(_version, self._parameters))

    def settle(self) -> None:
        """What was done to them since, such as adding noise, may differ between the ranks."""
        joined, self._joined = self._joined, None
        pairs = zip(joined or (), map(_version, self._parameters), strict=False)
        if joined is None or any(old is not new for old, new in pairs):
            self._reducer.reduce(self._weight)


class Witness:
    """Tells whether gradients are anything else than sums of what `backward` gave."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters, own = parameters, weakref.proxy(self)
        self._left: dict[int, Node | None] = {}
        #: Clearing a gradient is harmless, and only its values show that. They are read later.
        self._changes: list[Tensor] = []
        _follow(self, parameters, lambda x: own._arrive(x), lambda x: own._accumulated(x))

    def _arrive(self, parameter: Tensor) -> None:
        if id(parameter) in self._left:
            self._inspect(parameter)

    def _accumulated(self, parameter: Tensor) -> None:
        self._left[id(parameter)] = _version(parameter)

    def _inspect(self, parameter: Tensor) -> None:
        left, version = self._left.get(id(parameter)), _version(parameter)
        if (grad := parameter.grad) is not None and (left is None or left is not version):
            self._changes.append((grad._holder.detach() != 0).any())

    def has_seen_change(self) -> bool:
        """Since it was last asked."""
        for each in self._parameters:
            self._inspect(each)
        changes, self._changes, self._left = self._changes, [], {}
        return any(changes)


def _version(parameter: Tensor) -> Node | None:
    """Values are immutable, so a gradient that changes has another."""
    return None if parameter.grad is None else parameter.grad._holder._storage.value


def _follow(
    owner: object,
    parameters: Iterable[Tensor],
    on_arrival: Callable[[Tensor], None],
    on_accumulation: Callable[[Tensor], None],
) -> None:
    """Both are given the parameter, for as long as `owner` lives."""
    for each in parameters:
        if not each.is_leaf or not (each.is_floating_point() or each.is_complex()):
            continue
        is_trained = each.requires_grad
        each.requires_grad_(True)  # one that is frozen now may be trained later
        handles = (
            each.register_hook(functools.partial(_with_parameter, on_arrival, each)),
            each.register_post_accumulate_grad_hook(on_accumulation),
        )
        each.requires_grad_(is_trained)
        for handle in handles:
            weakref.finalize(owner, handle.remove)


def _with_parameter(hook: Callable[[Tensor], None], parameter: Tensor, _: Tensor) -> None:
    hook(parameter)
