"""The processes that train together. Most often there is one."""

from __future__ import annotations

import math
from typing import Any, TypeVar

import numpy as np

from rushlight import dtypes
from rushlight.distributed._group import Group
from rushlight.distributed._world import World
from rushlight.tensor import dispatch, exchange
from rushlight.train._checkpoint import Checkpoint, Packed
from rushlight.utils.data import _plain

_Value = TypeVar("_Value")


class Team:
    """The first trainer leads: it reads and writes the run's folder, and talks to the user.

    All trainers must make the same calls. A wait has no deadline, since saving or validating may
    take long; a rank that dies or freezes ends it all the same.
    """

    def __init__(self, world: World | None = None) -> None:
        self.world = world
        self.group = (world and world.trainers) or Group()
        self._patient = self.group.within(math.inf)
        self.rank, self.size, self.leads = self.group.rank, self.group.size, self.group.rank == 0
        self.has_servers = world is not None and world.plan.servers > 0
        self.is_alone = self.size == 1 and not self.has_servers

    def everyones(self, value: _Value) -> list[_Value]:
        if self.size == 1:
            return [value]
        return list(map(_plain.decode, self._patient.all_gather_json(_plain.encode(value))))

    def leaders(self, value: _Value) -> _Value:
        if self.size == 1:
            return value
        sent = self._patient.broadcast_json(_plain.encode(value) if self.leads else None)
        return value if self.leads else _plain.decode(sent)

    def meet(self) -> None:
        self._patient.barrier()

    def greatest(self, number: int) -> int:
        return number if self.size == 1 else int(self._patient.all_reduce(np.array(number), "max"))

    def leaders_checkpoint(self, checkpoint: Checkpoint | None) -> Checkpoint | None:
        """So that the others need no file system in common with it."""
        if self.size == 1 or not self.leaders(checkpoint is not None):
            return checkpoint
        packed = Packed.of(checkpoint) if checkpoint else Packed(None, {})
        types = {
            (file, name): (each.dtype.name, tuple(each.shape))
            for file, own in packed.tensors.items()
            for name, each in own.items()
        }
        outline, files, types = self.leaders((packed.outline, list(packed.tensors), types))
        tensors: dict[str, dict[str, Any]] = {file: {} for file in files}
        for (file, name), (dtype, shape) in types.items():
            array = np.empty(shape, getattr(dtypes, dtype).numpy)
            if self.leads:
                array[...] = dispatch.peek(packed.tensors[file][name])
            self._patient.broadcast(array)
            if not self.leads:
                tensors[file][name] = exchange.adopted(array)
        return checkpoint or Packed(outline, tensors).unpacked()
