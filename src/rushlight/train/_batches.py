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
from rushlight.utils.data import DataLoader, IterableDataset, Subset, TensorDataset


def loaders(data: Any, options: Options) -> Data:
    if not isinstance(data, Data):
        raise JobError(f"the job's data must return a Data, not a {type(data).__name__}")
    train, validation, test = map(_dataset, data)
    if options.validation_split and validation is None:
        train, validation = _split(train, options)
    return Data(
        loader("training", train, options, shuffle=not options.prev_batch_state),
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


def loader(purpose: str, given: Any, options: Options, *, shuffle: bool = False) -> Any:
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
    return DataLoader(
        dataset,
        options.batch_size,
        shuffle=shuffle and not is_stream,
        num_workers=options.num_workers,
    )


def samples_in(batch: Any) -> int:
    trees.flatten(batch, leaves := list[Any]())
    return next((len(each) for each in leaves if isinstance(each, Tensor) and each.ndim), 1)


def length_of(batches: Any) -> int | None:
    try:
        return len(batches)
    except TypeError:
        return None
