"""The record that defines an operation.

Every rule takes the operation's attributes first and its operands after them. Attributes are one
hashable object that is fixed when a graph is compiled, except for the `Sizes` inside it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from rushlight.dtypes import dtype

if TYPE_CHECKING:
    from rushlight.graph.value import Value

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = np.ndarray[Any, Any]
Gradients: TypeAlias = Sequence["Value | None"]


#: For `Primitive.saves`, where the number of operands varies.
EVERY_OPERAND = tuple(range(64))


class TensorType(NamedTuple):
    shape: Shape
    dtype: dtype

    @property
    def numel(self) -> int:
        return math.prod(self.shape)


class Sizes(tuple[int, ...]):
    """Marks integers in attributes as extents, which may vary between runs of one schedule."""

    __slots__ = ()


class Call(Protocol):
    """What a gradient rule may know of the call that it differentiates."""

    @property
    def attrs(self) -> Any: ...

    @property
    def types(self) -> Sequence[TensorType]:
        """The operands' types."""

    @property
    def saved(self) -> Sequence[Value]:
        """The operands, then the results, that the primitive asked to save."""

    @property
    def needs(self) -> Sequence[object]:
        """For each operand, something true if its gradient is wanted."""


@dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """An operation. A basic one has a `reference`; a coarse one has a `decomposition`."""

    name: str
    #: Checks the operands' types and gives the result's, or a list if there are several results.
    infer: Callable[..., TensorType | list[TensorType]]
    #: The definition, on NumPy arrays. Its bits must not depend on the arrays' strides.
    reference: Callable[..., Any] | None = None
    #: The same in terms of other primitives.
    decomposition: Callable[..., Any] | None = None
    #: From a `Call` and the gradient of each result (None if unused) to those of the operands.
    #: A gradient may be larger than its operand, which is then taken to have been broadcast.
    gradient: Callable[..., Gradients] | None = None
    #: Positions of the operands (where given) and of the results that `gradient` reads. To
    #: higher derivatives a result without history is a constant, unless every operand is saved.
    saves: tuple[int, ...] = ()
    saves_results: tuple[int, ...] = ()
    #: Which of the first two operands it is linear in. Such a one is needed only for the other's
    #: gradient, and is saved as None if that is not wanted.
    linear_in: tuple[int, ...] = ()
    #: Roughly how many elements it touches, if that is not the size of its largest value.
    work: Callable[..., int] | None = None
    #: It computes nothing: its result is a way of looking at its first operand or its attributes.
    is_view: bool = False
    #: Its result is its first operand with a part changed. The reference changes that in place.
    is_update: bool = False
    #: It must run even if nothing needs its results: it may raise, or other processes wait for it.
    has_effect: bool = False
    #: On complex values `gradient` is called as it is. Otherwise it is taken to multiply by a
    #: complex derivative, and is called between two conjugations.
    conjugates: bool = False

    def __post_init__(self) -> None:
        _by_name.setdefault(self.name, self)

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *operands: Value, attrs: Any = None) -> Value:
        result: Value = operands[0].apply(self, operands, attrs)
        return result

    def several(self, *operands: Value, attrs: Any = None) -> tuple[Value, ...]:
        """Call a primitive that has several results."""
        results: tuple[Value, ...] = operands[0].apply(self, operands, attrs)
        return results


_by_name: dict[str, Primitive] = {}


def named(name: str) -> Primitive:
    """The first primitive that took a name. That is how a cache on disk refers to one."""
    return _by_name[name]


def like(position: int) -> Callable[..., TensorType]:
    """The type rule of a result that has the type of one operand."""

    def infer(_: Any, *operands: TensorType) -> TensorType:
        return operands[position]

    return infer
