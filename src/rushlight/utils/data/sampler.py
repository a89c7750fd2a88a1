"""The orders in which a loader visits a dataset.

They draw on NumPy arrays, so shuffling neither adds to the pending graph nor flushes it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch, exchange
from rushlight.tensor.generators import Generator, default_generator

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

_Index = TypeVar("_Index", covariant=True)
#: Draws with replacement are made so many at a time, since their number may be all but endless.
_CHUNK = 4096


def random_bits(count: int, generator: Generator | None) -> Array:
    """So many integers of 63 bits."""
    if not isinstance(generator, Generator | None):
        raise TypeError(f"generator must be a rushlight.Generator, not {type(generator).__name__}")
    return (generator or default_generator)._draw(count)


def permutation(count: int, generator: Generator | None) -> Array:
    """What `randperm` would give."""
    return np.argsort(random_bits(count, generator), kind="stable")


def _offshoot(generator: Generator | None) -> Generator:
    """A stream for one pass, which nothing else draws from while the pass goes on."""
    return Generator().manual_seed(int(random_bits(1, generator)[0]))


def _chunks(count: int, generator: Generator) -> Iterator[Array]:
    return (generator._draw(min(_CHUNK, count - done)) for done in range(0, count, _CHUNK))


def _uniform(bits: Array) -> Array:
    """Strictly between 0 and 1."""
    return ((bits >> 11) + 0.5) / (1 << 52)


def _require_count(owner: object, name: str, value: object) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{type(owner).__name__}: {name} must be a positive int, not {value!r}")


def _require_flag(owner: object, name: str, value: object, error: type[Exception]) -> None:
    if not isinstance(value, bool):
        raise error(f"{type(owner).__name__}: {name} must be True or False, not {value!r}")


class Sampler(Generic[_Index]):
    """A subclass defines `__iter__`, which gives the keys of one pass, and usually `__len__`."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """Older subclasses pass `data_source` up, and it has never been used."""

    def __iter__(self) -> Iterator[_Index]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


class SequentialSampler(Sampler[int]):
    """0, 1, 2 and so on."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """A new random order for each pass. Past the dataset's length, another order follows."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _require_flag(self, "replacement", replacement, TypeError)
        _require_count(self, "num_samples, by default the dataset's length,", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(each.tolist() for each in self._runs())

    def _runs(self) -> Iterator[Array]:
        size, count, stream = len(self.data_source), self.num_samples, _offshoot(self.generator)
        if not size:
            raise ValueError("RandomSampler: cannot draw from an empty dataset")
        if self.replacement:
            yield from (bits % size for bits in _chunks(count, stream))
        else:
            yield from (permutation(size, stream)[: count - done] for done in range(0, count, size))

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order for each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for position in permutation(len(self.indices), self.generator).tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Draws index `i` with a probability in proportion to `weights[i]`."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _require_count(self, "num_samples", num_samples)
        _require_flag(self, "replacement", replacement, ValueError)
        if isinstance(weights, Tensor):
            self.weights = weights.cpu().to(dtypes.float64)
        else:
            self.weights = exchange.from_numpy(np.asarray(weights, np.float64))
        if self.weights.ndim != 1:
            raise ValueError(
                f"WeightedRandomSampler: weights of shape {self.weights._shape} are no vector"
            )
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        weights, stream = self._scaled_weights(), _offshoot(self.generator)
        if self.replacement:
            ends = np.cumsum(weights)
            for bits in _chunks(self.num_samples, stream):
                yield from np.searchsorted(ends, _uniform(bits) * ends[-1]).tolist()
            return
        if self.num_samples > len(weights):
            raise RuntimeError(
                f"WeightedRandomSampler: cannot draw {self.num_samples} of {len(weights)} indices "
                "without replacement"
            )
        # Each index waits for an exponential time with its weight as the rate. The first ones win.
        with np.errstate(divide="ignore", over="ignore"):
            waits = -np.log(_uniform(stream._draw(len(weights)))) / weights
        yield from np.argsort(waits, kind="stable")[: self.num_samples].tolist()

    def _scaled_weights(self) -> Array:
        weights = np.asarray(dispatch.peek(self.weights), np.float64)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise RuntimeError(
                "WeightedRandomSampler: weights must be finite, not negative, and not all zero"
            )
        scaled: Array = weights / weights.max()
        return scaled

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` of another sampler's indices. The last is shorter, or is dropped."""

    def __init__(
        self, sampler: Sampler[int] | Iterable[int], batch_size: int, drop_last: bool
    ) -> None:
        _require_count(self, "batch_size", batch_size)
        _require_flag(self, "drop_last", drop_last, ValueError)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            is_last = len(batch) < self.batch_size
            if not (is_last and self.drop_last):
                yield batch
            if is_last:
                return

    def __len__(self) -> int:
        return batch_count(self.sampler, self.batch_size, self.drop_last)


def batch_count(samples: Any, batch_size: int, drop_last: bool) -> int:
    return (len(samples) + (0 if drop_last else batch_size - 1)) // batch_size
