"""Keep a tensor's present value for later, without recording or running anything.

Which engine runs a graph, and where graphs are cut, follow from the nodes that are recorded. So
one more node, or one more read, could change a run's bits. Holding a value cannot.
"""

from __future__ import annotations

from typing import NamedTuple

from rushlight.backends import memory
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node, Recording, leaf
from rushlight.engine.storage import scalars
from rushlight.graph import views
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor
from rushlight.tensor.dispatch import Path, path_of


class Snapshot(NamedTuple):
    """A storage's immutable value, and the views that lead from it to a tensor."""

    base: Node
    path: Path

    @classmethod
    def of(cls, tensor: Tensor) -> Snapshot:
        storage, path = tensor._storage, path_of(tensor)
        if storage.value is None:  # shared memory, which may change
            return cls(leaf(memory.copied(storage.peek(*path))), Path())
        return cls(storage.value, path)

    @property
    def is_pending(self) -> bool:
        return isinstance(self.base.owner, Recording)

    @property
    def has_failed(self) -> bool:
        return self.base.owner is not None and not self.is_pending

    def read(self) -> Node:
        """Record the views."""
        node: Node = views.follow(self.base, self.path.steps, scalars(self.path.offsets))
        return node

    def array(self) -> Array:
        """The values on the host, computed if need be. The caller must not change them."""
        return views.follow_array(array_of(self.base), *self.path)
