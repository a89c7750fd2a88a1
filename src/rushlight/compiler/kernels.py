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
from rushlight.compiler.nests import Loop, with_loops
from rushlight.compiler.refs import Buffer, Ref, Space
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.symbols import hint, is_one
from rushlight.compiler.tasks import Form, Launch, Nest
from rushlight.graph.primitive import Primitive
from rushlight.graph.shapes import ceil_div

#: So many neighbours along the innermost loop fill whole vectors and cache lines.
INNER_UNIT = 16


class Stride(enum.Enum):
    """All that a kernel knows of an operand's stride along the innermost loop."""

    ZERO = "zero"
    ONE = "one"
    ANY = "any"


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
    nest = _canonical(nest, stored)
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

    described = tuple(_describe(each, nest.form) for each in operands)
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


def _canonical(nest: Nest, stored: Container[Buffer]) -> Nest:
    """The nest with its loops in the order that its kernel expects, and no needless ones."""
    order = list(range(len(nest.domain)))
    if nest.producer is not None:
        order = [axis for axis in order[:-2] if not is_one(nest.domain[axis])] + order[-2:]
    elif nest.axis is not None and nest.form is not Form.SCATTER:
        order.remove(nest.axis)
        order.insert(len(order) - (nest.form is Form.COLUMNS), nest.axis)
    elif nest.form is Form.MAP and len(order) > 1:
        order = _best_order(nest, stored)
    result = with_loops(nest, [Loop(axis, nest.domain[axis]) for axis in order])
    result.blocks = nest.blocks and tuple(nest.blocks[axis] for axis in order)
    return result


def _best_order(nest: Nest, stored: Container[Buffer]) -> list[int]:
    """Follow the operand whose innermost axis leaves the fewest others to gather or scatter."""
    touched = {
        ref: None for each in nest.body for ref, _ in each.accesses() if ref.buffer in stored
    }

    def scattered(axis: int) -> int:
        return sum(ref.strides[axis] != 0 and ref.strides[axis] != 1 for ref in touched)

    own = list(range(len(nest.domain)))
    if scattered(own[-1]) == 0:
        return own
    others = [list(ref.order) for ref in touched if ref.is_dense]
    long_enough = [order for order in others if nest.domain[order[-1]] >= INNER_UNIT]
    return min([own, *long_enough], key=lambda order: scattered(order[-1]))


def _describe(ref: Ref, form: Form) -> Operand:
    space, stride = ref.buffer.space, ref.strides[-1] if ref.strides else 0
    kind = Stride.ZERO if stride == 0 else Stride.ONE if stride == 1 else Stride.ANY
    number = _literal(ref.buffer) if space is Space.LITERAL else None
    return Operand(space, ref.dtype, kind, number, form is Form.COLUMNS and ref.strides[-2] == 0)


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
