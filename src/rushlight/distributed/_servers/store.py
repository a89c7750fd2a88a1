"""One server's rows of the parameters, with their optimizers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rushlight import dtypes, optim
from rushlight.distributed._servers import first_values, placement, shards, state
from rushlight.distributed._servers.gradients import Gradient
from rushlight.distributed._servers.state import Flat, Lazy
from rushlight.graph.primitive import Array, Shape
from rushlight.optim import Optimizer
from rushlight.optim._fused import FusedOptimizer
from rushlight.tensor import Tensor, dispatch, exchange

#: Each of them treats every element by itself, and so does the same on any part of a parameter.
OPTIMIZERS: dict[str, type[Optimizer]] = {
    name: each
    for name, each in vars(optim).items()
    if isinstance(each, type) and issubclass(each, FusedOptimizer)
}


class Part(NamedTuple):
    """How a trainer describes a server's part of a parameter."""

    #: That of the whole, as rows.
    shape: Shape
    dtype: str
    span: Sequence[int]
    is_table: bool
    #: Unless it is not trained: its optimizer, its group there, and how its state's keys start.
    optimizer: int | None
    group: int
    slots: str

    @property
    def rows(self) -> range:
        return range(*self.span)

    def blank(self, height: int) -> Array:
        return np.empty((height, *self.shape[1:]), dtypes.named(self.dtype).numpy)


class Store:
    """Keys are those of a flat state. It is filled by `clear`, `write` or `load`, and `install`."""

    def __init__(self, parts: Mapping[str, Sequence[Any]], optimizers: Sequence[Any]) -> None:
        self.parts = {key: Part(*each) for key, each in parts.items()}
        self.weights = {key: exchange.adopted(each.blank(0)) for key, each in self.parts.items()}
        self._owners = {each.slots: key for key, each in self.parts.items()}
        self._described, self._optimizers = optimizers, list[Optimizer]()
        self._staged: dict[str, Array] = {}
        self._opened: dict[str, Lazy] = {}

    def owner(self, key: str) -> str:
        """The key of the parameter that a weight or a part of a state belongs to."""
        return key if key in self.parts else self._owners[key[: key.rindex("/") + 1]]

    def update(self, i: int, groups: Sequence[Any], gradients: Mapping[str, Gradient]) -> None:
        optimizer = self._optimizers[i]
        for group, options in zip(optimizer.param_groups, groups, strict=True):
            group.update(options)
        with first_values.compiling():
            for key, gradient in gradients.items():
                self.weights[key].grad = gradient.tensor_for(self.weights[key])
            optimizer.step()
        optimizer.zero_grad()

    def spoilt(self) -> list[str]:
        def has_nan(array: Array) -> bool:
            runs = placement.chunks(range(len(array)), array.shape)
            return any(np.isnan(array[placement.as_slice(run)]).any() for run in runs)

        return [key for key, each in self.weights.items() if has_nan(dispatch.peek(each))]

    def flat(self) -> Flat:
        """Arrays for whatever has rows. They must not be kept, or no update could be in place."""
        flat: Flat = {}
        for key, part in self.parts.items():
            flat[key] = dispatch.peek(weight := self.weights[key])
            if part.optimizer is None:
                continue
            optimizer = self._optimizers[part.optimizer]
            own = optimizer.state.get(weight, {})
            own |= {k: x.to_dense() for k, x in own.items() if getattr(x, "is_sparse", False)}
            for name, each in optimizer._saved_state(own).items():
                has_rows = isinstance(state.slot(name, each), Lazy)
                flat[part.slots + name] = dispatch.peek(each) if has_rows else each
        return flat

    def clear(self) -> None:
        for key, part in self.parts.items():
            self.weights[key].data = exchange.adopted(part.blank(0))
        for optimizer in self._optimizers:
            optimizer.state.clear()

    def write(self, key: str, start: int, rows: Array) -> None:
        if key not in self._staged:
            part = self.parts[self.owner(key)]
            self._staged[key] = part.blank(len(part.rows))
        self._staged[key][start : start + len(rows)] = rows

    def open(self, folder: Path, keys: Sequence[str]) -> None:
        """Check the files that have this server's rows of some tensors, for `load`."""
        saved = shards.Shards(folder)
        saved.check({key: self.parts[self.owner(key)].rows for key in keys})
        flat = saved.flat()
        self._opened = {key: flat[key] for key in keys}

    def load(self) -> None:
        opened, self._opened = self._opened, {}
        for key, values in opened.items():
            part = self.parts[self.owner(key)]
            for run in placement.chunks(part.rows, part.shape):
                self.write(key, part.rows.index(run[0]), values.read(run))

    def install(self, singles: Flat) -> None:
        """Take over what has been written, and the state that has no rows."""
        staged = {key: exchange.adopted(self._staged.pop(key)) for key in [*self._staged]}
        for key, weight in self.weights.items():
            weight.data = staged.pop(key)
        if not self._optimizers:
            self._optimizers = [self._made(i, *each) for i, each in enumerate(self._described)]
        for key, value in (singles | staged).items():
            part = self.parts[owner := self.owner(key)]
            assert part.optimizer is not None
            own = self._optimizers[part.optimizer].state[self.weights[owner]]
            own[key.removeprefix(part.slots)] = value

    def _made(self, i: int, name: str, defaults: Mapping[str, Any], count: int) -> Optimizer:
        groups: list[dict[str, list[Tensor]]] = [{"params": []} for _ in range(count)]
        for key, part in self.parts.items():
            if part.optimizer == i:
                groups[part.group]["params"].append(self.weights[key])
        # Its constructor would only turn arguments into these defaults, which a trainer's has done.
        optimizer = object.__new__(OPTIMIZERS[name])
        Optimizer.__init__(optimizer, groups, defaults)
        return optimizer
