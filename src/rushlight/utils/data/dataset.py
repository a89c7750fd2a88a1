"""Datasets, and ways to cut and join them."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from rushlight.tensor import Tensor
from rushlight.tensor.generators import Generator, default_generator
from rushlight.utils.data._loading import each_sample
from rushlight.utils.data.sampler import permutation

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "StackDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Samples that are looked up by key.

    A subclass defines `__getitem__`, and usually `__len__`. If it has `__getitems__`, a loader
    calls that with all the keys of a batch, for a list of their samples.
    """

    def __getitem__(self, index: Any) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __add__(self, other: Dataset[_Sample]) -> Dataset[_Sample]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_Sample], Iterable[_Sample]):
    """A stream of samples. A subclass defines `__iter__`.

    Each worker of a loader runs through a copy of its own, so the stream should consult
    `get_worker_info` to take only its share.
    """

    def __add__(self, other: Dataset[_Sample]) -> Dataset[_Sample]:
        return ChainDataset([self, other])


def samples_at(dataset: Any, indices: Sequence[Any]) -> Any:
    """Several samples, in one call if the dataset offers that."""
    several = getattr(dataset, "__getitems__", None)
    return several(indices) if several else each_sample(dataset, indices)


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample `i` is the tuple of row `i` of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        lengths = [each.size(0) for each in tensors]
        if len(set(lengths)) > 1:
            raise AssertionError(f"TensorDataset: the tensors' numbers of rows differ: {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([each[index] for each in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """Sample `i` is the tuple, or with keywords the dict, of sample `i` of each dataset."""

    def __init__(self, *args: Dataset[Any], **kwargs: Dataset[Any]) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset: pass one or more datasets, by position or all by name")
        self.datasets: tuple[Any, ...] | dict[str, Any] = args or kwargs
        lengths = [len(each) for each in self._parts()]
        if len(set(lengths)) > 1:
            raise ValueError(f"StackDataset: the datasets' lengths differ: {lengths}")
        self._length = lengths[0]

    def _parts(self) -> Iterable[Any]:
        return self.datasets.values() if isinstance(self.datasets, dict) else self.datasets

    def _joined(self, samples: Iterable[Any]) -> Any:
        if isinstance(self.datasets, dict):
            return dict(zip(self.datasets, samples, strict=True))
        return tuple(samples)

    def __getitem__(self, index: Any) -> Any:
        return self._joined([each[index] for each in self._parts()])

    def __getitems__(self, indices: Sequence[Any]) -> list[Any]:
        if type(self).__getitem__ is not StackDataset.__getitem__:
            return each_sample(self, indices)
        columns = [samples_at(each, indices) for each in self._parts()]
        if any(len(each) != len(indices) for each in columns):
            raise ValueError(
                f"StackDataset: asked for {len(indices)} samples, the datasets gave "
                f"{[len(each) for each in columns]}"
            )
        return [self._joined(row) for row in zip(*columns, strict=True)]

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[_Sample]):
    """The samples of several datasets, numbered one after another."""

    def __init__(self, datasets: Iterable[Dataset[_Sample]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise AssertionError("ConcatDataset: needs at least one dataset")
        if any(isinstance(each, IterableDataset) for each in self.datasets):
            raise AssertionError("ConcatDataset: cannot index an IterableDataset; use ChainDataset")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        return list(itertools.accumulate(map(len, sequence)))

    def __getitem__(self, idx: int) -> _Sample:
        if not -len(self) <= idx < len(self):
            kind = ValueError if idx < 0 else IndexError
            raise kind(f"ConcatDataset: index {idx} is out of range for {len(self)} samples")
        position = idx + len(self) if idx < 0 else idx
        part = bisect.bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = datasets

    def _streams(self) -> Iterator[Any]:
        for each in self.datasets:
            if not isinstance(each, IterableDataset):
                raise AssertionError(
                    f"ChainDataset: a {type(each).__name__} is no IterableDataset; "
                    "use ConcatDataset"
                )
            yield each

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._streams())

    def __len__(self) -> int:
        return sum(map(len, self._streams()))


class Subset(Dataset[_Sample]):
    """Sample `i` is `dataset[indices[i]]`."""

    def __init__(self, dataset: Dataset[_Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> _Sample:
        own = [self.indices[each] for each in idx] if isinstance(idx, list) else self.indices[idx]
        return self.dataset[own]

    def __getitems__(self, indices: Sequence[int]) -> Any:
        if type(self).__getitem__ is not Subset.__getitem__:
            return each_sample(self, indices)
        return samples_at(self.dataset, [self.indices[each] for each in indices])

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Dataset[_Sample],
    lengths: Sequence[int | float],
    generator: Generator | None = default_generator,
) -> list[Subset[_Sample]]:
    """Deal the samples at random into subsets of these lengths, or fractions that add up to 1."""
    total = len(dataset)  # type: ignore[arg-type]
    are_fractions = math.isclose(sum(lengths), 1) and sum(lengths) <= 1
    counts: Sequence[Any] = _apportioned(total, lengths) if are_fractions else lengths
    if sum(counts) != total or min(counts, default=0) < 0:
        raise ValueError(
            f"random_split: cannot split {total} samples into {list(lengths)}; give counts that "
            f"add up to {total}, or fractions that add up to 1"
        )
    order = permutation(total, generator).tolist()
    ends = itertools.pairwise(itertools.accumulate(counts, initial=0))
    return [Subset(dataset, order[start:stop]) for start, stop in ends]


def _apportioned(total: int, fractions: Sequence[float]) -> list[int]:
    """Counts that are rounded down. What is left over goes to the first few."""
    if not all(0 <= each <= 1 for each in fractions):
        raise ValueError(f"random_split: fractions must lie in [0, 1], got {list(fractions)}")
    counts = [math.floor(total * each) for each in fractions]
    for extra in range(total - sum(counts)):
        counts[extra % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"random_split: subset {counts.index(0)} is empty", stacklevel=3)
    return counts
