"""The loader: its options, and what they make of a dataset."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import BaseContext
from typing import Any, Generic, TypeVar

from rushlight.tensor.generators import Generator
from rushlight.utils.data._collation import default_collate, default_convert
from rushlight.utils.data._fetching import Recipe, Stream
from rushlight.utils.data._loading import Loading
from rushlight.utils.data.dataset import Dataset, IterableDataset
from rushlight.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batch_count,
)

__all__ = ["DataLoader", "default_collate", "default_convert"]

_Sample = TypeVar("_Sample", covariant=True)
#: The other options were derived from these, or checked against them.
_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")


class DataLoader(Generic[_Sample]):
    """Batches of a dataset's samples. Each `iter` starts a pass over them.

    `sampler` gives the keys, or `batch_sampler` lists of them; `collate_fn` joins each list's
    samples. With `batch_size=None`, samples come one by one. `num_workers` processes each keep
    `prefetch_factor` batches ready. `pin_memory` and `pin_memory_device` have no effect.
    """

    def __init__(
        self,
        dataset: Dataset[_Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: BaseContext | str | None = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_ordered = bool(shuffle) or sampler is not None
        _refuse(
            (num_workers < 0, f"num_workers must not be negative, got {num_workers}"),
            (timeout < 0, f"timeout must not be negative, got {timeout}"),
            (
                prefetch_factor is not None and prefetch_factor < 1,
                f"prefetch_factor must be at least 1, got {prefetch_factor}",
            ),
            (not num_workers and prefetch_factor is not None, "prefetch_factor needs workers"),
            (not num_workers and persistent_workers, "persistent_workers needs workers"),
            (
                not num_workers and multiprocessing_context is not None,
                "multiprocessing_context needs workers",
            ),
            (
                isinstance(dataset, IterableDataset) and (is_ordered or batch_sampler is not None),
                "an IterableDataset has its own order; pass no shuffle, sampler or batch_sampler",
            ),
            (bool(shuffle) and sampler is not None, "pass either shuffle or a sampler"),
            (
                batch_sampler is not None and (batch_size != 1 or is_ordered or drop_last),
                "a batch_sampler takes the place of batch_size, shuffle, sampler and drop_last",
            ),
            (batch_size is None and drop_last, "drop_last needs a batch_size"),
        )
        sized: Any = dataset
        if sampler is None:
            sampler = RandomSampler(sized, generator=generator) if shuffle else None
        self.sampler = SequentialSampler(sized) if sampler is None else sampler
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(self.sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        self.dataset, self.batch_sampler, self.collate_fn = dataset, batch_sampler, collate_fn
        self.batch_size, self.drop_last, self.generator = batch_size, drop_last, generator
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.prefetch_factor = (prefetch_factor or 2) if num_workers else None
        self.persistent_workers, self.in_order = persistent_workers, in_order
        self.multiprocessing_context = multiprocessing_context
        self._is_made = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_is_made" in vars(self):
            raise ValueError(f"DataLoader: {name} cannot be changed; make a new loader")
        super().__setattr__(name, _context(value) if name == "multiprocessing_context" else value)

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._keys)
        return batch_count(self.dataset, self.batch_size or 1, self.drop_last)

    @property
    def _keys(self) -> Any:
        """What gives the key, or the keys, of each batch."""
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _recipe(self) -> Recipe:
        is_batched = self.batch_sampler is not None
        return Recipe(self.dataset, self.collate_fn, is_batched, self.batch_size, self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        recipe = self._recipe()
        is_stream = isinstance(self.dataset, IterableDataset)
        batches = Stream(recipe) if is_stream else map(recipe.batch_at, self._keys)
        while True:
            with Loading():
                batch = next(batches, self)
            if batch is self:
                return
            yield batch


def _refuse(*mistakes: tuple[bool, str]) -> None:
    for is_made, message in mistakes:
        if is_made:
            raise ValueError(f"DataLoader: {message}")


def _context(given: object) -> BaseContext | None:
    if isinstance(given, str):
        methods = multiprocessing.get_all_start_methods()
        _refuse((given not in methods, f"the start methods are {methods}, not {given!r}"))
        return multiprocessing.get_context(given)
    if not isinstance(given, BaseContext | None):
        raise TypeError(
            f"DataLoader: multiprocessing_context must be a context or its name, not {given!r}"
        )
    return given
