"""The sampler that gives each of several processes its own part of a dataset."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sized

import numpy as np

from rushlight.tensor.generators import Generator
from rushlight.utils.data.sampler import Sampler, batch_count, permutation

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all ranks agree on, from `rank` on.

    Those two default to the process group's, or without one to the variables WORLD_SIZE and RANK.
    All ranks get equally many indices: the order is continued from its start, or with `drop_last`
    cut short. It depends on `seed` and on what `set_epoch` was last given.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        distributed = sys.modules.get("rushlight.distributed")
        if distributed is not None and distributed.is_initialized():
            num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
            rank = distributed.get_rank() if rank is None else rank
        self.num_replicas = _given("num_replicas", num_replicas, "WORLD_SIZE")
        self.rank = _given("rank", rank, "RANK")
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(
                f"DistributedSampler: there is no rank {self.rank} among {self.num_replicas}"
            )
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        self.epoch = 0
        self.num_samples = batch_count(dataset, self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def __iter__(self) -> Iterator[int]:
        if self.shuffle:
            order = permutation(len(self.dataset), Generator().manual_seed(self.seed + self.epoch))
        else:
            order = np.arange(len(self.dataset))
        own: list[int] = np.resize(order, self.total_size)[self.rank :: self.num_replicas].tolist()
        return iter(own)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the passes that follow. Without this, each has the same."""
        self.epoch = epoch


def _given(name: str, value: int | None, variable: str) -> int:
    if value is not None:
        return value
    text = os.environ.get(variable, "")
    if not text.isdecimal():
        raise ValueError(
            f"DistributedSampler: call init_process_group, pass {name}, or set {variable} to a "
            "number" + (f" rather than {text!r}" if text else "")
        )
    return int(text)
