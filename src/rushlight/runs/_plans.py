"""Run a function of computed values as a plan of its own, apart from any thread's recording."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from rushlight import dtypes
from rushlight.backends.interface import DeviceBlock, Plan
from rushlight.backends.memory import Block
from rushlight.caching import BoundedCache
from rushlight.engine import execute
from rushlight.engine.flush import block_of
from rushlight.graph import views
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.program import Program, Signature, pruned, signature_of
from rushlight.graph.shapes import memory_order
from rushlight.graph.sources import SCALAR
from rushlight.graph.value import Value
from rushlight.runs._snapshots import Snapshot
from rushlight.tensor.dispatch import Path

#: It takes its options, the first operand's axes from slowest in memory to fastest, and operands.
Function = Callable[..., Value]

_OFFSET = Signature(SCALAR, dtypes.int64, ())

_plans: BoundedCache[tuple[Any, ...], Plan] = BoundedCache(1024)


class _Term(Value):
    """A value in a program that is being written. Its inputs come first among the steps."""

    __slots__ = ("kind", "number", "steps")

    def __init__(
        self, steps: list[tuple[Signature, Shape]], signature: Signature, operands: Shape = ()
    ) -> None:
        self.steps, self.number, self.kind = steps, len(steps), signature.kind
        self.shape, self.dtype = signature.type
        steps.append((signature, operands))

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> _Term:
        signature = signature_of(op, attrs, *(each.kind for each in operands))
        return _Term(self.steps, signature, tuple(each.number for each in operands))


def run(
    function: Function, options: Hashable, operands: Sequence[Snapshot], *, tiny: bool
) -> Block | DeviceBlock:
    """The result, on the operands' device. On the CPU, `tiny` work may be interpreted."""
    blocks = [block_of(each.base) for each in operands]
    layouts, paths = tuple([x.layout for x in blocks]), tuple([x.path for x in operands])
    host, offsets = execute.backend(tiny), [each for path in paths for each in path.offsets]
    with execute.lock:
        if (plan := _plans.get(key := (function, options, layouts, paths, host))) is None:
            plan = execute.prepare(_program(function, options, layouts, paths), host)
            _plans.put(key, plan)
        result: Block | DeviceBlock = plan.run([*blocks, *offsets], plan.allocate())[0]
    return result


def _program(
    function: Function, options: Hashable, layouts: tuple[Signature, ...], paths: Sequence[Path]
) -> Program:
    steps: list[tuple[Signature, Shape]] = []
    inputs = [_Term(steps, each) for each in layouts]
    offsets = [[_Term(steps, _OFFSET) for _ in path.offsets] for path in paths]
    given = tuple(signature for signature, _ in steps)
    operands = [
        views.follow(x, path.steps, own)
        for x, path, own in zip(inputs, paths, offsets, strict=True)
    ]
    _, shape, strides = layouts[0].attrs
    order = range(len(operands[0].shape)) if paths[0].steps else memory_order(shape, strides)
    result: Any = function(options, tuple(order), *operands)
    return pruned(Program(given, tuple(steps[len(given) :]), (result.number,)))
