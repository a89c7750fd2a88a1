"""Which samples each step takes, and how workers share them out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass
class Order:
    """A batch sampler. Together, the workers take the batches of one process at their joint size.

    The order follows from the seed and the pass alone, so it is the same for every worker.
    """

    samples: int
    batch_size: int
    #: None keeps the samples in order.
    seed: int | None
    rank: int = 0
    workers: int = 1
    drop_last: bool = False
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        whole, rest = divmod(self.samples, self.batch_size * self.workers)
        return whole + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        order, joint = np.arange(self.samples), self.batch_size * self.workers
        if self.seed is not None:
            np.random.RandomState([self.seed, self.epoch]).shuffle(order)
        for start in range(0, len(self) * joint, joint):
            own = np.array_split(together := order[start : start + joint], self.workers)[self.rank]
            yield (own if len(own) else together).tolist()

    def joint_size(self, number: int) -> int:
        """The samples in a batch of all workers together. The last may have too few to go round."""
        joint = self.batch_size * self.workers
        return min(self.samples - number * joint, joint)
