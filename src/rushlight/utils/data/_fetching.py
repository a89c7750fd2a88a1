"""Make one batch, in whichever process."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch, exchange
from rushlight.utils.data._collation import default_collate, is_plain
from rushlight.utils.data.dataset import Subset, TensorDataset, samples_at


class Recipe(NamedTuple):
    """How a dataset's samples become batches."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    batch_size: int | None
    drop_last: bool

    def batch_at(self, indices: Any) -> Any:
        """For a dataset that is looked up by key. Without batching, `indices` is one key."""
        if not self.is_batched:
            return self.collate_fn(self.dataset[indices])
        if self.collate_fn is default_collate and (rows := _rows(self.dataset, indices)):
            return rows
        return self.collate_fn(samples_at(self.dataset, indices))


class Stream:
    """The batches of one pass over an iterable dataset."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._samples = recipe, iter(recipe.dataset)
        #: The samples may run out while the last batch is filled.
        self.has_ended = False

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        recipe, size = self._recipe, self._recipe.batch_size or 1
        samples = [] if self.has_ended else list(itertools.islice(self._samples, size))
        self.has_ended = len(samples) < size
        if not samples or (self.has_ended and recipe.drop_last):
            raise StopIteration
        return recipe.collate_fn(samples if recipe.is_batched else samples[0])


def _rows(dataset: Any, indices: Any) -> list[Tensor] | None:
    """A `TensorDataset`'s batch by one gather from each tensor, or None for any other dataset."""
    if _is_unchanged(dataset, Subset):
        known = dataset.indices
        known = dispatch.peek(known) if isinstance(known, Tensor) else known
        is_at_end = not _is_unchanged(dataset.dataset, Subset, TensorDataset)
        return None if is_at_end else _rows(dataset.dataset, [known[each] for each in indices])
    if not _is_unchanged(dataset, TensorDataset):
        return None
    if not all(isinstance(each, Tensor) and not each.is_sparse for each in dataset.tensors):
        return None
    positions = _positions(indices)
    return None if positions is None else [_gathered(each, positions) for each in dataset.tensors]


def _is_unchanged(dataset: Any, *kinds: type) -> bool:
    """Whether it looks samples up as one of these classes does."""
    return any(
        getattr(type(dataset), "__getitem__", None) is vars(kind)["__getitem__"]
        and getattr(type(dataset), "__getitems__", None) is vars(kind).get("__getitems__")
        for kind in kinds
    )


def _positions(indices: Any) -> Array | None:
    if isinstance(indices, Tensor):
        indices = indices.tolist()
    if not isinstance(indices, list | tuple | range | np.ndarray):
        return None
    if not all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, indices))):
        return None
    return np.array(indices, np.int64) if len(indices) else None


def _gathered(tensor: Tensor, positions: Array) -> Tensor:
    if is_plain(tensor):
        return exchange.adopted(np.ascontiguousarray(dispatch.peek(tensor)[positions]))
    return tensor[exchange.adopted(positions)].contiguous()
