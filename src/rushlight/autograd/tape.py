"""The history of a tensor: one entry for each primitive that led to it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.program import ITEM
from rushlight.graph.value import Value

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

#: Where a gradient goes next: to an earlier entry, to a leaf's `grad`, or nowhere.
Edge: TypeAlias = "Entry | Tensor | None"

serials = itertools.count()


class Entry:
    """A recorded call. It is what `Tensor.grad_fn` shows, and what gradient rules are given."""

    __slots__ = ("attrs", "op", "parents", "results", "saved", "serial", "types")

    def __init__(
        self,
        op: Primitive,
        attrs: Any,
        types: Sequence[TensorType],
        parents: Sequence[Edge],
        saved: Sequence[Value] = (),
        results: int = 1,
    ) -> None:
        self.op = op
        self.attrs = attrs
        self.types = types
        self.parents = parents
        #: None once a backward pass has released it.
        self.saved: Any = saved
        self.results = results
        #: Later than that of every parent, so falling order is a valid order for backward.
        self.serial = next(serials)

    @property
    def needs(self) -> list[bool]:
        return [parent is not None for parent in self.parents]

    def name(self) -> str:
        if self.op is ITEM and isinstance(whole := self.parents[0], Entry):
            return whole.name()
        return self.op.name.title().replace("_", "") + "Backward0"

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"
