"""Turn samples into tensors, and a list of them into one batch."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, assembling, dispatch, exchange, factories, leading, placing
from rushlight.utils.data._loading import is_loading

_NUMPY = np.ndarray, np.generic
#: NumPy's codes for bytes, text and objects.
_NOT_NUMBERS = "SUO"


def default_convert(data: Any) -> Any:
    """The same nesting of containers, with tensors for NumPy's arrays and numbers."""
    if isinstance(data, _NUMPY):
        return data if data.dtype.kind in _NOT_NUMBERS else factories.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(each) for each in data])
    return data


def default_collate(batch: Sequence[Any]) -> Any:
    """One sample's nesting of containers, with all samples' values stacked along a new first axis.

    Python's floats become float64, strings stay as they are, and a plain tuple becomes a list.
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return _stacked(batch)
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray) and first.dtype.kind not in _NOT_NUMBERS:
        kind = first.dtype, first.shape
        if all(isinstance(x, np.ndarray) and (x.dtype, x.shape) == kind for x in batch):
            return _on_default_device(np.array(batch, order="C"))
        return _stacked([factories.as_tensor(each) for each in batch])
    if isinstance(first, int | float | np.number | np.bool_):
        return _numbers(batch)
    if isinstance(first, Mapping):
        columns = {key: default_collate([each[key] for each in batch]) for key in first}
        return _mapping_like(first, columns)
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(
                f"default_collate: the samples are sequences of lengths {sorted(lengths)}; "
                "pad them, or pass a collate_fn"
            )
        return _sequence_like(first, [default_collate(each) for each in zip(*batch, strict=True)])
    found = f"an array of {first.dtype}" if isinstance(first, _NUMPY) else type(first).__name__
    raise TypeError(
        "default_collate: a sample may hold tensors, arrays, numbers, strings, mappings and "
        f"sequences, but not {found}; convert it in the dataset, or pass a collate_fn"
    )


def is_plain(tensor: Tensor) -> bool:
    """Whether its elements on the CPU are all that there is to a tensor."""
    return tensor._sparse is None and tensor._storage.is_on_host and dispatch.edge(tensor) is None


def _stacked(batch: Sequence[Any]) -> Tensor:
    first, may_flush = batch[0], is_loading()
    shape, dtype = first._shape, first.dtype
    is_readable = is_plain(first) and (may_flush or _is_at_hand(first))
    if is_readable and (rows := leading.stacked(batch)) is not None:
        return exchange.adopted(rows)
    for each in batch:
        is_alike = isinstance(each, Tensor) and each._shape == shape and each.dtype is dtype
        if not (is_alike and is_plain(each) and (may_flush or _is_at_hand(each))):
            return assembling.stack(batch)
    arrays = list(map(dispatch.peek, batch))
    return exchange.adopted(np.array(arrays, order="C"))


def _is_at_hand(tensor: Tensor) -> bool:
    value = tensor._storage.value
    return (value is None or value.owner is None) and not dispatch.is_tracing()


def _numbers(batch: Sequence[Any]) -> Tensor:
    kinds = set(map(type, batch))
    if kinds == {int} and max(map(abs, batch)) < 1 << 63:
        return _on_default_device(np.array(batch, np.int64))
    if len(kinds) == 1 and not isinstance(batch[0], int):
        return _on_default_device(np.array(batch))
    return factories.tensor(batch, dtype=dtypes.float64 if type(batch[0]) is float else None)


def _on_default_device(fresh: Array) -> Tensor:
    return dispatch.moved(exchange.adopted(fresh), placing.located(None))


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    """A mapping of the model's class, and with its attributes, if one can be made."""
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(items)  # type: ignore[call-arg]
        result = copy.copy(model)
        result.update(items)
    except TypeError:
        return items
    return result


def _sequence_like(model: Sequence[Any], items: list[Any]) -> Any:
    kind: Any = type(model)
    if isinstance(model, tuple):
        return kind(*items) if hasattr(model, "_fields") else items
    try:
        if not isinstance(model, MutableSequence):
            return kind(items)
        result = copy.copy(model)
        for position, each in enumerate(items):
            result[position] = each
    except TypeError:
        return items
    return result
