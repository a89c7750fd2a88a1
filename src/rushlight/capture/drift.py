"""Find what a later recording of a step has that a replay of an earlier one would miss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight.backends.memory import Block
from rushlight.capture.sources import Same
from rushlight.capture.transcript import Fresh, Transcript
from rushlight.engine.node import as_element
from rushlight.engine.varying import VaryingFloat
from rushlight.tensor import Tensor


def expected_inputs(transcript: Transcript, arguments: Sequence[Any]) -> list[Any]:
    """What a replay would be given now, with None for storages and for random positions."""
    inputs = transcript.inputs[:]
    with transcript.floats.taken_from(arguments):
        for source, places, advances in transcript.scalars:
            numbers = None if advances else source()
            for index, (n, dtype) in enumerate(places):
                if n is not None:
                    inputs[n] = None if numbers is None else as_element(numbers[index], dtype)
    return inputs


def may_have_initialised(first: Transcript, second: Transcript) -> bool:
    """Whether two recordings differ as they would if the first had set something up."""
    return _ops(first) != _ops(second) or len(first.sources) != len(second.sources)


def difference(
    old: Transcript, expected: list[Any], new: Transcript, arguments: Sequence[Any]
) -> str | None:
    """`expected` are the old recording's inputs as they stood just before the new one was made."""
    if _ops(old) != _ops(new) or old.nesting != new.nesting:
        return "the ops that it records"
    if _wiring(old) != _wiring(new):
        return "the tensors that it reads or writes"
    # An option that the step changes shows in what was recorded, or in what is left afterwards.
    for inputs in (new.inputs, expected_inputs(new, arguments)):
        for a, b in zip(expected, inputs, strict=True):
            if a is not None and (change := _change(a, b)):
                return change
    with old.floats.taken_from(arguments):
        return next(filter(None, map(_change, old.results, new.results)), None)


def _ops(transcript: Transcript) -> object:
    signatures, edges, inputs = transcript.graph
    return [(each.op, each.attrs, each.types) for each in signatures[inputs:]], edges


def _wiring(transcript: Transcript) -> object:
    def value(position: int) -> int:
        return transcript.outputs[position]

    writes = {slot: value(position) for slot, position in transcript.writes.items()}
    grads = [
        (Same(tensor), grad._storage if isinstance(grad, Tensor) else grad)
        for tensor, grad in transcript.grads
    ]
    fresh = [each.outputs for each in transcript.results if isinstance(each, Fresh)]
    results = [list(map(value, positions)) for positions in fresh]
    return transcript.sources, transcript.reads, writes, grads, results


def _change(a: Any, b: Any) -> str | None:
    if isinstance(a, Block) and isinstance(b, Block):
        same = a is b or a.array.tobytes() == b.array.tobytes()
        return None if same else "a tensor that it makes from Python or NumPy data"
    a, b = (x.current() if isinstance(x, VaryingFloat) else x for x in (a, b))
    # Unlike `==`, this tells -0.0 from 0.0, and equates NaNs.
    return None if repr(a) == repr(b) else f"a Python value, from {a!r} to {b!r}"
