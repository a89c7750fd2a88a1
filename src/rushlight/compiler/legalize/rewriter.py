"""Replay a program's steps on values that choose, by their types, what to write down."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight import dtypes
from rushlight.compiler.legalize import pairs
from rushlight.graph import elementwise, indexing, joining, sources, views
from rushlight.graph.placement import HOST, PLACE
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.products import LINEAR, MATMUL, WIDENED
from rushlight.graph.program import ITEM, Program, Scope, Signature, layout, pruned, row_major
from rushlight.graph.value import Value

#: These compute nothing, so they take narrow floats as they are. So do views.
_MOVES = (elementwise.copy, PLACE, views.WRITE, indexing.GATHER, joining.PAD, joining.CONCATENATE)


def is_legal(program: Program) -> bool:
    return not any(
        each.dtype.computed_as is not each.dtype or pairs.is_involved(each.op, each.attrs, ())
        for each in {*program.inputs, *(step for step, _ in program.steps)}
    )


def legalized(program: Program) -> Program:
    rewriter = _Rewriter(program.inputs)
    values: list[Any] = list(rewriter.given)
    for step, numbers in program.steps:
        operands, rewriter.scope = [values[each] for each in numbers], step.scope
        if step.op is ITEM:
            values.append(operands[0][step.attrs[0]])
        else:
            values.append(rewriter.apply(step.op, operands, step.attrs))
    results = [values[each] for each in program.outputs]
    outputs = [views.ROW_MAJOR(x.packed()) if isinstance(x, pairs.Pair) else x for x in results]
    donated = [(n, heir) for n, heir in program.donated if not program.inputs[n].dtype.is_complex]
    numbers = tuple(rewriter.distinct(each) for each in outputs)
    return pruned(Program(tuple(rewriter.inputs), tuple(rewriter.steps), numbers, tuple(donated)))


def check(step: Signature) -> None:
    """Raise if a primitive is not defined on the complex values that it is given."""
    if any(each.dtype.is_complex for each in step.types):
        rewriter = _Rewriter(list(map(row_major, step.types)))
        try:
            rewriter.apply(step.op, rewriter.given, step.attrs)
        except NotImplementedError:
            raise NotImplementedError(f"{step.op}: not defined on complex numbers") from None


def paired(of: Signature) -> Signature:
    """The layout of a complex block's memory, seen as real numbers."""
    dtype, shape, strides = of.attrs
    doubled = [2 * each for each in strides]
    return layout(dtype.to_real(), (*shape, 2), (*doubled, 1), of.device or HOST)


class _Step(Value):
    __slots__ = ("number", "rewriter", "widened")

    def __init__(self, rewriter: _Rewriter, number: int, of: TensorType) -> None:
        self.rewriter, self.number = rewriter, number
        self.shape, self.dtype = of
        #: For a narrow float that stands for a Python number: that number as a float32.
        self.widened: Value | None = None

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        return self.rewriter.apply(op, operands, attrs)


class _Rewriter:
    def __init__(self, inputs: Sequence[Signature]) -> None:
        self.inputs = list(map(_legal_input, inputs))
        self.steps: list[tuple[Signature, tuple[int, ...]]] = []
        self._outputs: set[int] = set()
        self.scope: Scope | None = None
        legal = [_Step(self, n, each.type) for n, each in enumerate(self.inputs)]
        self.given = [self._as(each.dtype, x) for each, x in zip(inputs, legal, strict=True)]

    def apply(self, op: Primitive, operands: Sequence[Any], attrs: Any) -> Any:
        inferred = op.infer(attrs, *(each.type for each in operands))
        results = inferred if isinstance(inferred, list) else [inferred]
        types = [each.dtype for each in (*operands, *results)]
        if pairs.is_involved(op, attrs, types):
            return pairs.apply(_Step(self, -1, results[0]), op, operands, attrs)
        if all(each.computed_as is each for each in types):
            return self._write(op, operands, attrs)
        if not operands:
            return self._as(results[0].dtype, self._write(op, (), (dtypes.float32, *attrs[1:])))
        if op.is_view or op in _MOVES:
            return self._write(op, operands, attrs)
        if op is elementwise.cast:
            return self._cast(self._cast(operands[0], dtypes.float32), attrs)
        if op in (MATMUL, LINEAR):  # some processors multiply narrow floats as they are
            return self._cast(self._write(WIDENED, operands, op), results[0].dtype)
        # As in PyTorch, a Python number is compared once it is rounded, but computed with as it is.
        exact = results[0].dtype is not dtypes.bool
        wide = [(exact and x.widened) or self._cast(x, x.dtype.computed_as) for x in operands]
        found = self._write(op, wide, attrs)
        if isinstance(found, tuple):
            return tuple(self._cast(x, of.dtype) for x, of in zip(found, results, strict=True))
        return self._cast(found, results[0].dtype)

    def distinct(self, output: Any) -> int:
        """The number of an output, which must be a step, and no other output's."""
        if output.number < len(self.inputs) or output.number in self._outputs:
            output = elementwise.copy(output)
        self._outputs.add(number := output.number)
        return int(number)

    def _as(self, dtype: dtypes.dtype, legal: _Step) -> Any:
        """An input or a source in the type that the program gave it."""
        if dtype.is_complex:
            return pairs.unpacked(legal)
        narrowed = self._cast(legal, dtype)
        narrowed.widened = None if narrowed is legal else legal
        return narrowed

    def _cast(self, x: _Step, dtype: dtypes.dtype) -> _Step:
        result: _Step = x if x.dtype is dtype else self._write(elementwise.cast, [x], dtype)
        return result

    def _write(self, op: Primitive, operands: Sequence[Any], attrs: Any) -> Any:
        step = Signature(op, attrs, tuple(each.type for each in operands))
        step.scope = self.scope
        whole = self._append(step, tuple(each.number for each in operands))
        return tuple(self._append(each, (whole.number,)) for each in step.items) or whole

    def _append(self, step: Signature, operands: tuple[int, ...]) -> _Step:
        self.steps.append((step, operands))
        return _Step(self, len(self.inputs) + len(self.steps) - 1, step.type)


def _legal_input(of: Signature) -> Signature:
    if of.op is sources.SCALAR:
        return Signature(sources.SCALAR, of.dtype.computed_as, ())
    return paired(of) if of.dtype.is_complex else of
