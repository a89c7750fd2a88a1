"""Reorder steps where that gives the same bits for less work."""

from rushlight.graph.elementwise import relu_backward
from rushlight.graph.pooling import MAX_POOL2D, MAX_POOL2D_BACKWARD
from rushlight.graph.primitive import Primitive
from rushlight.graph.program import ITEM, Program, Signature, pruned


def simplify(program: Program) -> Program:
    """Take a ReLU's gradient before the max pooling's, where there are fewer elements.

    Only a window's winner gets a gradient, and the pooled result holds that very element.
    """
    if not any(step.op is MAX_POOL2D_BACKWARD for step, _ in program.steps):
        return program
    first = len(program.inputs)
    steps: list[tuple[Signature, tuple[int, ...]]] = []
    numbers = list(range(first))

    def operands_of(n: int, op: Primitive) -> tuple[int, ...]:
        return steps[n - first][1] if n >= first and steps[n - first][0].op is op else ()

    def add(step: Signature, *operands: int) -> int:
        steps.append((step, operands))
        return first + len(steps) - 1

    def reordered(step: Signature, spread: int, activations: int) -> int | None:
        g, winner = operands_of(spread, MAX_POOL2D_BACKWARD) or (-1, -1)
        (pool,) = operands_of(winner, ITEM) or (-1,)
        if operands_of(pool, MAX_POOL2D) != (activations,):
            return None
        pooled = steps[pool - first][0].items[0]
        smaller = Signature(relu_backward, None, (pooled.type,) * 2)
        smaller.scope = step.scope
        return add(steps[spread - first][0], add(smaller, g, add(pooled, pool)), winner)

    for step, old in program.steps:
        operands = [numbers[each] for each in old]
        shortcut = reordered(step, *operands) if step.op is relu_backward else None
        numbers.append(add(step, *operands) if shortcut is None else shortcut)
    outputs = tuple(numbers[each] for each in program.outputs)
    return pruned(program._replace(steps=tuple(steps), outputs=outputs))
