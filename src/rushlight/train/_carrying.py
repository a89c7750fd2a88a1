"""Carry the state of a model's recurrent layers from one batch to the next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from rushlight import trees
from rushlight.nn import Module, RNNBase, RNNCellBase
from rushlight.tensor import Tensor
from rushlight.train._errors import JobError

#: The last state of each layer, by its name.
States = Mapping[str, Any]


class Carrier:
    """A layer that is first called without a state is given the one that it last returned."""

    def __init__(self, model: Module) -> None:
        self._incoming: States | None = None
        self._outgoing: dict[str, Any] = {}
        for name, layer in model.named_modules():
            if isinstance(layer, RNNBase | RNNCellBase):
                layer.register_forward_pre_hook(partial(self._give, name), with_kwargs=True)
                layer.register_forward_hook(partial(self._take, name))

    @contextmanager
    def starting_from(self, states: States) -> Iterator[States]:
        """Gives the states at the end of the block. It keeps nothing, so it can be captured."""
        outgoing: dict[str, Any] = {}
        self._incoming, self._outgoing = states, outgoing
        try:
            yield outgoing
        finally:
            self._incoming, self._outgoing = None, {}
        if not outgoing:
            raise JobError(
                "--prev-batch-state: the model calls no recurrent layer without an initial state"
            )

    def _give(self, name: str, _: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        has_state = (args[1] if len(args) > 1 else kwargs.get("hx")) is not None
        if self._incoming is None or has_state or name in self._outgoing:
            return None
        self._outgoing[name] = None
        return args[:1], kwargs | {"hx": self._incoming.get(name)}

    def _take(self, name: str, layer: Module, _: Any, output: Any) -> None:
        if name in self._outgoing:
            state = output[1] if isinstance(layer, RNNBase) else output
            self._outgoing[name] = trees.mapped(Tensor.detach, state)
