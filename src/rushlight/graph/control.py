"""Primitives that steer execution: a loop over a subgraph, and a check that can stop a run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rushlight.graph.primitive import Array, Primitive, TensorType, like
from rushlight.graph.value import Value

Body = Callable[..., tuple[Sequence[Value], Sequence[Value]]]


class Loop(NamedTuple):
    #: From the carried values, one slice of each sequence and the constants, to the next carried
    #: values and this turn's outputs. It must use no value that it is not given.
    body: Body
    carried: int
    sequences: int
    reverse: bool
    #: So many of the outputs, the last ones, are added up over the turns and not stacked.
    totals: int = 0
    #: Every value but the constants has a row for each example, and the rows never meet.
    by_rows: bool = False


def loop(
    body: Body,
    carried: Sequence[Value],
    sequences: Sequence[Value],
    constants: Sequence[Value] = (),
    *,
    reverse: bool = False,
    by_rows: bool = False,
) -> tuple[Value, ...]:
    """Run `body` once for each of the T positions along the sequences' first axis.

    The results are the history of each carried value, then each output, stacked by position.
    A history has T + 1 entries: the initial value is the first, or in reverse the last.
    """
    attrs = Loop(body, len(carried), len(sequences), reverse, by_rows=by_rows)
    return LOOP.several(*carried, *sequences, *constants, attrs=attrs)


class _Abstract(Value):
    """A value that is only a type: running a body on these finds the types of its results."""

    __slots__ = ()

    def __init__(self, of: TensorType) -> None:
        self.shape, self.dtype = of

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        result = op.infer(attrs, *(each.type for each in operands))
        return tuple(map(_Abstract, result)) if isinstance(result, list) else _Abstract(result)


def _loop_type(attrs: Loop, *operands: TensorType) -> list[TensorType]:
    sliced = range(attrs.carried, attrs.carried + attrs.sequences)
    turns = operands[attrs.carried].shape[0]
    carried, outputs = attrs.body(
        *(
            _Abstract(TensorType(each.shape[1:], each.dtype) if i in sliced else each)
            for i, each in enumerate(operands)
        )
    )
    histories = [TensorType((turns + 1, *each.shape), each.dtype) for each in carried]
    stacked = len(outputs) - attrs.totals
    stacks = [TensorType((turns, *each.shape), each.dtype) for each in outputs[:stacked]]
    return histories + stacks + [each.type for each in outputs[stacked:]]


#: Each back end runs this itself, since its body is not an array.
LOOP = Primitive("loop", _loop_type)


class Complaint(NamedTuple):
    error: type[Exception]
    #: A format string that takes the guard's operands after the first.
    message: str


def _guard(attrs: Complaint, failed: Array, *details: Array) -> Array:
    if failed.any():
        raise attrs.error(attrs.message.format(*(each.item() for each in details)))
    return failed.copy()


#: Raises if its first operand is true. Nothing that was recorded after it has run by then.
GUARD = Primitive("guard", like(0), reference=_guard, has_effect=True)
