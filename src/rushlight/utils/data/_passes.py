"""The iterators over one pass: in the caller's process, or with workers that run ahead."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

from rushlight.utils.data import _holders
from rushlight.utils.data._crew import Crew
from rushlight.utils.data._fetching import Recipe, Stream, lazily
from rushlight.utils.data._loading import Loading
from rushlight.utils.data._position import Position
from rushlight.utils.data._progress import own_copy
from rushlight.utils.data._worker import Answer, Task
from rushlight.utils.data.distributed import DistributedSampler
from rushlight.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

#: These use a global generator in their first step only.
_DRAW_ONCE = frozenset(
    [
        BatchSampler,
        DistributedSampler,
        RandomSampler,
        SequentialSampler,
        SubsetRandomSampler,
        WeightedRandomSampler,
    ]
)


class Keys:
    """The numbers and keys of the batches that a position has not handed out."""

    def __init__(self, sampler: Any, position: Position) -> None:
        self.sampler, self._position = sampler, position
        self._iterator, self._holders = lazily(sampler), _holders.within(sampler)
        self._draws_once = _DRAW_ONCE.issuperset(map(type, self._holders))
        self._ordered_before = deque(position.pending.items())
        position.progress.repeat(self._iterator, self._holders)

    def take(self) -> tuple[int, Any] | None:
        """The next, which is pending until the caller has removed it from the position."""
        if self._ordered_before:
            return self._ordered_before.popleft()
        progress = self._position.progress
        number = progress.steps
        try:
            with Loading():
                may_draw = not (number and self._draws_once)
                keys = progress.step(self._iterator, self._holders, may_draw=may_draw)
        except StopIteration:
            return None
        self._position.pending[number] = kept = own_copy(keys)
        progress.remember(kept)
        return number, keys


class _Pass(Iterator[Any]):
    _recipe: Recipe
    #: None for an iterable dataset.
    _keys: Keys | None
    _position: Position

    def __len__(self) -> int:
        return self._recipe.length(self._keys and self._keys.sampler)


class InProcess(_Pass):
    def __init__(self, recipe: Recipe, keys: Keys | None, position: Position) -> None:
        self._recipe, self._keys, self._position = recipe, keys, position
        if keys is None:
            self._stream = Stream(recipe, position.progress)

    def __next__(self) -> Any:
        try:
            return next(self._stream) if self._keys is None else self._looked_up(self._keys)
        except StopIteration:
            self._position.is_in_pass = False
            raise

    def _looked_up(self, keys: Keys) -> Any:
        if (taken := keys.take()) is None:
            raise StopIteration
        try:
            batch = self._recipe.batch_at(taken[1])
        except Exception:  # after Ctrl-C, by contrast, the batch is still to come
            del self._position.pending[taken[0]]
            raise
        del self._position.pending[taken[0]]
        return batch


class Prefetcher(_Pass):
    """Keeps `depth` batches on order with each worker.

    It orders one whenever it hands one out, so the sampler's calls do not depend on timing.
    """

    def __init__(
        self,
        recipe: Recipe,
        crew: Crew,
        *,
        depth: int,
        timeout: float,
        in_order: bool,
        is_persistent: bool,
    ) -> None:
        self._recipe, self._crew, self._depth, self._timeout = recipe, crew, depth, timeout
        self._in_order, self._is_persistent = in_order, is_persistent
        #: The worker and the number of each batch on order, oldest first.
        self._orders: list[tuple[int, int]] = []

    def begin(self, keys: Keys | None, position: Position) -> Prefetcher:
        self._keys, self._position = keys, position
        for turn in range(position.turn, position.turn + self._depth * len(self._crew)):
            self._order(turn % len(self._crew))
        return self

    def settle(self) -> bool:
        """Wait for what an abandoned pass had on order. Says whether the workers can go on."""
        while self._orders and self._crew.is_at_work():
            self._receive()
        return self._crew.is_at_work()

    def __next__(self) -> Any:
        while self._orders:
            worker, answer = self._receive()
            if answer.is_end:
                continue
            self._order(worker)
            if answer.failure is not None:
                raise answer.failure.rebuilt()
            return answer.batch
        self._position.is_in_pass = False
        if not self._is_persistent:
            self._position.reports.clear()
            self._crew.dismiss()
        raise StopIteration

    def _order(self, idle: int) -> None:
        if self._keys is None:
            worker, number, keys = idle, 0, None
        elif (taken := self._keys.take()) is not None:
            number, keys = taken
            worker = number % len(self._crew) if self._in_order else idle
        else:
            return
        self._crew.send(worker, Task(self._position.passes, number, keys))
        self._orders.append((worker, number))

    def _receive(self) -> tuple[int, Answer]:
        awaited = itertools.islice(self._orders, 1 if self._in_order else None)
        worker, answer = self._crew.receive(list(dict(awaited)), self._timeout)
        # A worker answers in the order in which it was asked.
        order = next(each for each in self._orders if each[0] == worker)
        self._orders.remove(order)
        position = self._position
        position.pending.pop(order[1], None)
        if self._keys is None and not answer.is_end:
            position.turn = (worker + 1) % len(self._crew)
        if answer.report is not None:
            position.reports[worker] = answer.report
        return worker, answer
