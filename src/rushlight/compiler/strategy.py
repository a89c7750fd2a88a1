"""The choices that the compiler leaves to a target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from rushlight.compiler.tasks import Nest
from rushlight.graph.primitive import Primitive, Shape

#: Lowers a primitive: from the emitter, attributes and operands to each result's `Ref`. The rule of
#: an update is given a first operand that it may change, and that no other operand overlaps.
Rule: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Strategy:
    #: Reductions, scatters and products need one. A coarse primitive that has one stays whole.
    rules: Mapping[Primitive, Rule]
    #: From a nest and the operations at each of its points to the box that makes one chunk.
    blocks: Callable[[Nest, int], Shape]
    #: How long fusion may make a nest.
    most_assignments: int
    #: Decompositions that replace a primitive's own.
    rewrites: Mapping[Primitive, Callable[..., Any]] = field(default_factory=dict)
    #: Whether its kernels have `Form.ROWS_ACROSS` and `Stride.ACROSS`.
    transposes: bool = False
    #: From the rows of a loop and the elements of its constants, to how many loops share the rows.
    branches: Callable[[int, int], int] = lambda rows, constants: 1
