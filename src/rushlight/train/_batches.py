"""From the data that a job gives to loaders."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import numpy as np

from rushlight import trees
from rushlight.tensor import Tensor, factories
from rushlight.train._errors import JobError
from rushlight.train._job import Data
from rushlight.train._options import Options
from rushlight.train._order import Order
from rushlight.train._team import Team
from rushlight.utils.data import (
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    Subset,
    TensorDataset,
)


def loaders(data: Any, options: Options, team: Team) -> Data:
    if not isinstance(data, Data):
        raise JobError(f"the job's data must return a Data, not a {type(data).__name__}")
    train, validation, test = map(_dataset, data)
    if options.validation_split and validation is None:
        train, validation = _split(train, options)
    return Data(
        _shared_out(train, options, team),
        None if validation is None else loader("validation", validation, options),
        None if test is None else loader("test", test, options),
    )


def _dataset(given: Any) -> Any:
    if type(given) is not tuple or not all(isinstance(x, Tensor | np.ndarray) for x in given):
        return given
    if len({len(each) for each in given}) != 1:
        raise JobError(f"the data's arrays differ in length: {[len(each) for each in given]}")
    return TensorDataset(*map(factories.as_tensor, given))


def _split(dataset: Any, options: Options) -> tuple[Any, Any]:
    if isinstance(dataset, DataLoader | IterableDataset) or not isinstance(dataset, Sized):
        raise JobError(
            "--validation-split cannot divide a loader or a stream; give Data.validation"
        )
    whole: Any = dataset
    kept, held = split_indices(
        len(whole), options.validation_split, None if options.prev_batch_state else options.seed
    )
    return Subset(whole, kept.tolist()), Subset(whole, held.tolist())


def split_indices(count: int, share: float, seed: int | None) -> tuple[Any, Any]:
    """The rows to train on and those to hold out, each in order. Without a seed, the last."""
    held = max(round(count * share), 1) if share else 0
    if held >= count:
        raise JobError(f"--validation-split {share} leaves none of {count} samples to train on")
    order = np.arange(count) if seed is None else np.random.RandomState(seed).permutation(count)
    return np.sort(order[: count - held]), np.sort(order[count - held :])


def loader(purpose: str, given: Any, options: Options) -> Any:
    dataset = _dataset(given)
    if isinstance(dataset, DataLoader):
        return dataset
    is_stream = isinstance(dataset, IterableDataset)
    if not is_stream and not (isinstance(dataset, Sized) and hasattr(dataset, "__getitem__")):
        raise JobError(
            f"the {purpose} data must be a dataset, a DataLoader or a tuple of tensors, "
            f"not a {type(dataset).__name__}"
        )
    if not is_stream and not len(dataset):
        raise JobError(f"the {purpose} data is empty")
    return DataLoader(dataset, options.batch_size, num_workers=options.num_workers)


def _shared_out(given: Any, options: Options, team: Team) -> Any:
    """The loader of this worker's part of each training batch."""
    whole, is_own = loader("training", given, options), isinstance(given, DataLoader)
    is_stream = isinstance(whole.dataset, IterableDataset)
    if (team.size == 1 and (is_own or is_stream)) or isinstance(whole.sampler, DistributedSampler):
        return whole
    if is_stream or not _takes_each_once(whole.sampler) or whole.batch_size is None:
        raise JobError(
            "several workers need training data that is a dataset with a length, a DataLoader "
            "with a batch_size and no sampler, or one with a DistributedSampler"
        )
    shuffles = type(whole.sampler) is RandomSampler if is_own else not options.prev_batch_state
    seed, place = options.seed if shuffles else None, (team.rank, team.size)
    # A loader that was made with the source's batch size has that of all workers together.
    is_joint = whole.batch_size == options.batch_size * team.size
    size = options.batch_size if is_joint else whole.batch_size
    return DataLoader(
        whole.dataset,
        batch_sampler=Order(len(whole.dataset), size, seed, *place, whole.drop_last),
        num_workers=whole.num_workers,
        collate_fn=whole.collate_fn,
        worker_init_fn=whole.worker_init_fn,
    )


def _takes_each_once(sampler: Any) -> bool:
    if type(sampler) is RandomSampler:
        return not sampler.replacement and sampler.num_samples == len(sampler.data_source)
    return type(sampler) is SequentialSampler


def samples_in(batch: Any) -> int:
    leaves = trees.leaves_of(batch)
    return next((len(each) for each in leaves if isinstance(each, Tensor) and each.ndim), 1)


def length_of(batches: Any) -> int | None:
    try:
        return len(batches)
    except TypeError:
        return None
