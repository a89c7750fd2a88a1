"""The loader: its options, and what they make of a dataset."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from multiprocessing.context import BaseContext
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

from rushlight.tensor.generators import Generator
from rushlight.utils.data import _holders, _plain, _randomness
from rushlight.utils.data._collation import default_collate, default_convert
from rushlight.utils.data._crew import Crew
from rushlight.utils.data._fetching import Recipe
from rushlight.utils.data._passes import InProcess, Keys, Prefetcher
from rushlight.utils.data._position import Position
from rushlight.utils.data._worker import get_worker_info
from rushlight.utils.data.dataset import Dataset, IterableDataset
from rushlight.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, random_bits

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_FORMAT_VERSION = 1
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
        self._position, self._is_restored = Position(), False
        self._prefetcher: Prefetcher | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED and "_position" in vars(self):
            raise ValueError(f"DataLoader: {name} cannot be changed; make a new loader")
        super().__setattr__(name, _context(value) if name == "multiprocessing_context" else value)

    def __len__(self) -> int:
        return self._recipe().length(self._keys)

    def _recipe(self) -> Recipe:
        is_batched = self.batch_sampler is not None
        return Recipe(self.dataset, self.collate_fn, is_batched, self.batch_size, self.drop_last)

    @property
    def _keys(self) -> Any:
        """What gives the key, or the keys, of each batch."""
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __iter__(self) -> Iterator[Any]:
        recipe = self._recipe()
        prefetcher = self._prefetcher
        if prefetcher is not None and not prefetcher.settle():
            prefetcher = None
        if not (self._is_restored and self._position.is_in_pass):
            # It is drawn with or without workers, so that the order does not depend on them.
            seed = int(random_bits(1, self.generator)[0])
            self._position = self._position.following(seed, keeps_workers=self.persistent_workers)
        keys = None if recipe.is_stream else Keys(self._keys, self._position)
        if not self.num_workers:
            batches: Iterator[Any] = InProcess(recipe, keys, self._position)
        else:
            prefetcher = self._hire(recipe) if prefetcher is None else prefetcher
            batches = prefetcher.begin(keys, self._position)
            self._prefetcher = prefetcher if self.persistent_workers else None
        self._is_restored = False
        return batches

    def _hire(self, recipe: Recipe) -> Prefetcher:
        context = self.multiprocessing_context or multiprocessing.get_context()
        crew = Crew(context, self.num_workers, recipe, self.worker_init_fn, self._position)
        return Prefetcher(
            recipe,
            crew,
            depth=self.prefetch_factor or 2,
            timeout=self.timeout,
            in_order=self.in_order,
            is_persistent=self.persistent_workers,
        )

    def state_dict(self) -> dict[str, Any]:
        """The position after the batch that the latest pass last handed out, in JSON's values.

        It includes the global generators: ours, Python's and NumPy's.
        """
        holders = _holders.states_of(self._holders())
        _holders.require_saved(holders)
        return {
            "version": _FORMAT_VERSION,
            "loader": self._description(),
            "num_workers": self.num_workers,
            "position": self._position.state(),
            "holders": holders,
            "generators": _plain.encode(_randomness.global_states()),
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Put the global generators back now, and have the next `iter` go on from the position."""
        version = state_dict.get("version") if isinstance(state_dict, Mapping) else None
        if version != _FORMAT_VERSION:
            found = "no format" if version is None else f"format {version!r}; upgrade Rushlight"
            raise ValueError(
                f"DataLoader.load_state_dict: this version reads format {_FORMAT_VERSION}, and the "
                f"state has {found}"
            )
        try:
            position = Position.restored(state_dict["position"])
            generators, holders = _plain.decode(state_dict["generators"]), state_dict["holders"]
            theirs, ours = dict(state_dict["loader"]), self._description()
            is_stream = isinstance(self.dataset, IterableDataset)
            if position.reports or (is_stream and position.is_in_pass):
                theirs["num_workers"] = state_dict["num_workers"]
                ours["num_workers"] = self.num_workers
            _randomness.check_globals(generators)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"DataLoader.load_state_dict: the state is damaged: {error!r}"
            ) from None
        for name, own in ours.items():
            if theirs.get(name) != own:
                raise ValueError(
                    f"DataLoader.load_state_dict: the state was saved with {name} "
                    f"{theirs.get(name)!r}, and this loader has {own!r}"
                )
        _holders.restore(self._holders(), holders)
        _randomness.restore_globals(generators)
        self._position, self._is_restored, self._prefetcher = position, True, None

    def _holders(self) -> list[Any]:
        own = SimpleNamespace(generator=self.generator)
        return [own, *_holders.within(self._keys), *_holders.within(self.dataset)]

    def _description(self) -> dict[str, Any]:
        """What must be the same for a position to mean the same."""
        is_counted = isinstance(self.dataset, Sized) and not isinstance(
            self.dataset, IterableDataset
        )
        return {
            "dataset length": len(self.dataset) if is_counted else None,  # type: ignore[arg-type]
            "samplers": [type(each).__name__ for each in _holders.within(self._keys)],
            "batch_size": self.batch_size,
            "drop_last": bool(self.drop_last),
            "own generator": self.generator is not None,
        }

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the options, and neither workers nor a position."""
        return vars(self) | {"_position": Position(), "_is_restored": False, "_prefetcher": None}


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
