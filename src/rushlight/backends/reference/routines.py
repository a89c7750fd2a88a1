"""For each signature, a function from its operands' arrays to its result.

A coarse primitive is decomposed once, into a list of references to call. That is the arithmetic of
`evaluate`, without the Python that found it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from rushlight.backends.reference.interpreter import evaluate
from rushlight.graph.elementwise import Elementwise
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.program import ITEM, Signature
from rushlight.graph.sources import EXTENT, LITERAL
from rushlight.graph.value import Value

#: Where the result has no dimensions, it may give a NumPy scalar.
Routine = Callable[..., Any]

#: These round exactly, so writing over an operand cannot change their bits.
_ARITHMETIC = frozenset([np.add, np.subtract, np.multiply, np.divide, np.negative, np.sqrt])


def routine_of(step: Signature) -> Routine:
    if step.op is ITEM:
        return itemgetter(step.attrs[0])
    return _Unfolded(step) if _is_coarse(step.op) else _basic(step.op, step.attrs)


def _is_coarse(op: Primitive) -> bool:
    return op.reference is None and op.decomposition is not None


def _basic(op: Primitive, attrs: Any) -> Routine:
    if op.reference is None or op.is_update:
        return partial(_evaluated, op, attrs)
    return (isinstance(op, Elementwise) and op.function) or partial(op.reference, attrs)


def _evaluated(op: Primitive, attrs: Any, *arrays: Any) -> Any:
    return evaluate(op, attrs, arrays)


class _Draft:
    """The steps of a decomposition so far. Values are numbered as they are made."""

    def __init__(self) -> None:
        #: For each value, its array if it is a constant.
        self.constants: list[Any] = []
        self.types: list[TensorType] = []
        self.steps: list[tuple[int, Routine, list[int]]] = []

    def value(self, of: TensorType, constant: Any = None) -> _Drafted:
        self.constants.append(constant)
        self.types.append(of)
        return _Drafted(self, len(self.constants) - 1, of)

    def call(self, routine: Routine, operands: Sequence[_Drafted], of: TensorType) -> _Drafted:
        result = self.value(of)
        self.steps.append((result.number, routine, [each.number for each in operands]))
        return result

    def temporaries(self) -> set[int]:
        """The values that only arithmetic makes and reads, so that no view of them exists."""
        made = {result for result, routine, _ in self.steps if routine in _ARITHMETIC}
        return made.difference(*(x for _, routine, x in self.steps if routine not in _ARITHMETIC))


class _Drafted(Value):
    __slots__ = ("draft", "number")

    def __init__(self, draft: _Draft, number: int, of: TensorType) -> None:
        self.draft, self.number, (self.shape, self.dtype) = draft, number, of

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        if op.reference is None and op.decomposition is not None:
            return op.decomposition(attrs, *operands)
        draft, of = self.draft, op.infer(attrs, *(each.type for each in operands))
        if isinstance(of, list):
            whole = draft.call(_basic(op, attrs), operands, of[0])
            return tuple(draft.call(itemgetter(n), [whole], each) for n, each in enumerate(of))
        if op is LITERAL or op is EXTENT:
            return draft.value(of, evaluate(op, attrs, ()))
        routine = _basic(op, attrs) if of.shape else partial(_evaluated, op, attrs)
        return draft.call(routine, operands, of)


class _Unfolded:
    """Keeps values in a list, where a result takes the place of one that is no longer needed."""

    def __init__(self, step: Signature) -> None:
        assert step.op.decomposition is not None
        draft = _Draft()
        results = step.op.decomposition(step.attrs, *map(draft.value, step.types))
        outputs = [each.number for each in (results if step.items else [results])]
        self._constants = draft.constants[len(step.types) :]

        last_reader = {each: result for result, _, operands in draft.steps for each in operands}
        last_reader |= dict.fromkeys(outputs, -1)
        places, vacant = list(range(len(draft.constants))), []
        self._steps, temporaries = [], draft.temporaries()
        for result, routine, operands in draft.steps:
            dying = [each for each in dict.fromkeys(operands) if last_reader[each] == result]
            spent = [x for x in dying if x in temporaries and draft.types[x] == draft.types[result]]
            taken = [places[each] for each in (*operands, *spent[:1])]  # the last one as `out`
            vacant += [places[each] for each in dying]
            places[result] = vacant.pop() if vacant else result
            self._steps.append((places[result], routine, _picker(taken)))
        self._results = itemgetter(*(places[each] for each in outputs))
        self._is_lone_item = len(step.items) == 1

    def __call__(self, *arrays: Any) -> Any:
        values = [*arrays, *self._constants]
        for place, routine, pick in self._steps:
            values[place] = routine(*pick(values))
        return (self._results(values),) if self._is_lone_item else self._results(values)


def _picker(places: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """Like `itemgetter`, but it gives a sequence however few the places are."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
