"""A loop as the plain steps of all its turns."""

import functools
import operator
from collections.abc import Callable, Sequence

from rushlight.graph.control import LOOP, Loop
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.primitive import TensorType
from rushlight.graph.value import Value


def _joined(rows: Sequence[Value]) -> Value:
    return CONCATENATE(*rows, attrs=0)


def unrolled(
    attrs: Loop, operands: Sequence[Value], join: Callable[[Sequence[Value]], Value] = _joined
) -> tuple[Value, ...]:
    body, carried, sequences, reverse, totals, _ = attrs
    types = LOOP.infer(attrs, *(each.type for each in operands))
    assert isinstance(types, list)
    state, constants = operands[:carried], operands[carried + sequences :]
    stacks = [[each] for each in state] + [[] for _ in types[carried:]]
    direction = -1 if reverse else 1
    for turn in range(operands[carried].shape[0])[::direction]:
        slices = [each.select(0, turn) for each in operands[carried : carried + sequences]]
        state, outputs = body(*state, *slices, *constants)
        for stack, result in zip(stacks, (*state, *outputs), strict=True):
            stack.append(result)

    def stacked(entries: Sequence[Value], of: TensorType) -> Value:
        rows = [each.reshape((1, *each.shape)) for each in entries[::direction]]
        return join(rows) if rows else operands[0].literal(0, of.dtype).expand(of.shape)

    def summed(entries: Sequence[Value], of: TensorType) -> Value:
        return functools.reduce(operator.add, entries) if entries else stacked(entries, of)

    count = len(types) - totals
    return (*map(stacked, stacks[:count], types), *map(summed, stacks[count:], types[count:]))
