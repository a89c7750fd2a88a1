"""Describe a nest as a kernel that knows no extents, and a launch that supplies them.

The launch's extents are: the size of each loop; the size of a chunk along each loop; each
operand's stride along each loop; and the stride and size of each indexed axis.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Container, Sequence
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
#: The shortest loop that is worth transposing, and how many operands a kernel may transpose.
_LEAST_ACROSS, MOST_TRANSPOSED = 8, 8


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
    nest = _canonical(nest, stored, strategy)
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

    across = _transposable(nest) if strategy.transposes else set()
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


def _canonical(nest: Nest, stored: Container[Buffer], strategy: Strategy) -> Nest:
    """The nest with its loops in the order that its kernel expects, and no needless ones."""
    order, form = list(range(len(nest.domain))), nest.form
    touched = list(
        {x: None for each in nest.body for x, _ in each.accesses() if x.buffer in stored}
    )
    if nest.producer is not None:
        order = [axis for axis in order[:-2] if not is_one(nest.domain[axis])] + order[-2:]
    elif nest.axis is not None and form is not Form.SCATTER:
        order.remove(nest.axis)
        if strategy.transposes and form is Form.ROWS and order and _lies_across(nest, touched):
            form = Form.ROWS_ACROSS
        order.insert(len(order) - (form is not Form.ROWS), nest.axis)
    elif form is Form.MAP and len(order) > 1:
        order = _best_order(nest, touched)
        if strategy.transposes:
            order = _for_transposing(nest, touched, order)
    result = with_loops(nest, [Loop(axis, nest.domain[axis]) for axis in order])
    result.form = form
    result.blocks = nest.blocks and tuple(nest.blocks[axis] for axis in order)
    return result


def _scattered(touched: Sequence[Ref], axis: int) -> list[Ref]:
    """The operands that vectors along an axis would have to gather or scatter."""
    return [ref for ref in touched if ref.strides[axis] != 0 and ref.strides[axis] != 1]


def _lies_across(nest: Nest, touched: Sequence[Ref]) -> bool:
    """Whether a reduction reads better along the innermost loop that it keeps."""
    assert nest.axis is not None
    kept = max(axis for axis in range(len(nest.domain)) if axis != nest.axis)
    results = [each.target for each in nest.body if not each.target_is_pointwise]
    if len(results) > MOST_TRANSPOSED:
        return False
    others = [ref for ref in touched if all(ref is not each for each in results)]
    fewer = len(_scattered(others, kept)) < len(_scattered(others, nest.axis))
    return fewer and nest.domain[kept] >= _LEAST_ACROSS


def _best_order(nest: Nest, touched: Sequence[Ref]) -> list[int]:
    """Follow the operand whose innermost axis leaves the fewest others to gather or scatter."""
    own = list(range(len(nest.domain)))
    if not _scattered(touched, own[-1]):
        return own
    others = [list(ref.order) for ref in touched if ref.is_dense]
    long_enough = [order for order in others if nest.domain[order[-1]] >= INNER_UNIT]
    choices = [own, *long_enough] if nest.domain[-1] >= _LEAST_ACROSS else [*long_enough, own]
    return min(choices, key=lambda order: len(_scattered(touched, order[-1])))


def _for_transposing(nest: Nest, touched: Sequence[Ref], order: list[int]) -> list[int]:
    """Put next to the innermost loop the one along which a gathered operand has no gaps."""
    for ref in _scattered(touched, order[-1]):
        for axis in order[:-1]:
            if ref.strides[axis] == 1 and nest.domain[axis] >= _LEAST_ACROSS:
                return [*(each for each in order[:-1] if each != axis), axis, order[-1]]
    return order


def _transposable(nest: Nest) -> set[Ref]:
    """The operands that are only read, point by point, and lie across the innermost loop."""
    if nest.form is not Form.MAP or nest.producer or len(nest.domain) < 2:
        return set()
    accesses = [pair for each in nest.body for pair in each.accesses()]
    barred = {*nest.writes(), *(ref.buffer for ref, pointwise in accesses if not pointwise)}
    candidates = [
        ref
        for ref, _ in accesses
        if ref.buffer.space is Space.MEMORY and ref.buffer not in barred and ref.dtype.itemsize == 4
    ]
    found = [ref for ref in _scattered(candidates, -1) if ref.strides[-2] == 1]
    is_large = found and nest.domain[-2] >= _LEAST_ACROSS and nest.domain[-1] >= _LEAST_ACROSS
    return set(found[:MOST_TRANSPOSED]) if is_large else set()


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
