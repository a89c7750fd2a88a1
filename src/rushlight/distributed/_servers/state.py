"""The state of a model and its optimizers, as their `state_dict`s and as one flat mapping.

The flat keys are `model/NAME`, `optimizer/I/param_groups` and `optimizer/I/N/SLOT`, for the
parameter that the I-th optimizer numbers N.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rushlight import dtypes
from rushlight.distributed._servers import placement
from rushlight.graph.primitive import Array, Shape
from rushlight.optim._fused import _SINGLE
from rushlight.tensor import Tensor, dispatch, exchange

MODEL = "model/"

Flat: TypeAlias = dict[str, Any]


class State(NamedTuple):
    weights: Mapping[str, Any]
    optimizers: Sequence[Mapping[str, Any]]


class Lazy(NamedTuple):
    """Stands for a tensor in a flat state, and gives any of its rows on request."""

    shape: Shape
    dtype: dtypes.dtype
    read: Callable[[range], Array]

    @classmethod
    def of(cls, tensor: Tensor) -> Lazy:
        dense = tensor.to_dense() if tensor.is_sparse else tensor.detach()

        def read(rows: range) -> Array:
            part = dense[placement.as_slice(rows)] if dense.ndim else dense
            return np.atleast_1d(dispatch.peek(part))

        return cls(dense._shape, dense.dtype, read)

    @property
    def rows(self) -> range:
        return range(placement.as_rows(self.shape)[0])

    def whole(self) -> Array:
        array = np.empty(placement.as_rows(self.shape), self.dtype.numpy)
        for rows in placement.chunks(self.rows, self.shape):
            array[placement.as_slice(rows)] = self.read(rows)
        return array.reshape(self.shape)


def slots_of(optimizer: int, number: int) -> str:
    """What the keys of one parameter's state start with."""
    return f"optimizer/{optimizer}/{number}/"


def is_groups(key: str) -> bool:
    return not key.startswith(MODEL) and key.count("/") == 2


def slot(name: str, value: Any) -> Any:
    """A part of a parameter's state. One that is a single number for all its rows stays itself."""
    return Lazy.of(value) if isinstance(value, Tensor) and name not in _SINGLE else value


def flattened(state: State) -> Flat:
    flat: Flat = {
        MODEL + name: Lazy.of(each) if isinstance(each, Tensor) else each
        for name, each in state.weights.items()
    }
    for i, optimizer in enumerate(state.optimizers):
        flat[f"optimizer/{i}/param_groups"] = optimizer["param_groups"]
        for number, own in optimizer["state"].items():
            flat |= {slots_of(i, number) + name: slot(name, each) for name, each in own.items()}
    return flat


def nested(flat: Flat) -> State:
    weights: dict[str, Any] = {}
    optimizers: dict[int, dict[str, Any]] = {}
    for key, each in flat.items():
        value = exchange.adopted(each.whole()) if isinstance(each, Lazy) else each
        if key.startswith(MODEL):
            weights[key.removeprefix(MODEL)] = value
            continue
        _, i, *rest = key.split("/", 3)
        optimizer = optimizers.setdefault(int(i), {"state": {}})
        if is_groups(key):
            optimizer["param_groups"] = value
        else:
            optimizer["state"].setdefault(int(rest[0]), {})[rest[1]] = value
    for optimizer in optimizers.values():
        optimizer["state"] = dict(sorted(optimizer["state"].items()))
    return State(weights, [optimizers[i] for i in sorted(optimizers)])
