"""Find what a later recording of a step has that a replay of an earlier one would miss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight.backends.memory import Block
from rushlight.capture.sources import Same, locate
from rushlight.capture.transcript import Fresh, Transcript
from rushlight.engine.node import as_element
from rushlight.engine.varying import VaryingFloat
from rushlight.tensor import Tensor

#: Shared memory is copied for the comparison only up to this size. A whole data set may be shared.
_LARGEST_COMPARED = 16 << 20


class Expectation:
    """What a replay would do at this call. Make it before the step is recorded again."""

    def __init__(self, old: Transcript, arguments: Sequence[Any]) -> None:
        self._old, self._arguments = old, arguments
        self._inputs = _inputs(old, arguments)
        arrays = (storage.shared for storage in locate(old.sources, arguments))
        self._shared = [
            (each, each.tobytes())
            for each in arrays
            if each is not None and each.nbytes <= _LARGEST_COMPARED
        ]

    def may_have_initialised(self, new: Transcript) -> bool:
        """Whether the recordings differ as they would if the old one had set something up."""
        return _ops(self._old) != _ops(new) or len(self._old.sources) != len(new.sources)

    def difference(self, new: Transcript) -> str | None:
        old = self._old
        if _ops(old) != _ops(new) or old.nesting != new.nesting:
            return "the ops that it records"
        if _wiring(old) != _wiring(new):
            return "the tensors that it reads or writes"
        if _generators(old) != _generators(new):
            return "the generators that it draws from"
        if any(array.tobytes() != before for array, before in self._shared):
            return "shared memory that it changes through NumPy"
        # An option that the step changes shows in what was recorded, or in what is left afterwards.
        for inputs in (new.inputs, _inputs(new, self._arguments)):
            for expected, found in zip(self._inputs, inputs, strict=True):
                if expected is not None and (change := _change(expected, found)):
                    return change
        with old.floats.taken_from(self._arguments):
            return next(filter(None, map(_change, old.results, new.results)), None)


def _inputs(transcript: Transcript, arguments: Sequence[Any]) -> list[Any]:
    """What a replay would be given now, with None for storages and for random positions."""
    inputs = transcript.inputs[:]
    with transcript.floats.taken_from(arguments):
        for source, places, advances in transcript.scalars:
            numbers = None if advances else source()
            for index, n, dtype in places:
                inputs[n] = None if numbers is None else as_element(numbers[index], dtype)
    return inputs


def _ops(transcript: Transcript) -> object:
    signatures, edges, inputs = transcript.graph
    return [(each.op, each.attrs, each.types) for each in signatures[inputs:]], edges


def _generators(transcript: Transcript) -> list[int]:
    return [id(each.advances) for each in transcript.scalars if each.advances]


def _wiring(transcript: Transcript) -> object:
    """Where inputs come from, and where each of the graph's values goes."""

    def values(fresh: Fresh) -> list[int]:
        return [transcript.outputs[position] for position in fresh.outputs]

    def grad(new: Fresh | Tensor | None) -> object:
        return new._storage if isinstance(new, Tensor) else new and values(new)

    writes = {slot: transcript.outputs[position] for slot, position in transcript.writes.items()}
    grads = [(Same(tensor), grad(new)) for tensor, new in transcript.grads]
    results = [values(each) for each in transcript.results if isinstance(each, Fresh)]
    return transcript.sources, transcript.reads, writes, grads, results


def _change(a: Any, b: Any) -> str | None:
    if isinstance(a, Block) and isinstance(b, Block):
        same = a is b or a.array.tobytes() == b.array.tobytes()
        return None if same else "a tensor that it makes from Python or NumPy data"
    a, b = (x.current() if isinstance(x, VaryingFloat) else x for x in (a, b))
    # Unlike `==`, this tells -0.0 from 0.0, and equates NaNs.
    return None if repr(a) == repr(b) else f"a Python value, from {a!r} to {b!r}"
