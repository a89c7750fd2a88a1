"""A loop's body as plain data, for one that was recorded from a user's function."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rushlight.graph.primitive import Primitive
from rushlight.graph.program import ITEM
from rushlight.graph.value import Value


class TracedBody(NamedTuple):
    """Values are numbered: first the body's arguments, then one for each step.

    Equal recordings give equal bodies, and the compiler finds the sizes in their attributes.
    """

    steps: tuple[tuple[Primitive, Any, tuple[int, ...]], ...]
    carried: tuple[int, ...]
    outputs: tuple[int, ...]
    #: The steps, counted from the end, whose values are replaced by zeros.
    zeroed: tuple[int, ...] = ()

    def __call__(self, *arguments: Value) -> tuple[Sequence[Value], Sequence[Value]]:
        values: list[Any] = list(arguments)
        for place, (op, attrs, numbers) in enumerate(self.steps, -len(self.steps)):
            operands = [values[each] for each in numbers]
            value = operands[0][attrs[0]] if op is ITEM else op(*operands, attrs=attrs)
            values.append(value.zeros(value.shape) if place in self.zeroed else value)
        return [values[each] for each in self.carried], [values[each] for each in self.outputs]
