"""Make one batch, in whichever process."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch, exchange
from rushlight.utils.data import _holders
from rushlight.utils.data._collation import default_collate, is_plain
from rushlight.utils.data._loading import Loading, gathered
from rushlight.utils.data._progress import Progress
from rushlight.utils.data.dataset import IterableDataset, Subset, TensorDataset, samples_at
from rushlight.utils.data.sampler import batch_count


class Recipe(NamedTuple):
    """How a dataset's samples become batches."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    is_batched: bool
    batch_size: int | None
    drop_last: bool

    def batch_at(self, indices: Any) -> Any:
        """For a dataset that is looked up by key. Without batching, `indices` is one key."""
        with Loading():
            return _never_stopping(self._batch_at, indices)

    def _batch_at(self, indices: Any) -> Any:
        if not self.is_batched:
            return self.collate_fn(self.dataset[indices])
        if self.collate_fn is default_collate and (rows := _rows(self.dataset, indices)):
            return rows
        return self.collate_fn(samples_at(self.dataset, indices))

    @property
    def is_stream(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    def length(self, sampler: Any) -> int:
        """How many batches a pass has."""
        if self.is_stream:
            return batch_count(self.dataset, self.batch_size or 1, self.drop_last)
        return len(sampler)


class Stream:
    """The batches of one pass over an iterable dataset, from where its progress stands."""

    def __init__(self, recipe: Recipe, progress: Progress) -> None:
        self._progress, self._batches = progress, _Batches(recipe)
        #: Such a dataset goes on from its state, so that nothing has to be repeated.
        self._keeps_place = _holders.saves_itself(recipe.dataset)
        self._holders = [] if self._keeps_place else _holders.within(recipe.dataset)
        if not self._keeps_place:
            progress.repeat(self._batches, self._holders)

    def __next__(self) -> Any:
        try:
            with Loading():
                return self._progress.step(
                    self._batches, self._holders, may_draw=not self._keeps_place
                )
        finally:
            self._progress.has_ended |= self._batches.have_run_out


class _Batches(Iterator[Any]):
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._samples = recipe, lazily(recipe.dataset)
        #: That may happen while the last batch is filled.
        self.have_run_out = False

    def __next__(self) -> Any:
        recipe, size = self._recipe, self._recipe.batch_size or 1
        samples = gathered(itertools.islice(self._samples, size))
        self.have_run_out = len(samples) < size
        if not samples or (self.have_run_out and recipe.drop_last):
            raise StopIteration
        return _never_stopping(recipe.collate_fn, samples if recipe.is_batched else samples[0])


def lazily(items: Iterable[Any]) -> Iterator[Any]:
    """An iterator that calls `iter` only when it is first asked for an item."""
    return itertools.chain.from_iterable([items])


def _never_stopping(function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except StopIteration as error:  # it would end the caller's loop without a word
        raise RuntimeError("DataLoader: a dataset or collate_fn raised StopIteration") from error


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
    return None if positions is None else [_rows_of(each, positions) for each in dataset.tensors]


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


def _rows_of(tensor: Tensor, positions: Array) -> Tensor:
    if is_plain(tensor):
        return exchange.adopted(np.ascontiguousarray(dispatch.peek(tensor)[positions]))
    return tensor[exchange.adopted(positions)].contiguous()
