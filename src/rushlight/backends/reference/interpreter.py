"""Run a program one step at a time on NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.backends import memory, timing
from rushlight.backends.demand import stepwise_demand
from rushlight.backends.interface import built
from rushlight.backends.memory import Block
from rushlight.graph.control import LOOP, Loop
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import Array, Primitive
from rushlight.graph.program import ITEM, Program
from rushlight.graph.shapes import is_dense
from rushlight.graph.value import Value

_SURELY_AVAILABLE_BYTES = 1 << 28


def evaluate(op: Primitive, attrs: Any, arrays: Sequence[Any]) -> Any:
    """The array that a primitive gives, or a tuple of them. The operands are left as they are."""
    if op.reference is not None:
        if op.is_update:
            arrays = [np.array(arrays[0]), *arrays[1:]]
        result = op.reference(attrs, *arrays)
        return result if isinstance(result, tuple) else np.asarray(result)
    if op is ITEM:
        return arrays[0][attrs[0]]
    if op is LOOP:
        return _loop(attrs, arrays)
    assert op.decomposition is not None
    result = op.decomposition(attrs, *map(_Computed, arrays))
    return tuple(each.array for each in result) if isinstance(result, tuple) else result.array


class _Computed(Value):
    """A value that is an array: applying a primitive computes the next one at once."""

    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array, self.shape, self.dtype = array, array.shape, dtypes.from_numpy(array.dtype)

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        result = evaluate(op, attrs, [each.array for each in operands])
        return tuple(map(_Computed, result)) if isinstance(result, tuple) else _Computed(result)


def _loop(attrs: Loop, arrays: Sequence[Array]) -> tuple[Array, ...]:
    body, carried, sequences, reverse, totals, _ = attrs
    types = LOOP.infer(attrs, *(_Computed(each).type for each in arrays))
    assert isinstance(types, list)
    stacks = [np.zeros(each.shape, each.dtype.numpy) for each in types]
    histories, turns = stacks[:carried], len(arrays[carried])
    for history, initial in zip(histories, arrays, strict=False):
        history[turns if reverse else 0] = initial
    for turn in reversed(range(turns)) if reverse else range(turns):
        state = [history[turn + reverse, ...] for history in histories]
        slices = [sequence[turn, ...] for sequence in arrays[carried : carried + sequences]]
        results: Any = body(*map(_Computed, (*state, *slices, *arrays[carried + sequences :])))
        for history, result in zip(histories, results[0], strict=True):
            history[turn + (not reverse)] = result.array
        for n, result in enumerate(results[1], carried):
            if n < len(stacks) - totals:
                stacks[n][turn] = result.array
            else:
                stacks[n] += result.array
    return tuple(stacks)


class Interpreter:
    def prepare(self, program: Program) -> _Plan:
        built["plans"] += 1
        return _Plan(program)


class _Plan:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._demand: int | None = None
        self._costs = timing.of_steps(program, "numpy", HOST)
        self._largest = max((step.footprint for step, _ in program.steps), default=0)
        first = len(program.inputs)
        # A view keeps its root alive, so a root's last reader is the last reader of any view of it.
        roots = list(range(first))
        last_reader: dict[int, int] = {}
        for number, (step, operands) in enumerate(program.steps, first):
            roots.append(roots[operands[0]] if step.op.is_view and operands else number)
            last_reader |= {key: number for each in operands for key in (each, roots[each])}
        for output in program.outputs:
            last_reader[output] = last_reader[roots[output]] = -1
        donated = {
            number for number, _ in program.donated if is_dense(*program.inputs[number].attrs[1:])
        }

        def is_ours(root: int) -> bool:
            # A decomposition may return its operand, or the same array twice.
            if root < first:
                return root in donated
            op = program.steps[root - first][0].op
            return op.reference is not None and not op.is_view

        aliased = {
            roots[each]
            for step, operands in program.steps
            if step.op.reference is None
            for each in operands
        }
        self._in_place = {
            number
            for number, (step, operands) in enumerate(program.steps, first)
            if step.op.is_update
            and last_reader[roots[operands[0]]] == number
            and is_ours(roots[operands[0]])
        }
        self._may_be_aliased = {
            number
            for number in self._in_place
            if roots[program.steps[number - first][1][0]] in aliased
        }
        self._dying: list[list[int]] = [[] for _ in program.steps]
        for value, reader in last_reader.items():
            if reader >= 0:
                self._dying[reader - first].append(value)

    def demand(self) -> int:
        if self._demand is None:
            self._demand = stepwise_demand(self._program, self._in_place)
        return self._demand

    def allocate(self) -> None:
        # NumPy allocates as it goes. Try first what may well fail, while failing spoils nothing.
        if self._largest > _SURELY_AVAILABLE_BYTES:
            memory.raw(self._largest)

    def run(self, inputs: Sequence[Any], allocation: None) -> list[Block]:
        program = self._program
        with np.errstate(all="ignore"):
            values: list[Any] = [
                each.array if isinstance(each, Block) else np.asarray(each, of.dtype.numpy)
                for each, of in zip(inputs, program.inputs, strict=True)
            ]
            for (step, operands), dying, cost in zip(
                program.steps, self._dying, self._costs, strict=True
            ):
                start = timing.now() if cost else 0
                arrays = [values[each] for each in operands]
                for each in dying:
                    values[each] = None
                number = len(values)
                if number in self._in_place and self._is_free(number, arrays[0], values):
                    assert step.op.reference is not None
                    values.append(step.op.reference(step.attrs, *arrays))
                else:
                    values.append(evaluate(step.op, step.attrs, arrays))
                if cost:
                    timing.report(cost, start)
        return [Block(values[each]) for each in program.outputs]

    def _is_free(self, number: int, base: Array, values: list[Any]) -> bool:
        """Whether an update may change `base`, all of whose known readers have run."""
        repeats = 0 in base.strides and 0 in compress(base.strides, [n > 1 for n in base.shape])
        if repeats or not base.flags.writeable:
            return False
        if number not in self._may_be_aliased:
            return True
        alive = [x for each in values for x in (each if isinstance(each, tuple) else (each,))]
        return not any(x is not None and np.may_share_memory(x, base) for x in alive)
