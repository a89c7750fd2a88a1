"""The ways in which a replay finds a storage that was there before the step."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rushlight.engine.node import Node
from rushlight.engine.storage import Storage
from rushlight.errors import CaptureError
from rushlight.tensor import Tensor, dispatch


class Same:
    """A tensor that is compared by identity, where its own `==` would compare elements."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __hash__(self) -> int:
        return id(self.tensor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.tensor is self.tensor


@dataclass(frozen=True, slots=True)
class Argument:
    """The tensor at a position among the call's flattened arguments. It may be a view."""

    position: int

    def storage(self, arguments: Sequence[Tensor]) -> Storage:
        return arguments[self.position]._storage


@dataclass(frozen=True, slots=True)
class Gradient:
    """Whichever tensor is another's `grad` when the call begins."""

    owner: Same

    def storage(self, arguments: Sequence[Tensor]) -> Storage:
        grad = self.owner.tensor._grad
        assert grad is not None
        return grad._storage


#: A storage stands for itself: a parameter's, say.
Source: TypeAlias = Storage | Argument | Gradient


def locate(sources: Sequence[Source], arguments: Sequence[Any]) -> list[Storage]:
    return [each if isinstance(each, Storage) else each.storage(arguments) for each in sources]


def store(source: Source, arguments: Sequence[Any], storage: Storage, new: Node) -> None:
    if isinstance(source, Argument):
        dispatch.store(arguments[source.position], new)
    else:
        storage.write(new)


def require_separate(storages: Sequence[Storage], written: Collection[int]) -> None:
    """A recording treats its sources as separate, so those that it writes must be."""
    shared = [n for n, storage in enumerate(storages) if storage.value is None]
    suspects = range(len(storages)) if len(set(storages)) < len(storages) else shared
    for n in suspects:
        if n in written and any(_overlap(storages[n], storages[m]) for m in suspects if m != n):
            raise CaptureError(
                "capture: the step writes to a tensor that it also reaches by another way, "
                "as a second argument or through shared memory; pass a clone()"
            )


def _overlap(a: Storage, b: Storage) -> bool:
    if a.shared is None or b.shared is None:
        return a is b
    return bool(np.shares_memory(a.shared, b.shared))
