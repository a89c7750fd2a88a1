"""Describe a nest as a kernel that knows no extents, and a launch that supplies them.

The launch's extents are: the size of each loop; the size of a chunk along each loop; each
operand's stride along each loop; and the stride and size of each indexed axis.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from rushlight import dtypes
from rushlight.compiler.loop_order import ordered, transposable
from rushlight.compiler.refs import Buffer, Ref, Space
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.symbols import hint
from rushlight.compiler.tasks import Form, Launch, Nest
from rushlight.graph.primitive import Primitive
from rushlight.graph.shapes import ceil_div


class Stride(enum.Enum):
    """All that a kernel knows of an operand's stride along the innermost loop."""

    ZERO = "zero"
    ONE = "one"
    ANY = "any"
    #: Any, and 1 along the loop around it. The kernel only reads such an operand.
    ACROSS = "across"


class Operand(NamedTuple):
    space: Space
    dtype: dtypes.dtype
    stride: Stride
    literal: dtypes.Number | None = None
    #: In a reduction down columns: every row has the same values.
    is_row: bool = False


class Statement(NamedTuple):
    """Gives one value. Statements are numbered in order."""

    #: None reads the operand.
    op: Primitive | None
    #: The primitive's, except that a reduction has its argument's dtype here.
    attrs: Any
    arguments: tuple[int, ...]
    #: The operand that is read, gathered from, scattered to or reduced into.
    operand: int | None = None


class NestKernel(NamedTuple):
    form: Form
    rank: int
    #: The position of the loop that `form` speaks of.
    axis: int | None
    operands: tuple[Operand, ...]
    statements: tuple[Statement, ...]
    #: Pairs of operand and statement, stored after all statements so that reads see old values.
    stores: tuple[tuple[int, int], ...]


def launch(nest: Nest, stored: Container[Buffer], strategy: Strategy) -> Launch:
    upcoming = _streamed(nest, stored) if nest.producer else ()
    nest = ordered(nest, stored, strategy)
    operands: list[Ref] = []
    statements: list[Statement] = []
    known: list[tuple[Ref, int]] = []
    stores: dict[int, int] = {}
    indexed: list[int] = []

    def operand(ref: Ref) -> int:
        found = next((i for i, each in enumerate(operands) if each.same_elements(ref)), None)
        if found is None:
            operands.append(ref)
        return len(operands) - 1 if found is None else found

    def add(statement: Statement) -> int:
        statements.append(statement)
        return len(statements) - 1

    def value(ref: Ref) -> int:
        found = next((number for each, number in reversed(known) if each.same_elements(ref)), None)
        if found is None:
            found = add(Statement(None, None, (), operand(ref)))
            known.append((ref, found))
        return found

    for assign in nest.body:
        *sources, (target, pointwise) = assign.accesses()
        arguments = tuple(value(ref) for ref, direct in sources if direct)
        special = [operand(ref) for ref, direct in (*sources, (target, pointwise)) if not direct]
        number = add(Statement(assign.op, assign.attrs, arguments, *special))
        indexed += assign.indexed
        if pointwise:
            known.append((target, number))
            if target.buffer in stored:
                stores[operand(target)] = number

    across = transposable(nest) if strategy.transposes else set()
    described = tuple(_describe(each, nest.form, each in across) for each in operands)
    kernel = NestKernel(
        nest.form, len(nest.domain), nest.axis, described, tuple(statements), tuple(stores.items())
    )
    blocks = nest.blocks or strategy.blocks(nest, len(statements) + len(stores))
    strides = [stride for ref in operands for stride in ref.strides]
    extents = (*nest.domain, *blocks, *strides, *indexed)
    chunks = math.prod(map(ceil_div, nest.domain, blocks))
    steps = tuple(each.step for each in nest.body)
    return Launch(
        kernel, tuple(operands), extents, chunks, (), nest.producer, steps=steps, upcoming=upcoming
    )


def _streamed(nest: Nest, stored: Container[Buffer]) -> tuple[Ref, ...]:
    """The operands of which each row of a block is a run of memory that no other row touches."""
    direct = {
        ref: None
        for each in nest.body
        for ref, pointwise in each.accesses()
        if pointwise and ref.buffer in stored
    }
    return tuple(ref for ref in direct if ref.strides[-1] == 1 and ref.strides[-2] != 0)


def _describe(ref: Ref, form: Form, is_across: bool) -> Operand:
    space, stride = ref.buffer.space, ref.strides[-1] if ref.strides else 0
    kind = Stride.ZERO if stride == 0 else Stride.ONE if stride == 1 else Stride.ANY
    number = _literal(ref.buffer) if space is Space.LITERAL else None
    is_row = form in (Form.COLUMNS, Form.ROWS_ACROSS) and ref.strides[-2] == 0
    return Operand(space, ref.dtype, Stride.ACROSS if is_across else kind, number, is_row)


def _literal(buffer: Buffer) -> Any:
    """Kernels hold a narrow float as its bits."""
    if buffer.dtype.computed_as is buffer.dtype:
        return buffer.value
    with np.errstate(over="ignore"):
        return np.array(buffer.value, buffer.dtype.numpy).view(f"u{buffer.dtype.itemsize}").item()


def summary(task: Launch) -> str:
    """One line that says what a launch does."""
    kernel = task.kernel
    if not isinstance(kernel, NestKernel):
        return f"{type(kernel).__name__} {[hint(size) for size in task.operands[0].shape]}"
    ops = " ".join(each.op.name for each in kernel.statements if each.op)
    domain = [hint(size) for size in task.extents[: kernel.rank]]
    own = f"{kernel.form.value} {domain} in {hint(task.chunks)}: {ops}"
    return own if task.prelude is None else f"{summary(task.prelude)}, then {own}"
