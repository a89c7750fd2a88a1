"""Keep a tensor's present value for later, without recording or running anything.

Which engine runs a graph, and where graphs are cut, follow from the nodes that are recorded. So
one more node, or one more read, could change a run's bits. Holding a value cannot.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rushlight.backends import memory
from rushlight.backends.memory import Block
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node, Recording, leaf
from rushlight.graph import views
from rushlight.graph.primitive import Shape
from rushlight.tensor import Tensor
from rushlight.tensor.dispatch import Path, path_of


class Snapshot(NamedTuple):
    """A storage's immutable value, and the views that lead from it to a tensor."""

    base: Node
    path: Path
    shape: Shape

    @classmethod
    def of(cls, tensor: Tensor, *, borrow: bool = False) -> Snapshot:
        """Shared memory may change, so it is copied unless the caller will only `borrow` it."""
        storage, path = tensor._storage, path_of(tensor)
        if storage.value is not None:
            return cls(storage.value, path, tensor._shape)
        array = storage.peek(*path)
        block = Block(array.view()) if borrow else memory.copied(array)
        return cls(leaf(block), Path(), tensor._shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def is_pending(self) -> bool:
        return isinstance(self.base.owner, Recording)

    def number(self) -> float:
        """Its only element, or NaN if that has not been computed."""
        if self.base.owner is not None:
            return math.nan
        return float(views.follow_array(array_of(self.base), *self.path).item())
