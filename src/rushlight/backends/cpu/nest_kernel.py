"""Generate the kernel for a fused loop nest: elementwise work, gathers, scatters, reductions.

A chunk is a box of the nest's points. The innermost loop runs in whole vectors and then masked
ones, so an element is computed by the same instructions wherever it falls.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from rushlight.backends.cpu.abi import SCRATCH_BYTES, Kernel
from rushlight.backends.cpu.access import PATCH_COLUMNS, PATCH_ROWS, Access
from rushlight.backends.cpu.chunks import COLUMN_BLOCK
from rushlight.backends.cpu.target import Target
from rushlight.compiler.kernels import NestKernel, Statement, Stride
from rushlight.compiler.refs import Space
from rushlight.compiler.tasks import Form
from rushlight.graph.elementwise import Elementwise
from rushlight.graph.indexing import GATHER, SCATTER, SCATTERS
from rushlight.graph.reductions import Reduction
from rushlight.ir.builder import Expr, Variable, fold_strands
from rushlight.ir.function import Function
from rushlight.ir.positions import divide, dot
from rushlight.ir.types import I64, in_memory, in_registers

#: So many values are summed in their own precision before the sum moves to the wider accumulator.
_RUN = 16
#: How many points ahead an indexed row is fetched.
_PREFETCH_DISTANCE = 12
_LINE_BYTES = 64
#: A kernel with more multiply-adds than this has work enough, and would take long to compile.
_MOST_WIDENED = 128


def generate(spec: NestKernel, target: Target) -> Function:
    # A long chain of dependent instructions leaves the processor waiting, unless another runs
    # beside it. Only the vector maths use `fma`, and a sum down columns is such a chain too.
    if spec.form in (Form.COLUMNS, Form.ROWS_ACROSS):
        return _Generator(spec, target, abreast=2).function()
    function = _Generator(spec, target, abreast=1).function()
    chained = sum(each.op == "fma" for each in function.instructions())
    if spec.form is Form.SCATTER or not 0 < chained <= _MOST_WIDENED:
        return function
    return _Generator(spec, target, abreast=2 if target.vector_bytes == 64 else 4).function()


class _Lanes(NamedTuple):
    """Neighbouring points of the innermost loop."""

    at: Expr
    width: int
    mask: Expr | None = None


class _Generator:
    def __init__(self, spec: NestKernel, target: Target, abreast: int) -> None:
        self.spec, self.k = spec, Kernel()
        k = self.k
        words = k.words(len(spec.operands))
        self.sizes, self.blocks = k.words(spec.rank), k.words(spec.rank)
        self.accesses = [
            Access(k, operand, word, k.words(spec.rank))
            for operand, word in zip(spec.operands, words, strict=True)
        ]
        self.indexed = {
            number: k.words(2)
            for number, each in enumerate(spec.statements)
            if each.op and each.operand is not None and not isinstance(each.op, Reduction)
        }
        self.box = k.box(self.sizes, self.blocks)
        for access in self.accesses:
            if access.operand.space is Space.TILE:  # a tile holds only this chunk's box
                access.base += -k.index(dot([start for start, _ in self.box], access.strides))
        self.reductions = [
            (each, each.op) for each in spec.statements if isinstance(each.op, Reduction)
        ]
        # The width is the same for all types, so that fusion cannot change the order of a sum.
        self.lanes = target.lanes(4) if self._vectorises() else 1
        self.widest = self.lanes * abreast if self.lanes > 1 else 1

    def function(self) -> Function:
        if not self.box:
            self._point([], _Lanes(self.k.index(0), 1))
        elif self.spec.form is Form.ROWS:
            self._rows()
        elif self.spec.form in (Form.COLUMNS, Form.ROWS_ACROSS):
            self._columns(strands=1 if self.spec.form is Form.COLUMNS else self.lanes)
        elif any(each.stride is Stride.ACROSS for each in self.spec.operands):
            self._transposing()
        else:
            with self._loops(self.box[:-1]) as outer:
                self._line(outer, *self.box[-1])
        return self.k.function

    def _vectorises(self) -> bool:
        """Lanes of a scatter must not meet, so they need one index and distinct elements."""
        if self.spec.form is not Form.SCATTER:
            return self.spec.rank > 0
        scatter = self.spec.statements[-1]
        return self.spec.axis != self.spec.rank - 1 and scatter.arguments[0] in self._uniform()

    def _uniform(self) -> set[int]:
        """The statements whose value does not change along the innermost loop."""
        found: set[int] = set()
        for number, each in enumerate(self.spec.statements):
            moves = each.operand is not None and (
                self.spec.operands[each.operand].stride is not Stride.ZERO
            )
            pure = each.op is None or each.op is GATHER or isinstance(each.op, Elementwise)
            if pure and not moves and found.issuperset(each.arguments):
                found.add(number)
        return found

    # Loops

    @contextmanager
    def _loops(self, box: Sequence[tuple[Expr, Expr]]) -> Iterator[list[Expr]]:
        with ExitStack() as loops:
            yield [loops.enter_context(self.k.loop(stop, start=start)) for start, stop in box]

    def _sweep(self, start: Expr, stop: Expr, body: Callable[[_Lanes], object]) -> None:
        """Call `body` for whole vectors of the innermost loop, and under a mask for the rest."""
        k, lanes = self.k, self.lanes
        whole = stop - ((stop - start) & (self.widest - 1))
        with k.loop(whole, start=start, step=self.widest) as at:
            body(_Lanes(at, self.widest))
        if lanes > 1:
            with k.loop(stop, start=whole, step=lanes) as at:
                body(_Lanes(at, lanes, k.first_lanes(stop - at, lanes)))

    def _line(self, outer: list[Expr], start: Expr, stop: Expr) -> None:
        self._prefetch(outer)
        fixed = self._invariants(outer)
        self._sweep(start, stop, lambda lanes: self._point(outer, lanes, fixed))

    def _transposing(self) -> None:
        #   for each patch:  transpose the operands that lie across;  for each of its rows: ...
        k, ((top, bottom), (left, right)) = self.k, self.box[-2:]
        across = [each for each in self.accesses if each.operand.stride is Stride.ACROSS]
        with (
            self._loops(self.box[:-2]) as outer,
            k.loop(right, start=left, step=PATCH_COLUMNS) as column,
            k.loop(bottom, start=top, step=PATCH_ROWS) as first,
        ):
            last = (first + PATCH_ROWS).at_most(bottom)
            end = (column + PATCH_COLUMNS).at_most(right)
            for number, access in enumerate(across):
                patch = k.scratch(access.base.pointee, 4 * PATCH_ROWS * PATCH_COLUMNS * number)
                access.transpose(outer, (first, last), (column, end), patch, self.lanes)
            with k.loop(last, start=first) as row:
                self._line([*outer, row], column, end)

    def _rows(self) -> None:
        #   for each row:  for each run of vectors:  total += widen(sum of the run)
        #                  result = the lanes of total, combined pairwise
        k, (start, stop) = self.k, self.box[-1]
        with self._loops(self.box[:-1]) as outer:
            fixed = self._invariants(outer)
            totals = self._accumulators(self.lanes, wide=True)
            with k.loop(stop, start=start, step=_RUN * self.lanes) as first:
                runs = self._accumulators(self.lanes, wide=False)
                self._sweep(
                    first,
                    (first + _RUN * self.lanes).at_most(stop),
                    lambda lanes: self._accumulate(runs, self._point(outer, lanes, fixed), lanes),
                )
                for (_, op), total, run in zip(self.reductions, totals, runs, strict=True):
                    total.value = op.combine(total.value, run.value.to(total.value.type.scalar))
            part = divide(start, self.blocks[-1])
            for (statement, op), total in zip(self.reductions, totals, strict=True):
                result = self._special(statement)
                offset = k.index(dot([*outer, part], result.strides))
                result.write(offset, total.value.fold(op.combine), 1, None)

    def _columns(self, strands: int) -> None:
        #   for each run of rows:  for each vector of columns:  totals[columns] += widen(run's sum)
        # A run is short enough for its rows to stay in cache while the columns go by. To follow
        # the order of `_rows`, rows take turns among strands, each with totals of its own.
        k, lanes = self.k, self.lanes
        (top, bottom), (left, right) = self.box[-2:]
        width = (right - left + (lanes - 1)) & -lanes
        starts = [8 * COLUMN_BLOCK * strands * i for i in range(len(self.reductions))]
        assert starts[-1] + 8 * COLUMN_BLOCK * strands <= SCRATCH_BYTES
        totals = [
            k.scratch(in_memory(op.accumulator(each.attrs)), start) + -left
            for start, (each, op) in zip(starts, self.reductions, strict=True)
        ]

        def so_far(number: int, at: Expr, count: int) -> Expr:
            each, op = self.reductions[number]
            return (totals[number] + at).load(count).to(in_registers(op.accumulator(each.attrs)))

        def add_run(outer: list[Expr], first: Expr, strand: Expr, points: _Lanes) -> None:
            runs, at = self._accumulators(points.width, wide=False), points.at + strand * width
            stop = (first + _RUN * strands).at_most(bottom)
            with k.loop(stop, start=first + strand, step=strands) as row:
                later = row + (_RUN if strands == 1 else 1)
                self._fetch([*outer, later.at_most(self.sizes[-2] - 1)], points)
                self._accumulate(
                    runs, self._point([*outer, row], points), points._replace(mask=None)
                )
            for number, ((_, op), run) in enumerate(zip(self.reductions, runs, strict=True)):
                total = so_far(number, at, points.width)
                combined = op.combine(total, run.value.to(total.type.scalar))
                (totals[number] + at).store(combined.to(totals[number].pointee))

        def finish(outer: list[Expr], at: Expr) -> None:
            for number, (each, op) in enumerate(self.reductions):
                parts = [so_far(number, at + width * strand, lanes) for strand in range(strands)]
                total, result = fold_strands(parts, op.combine), self._special(each)
                offset = result.offset([*outer, divide(top, self.blocks[-2])], at)
                result.write(offset, total, lanes, k.first_lanes(right - at, lanes))

        with self._loops(self.box[:-2]) as outer:
            with k.loop(strands) as strand, k.loop(right, start=left, step=lanes) as at:
                for total, initial in zip(
                    totals, self._accumulators(lanes, wide=True), strict=True
                ):
                    (total + (at + strand * width)).store(initial.value.to(total.pointee))
            with k.loop(bottom, start=top, step=_RUN * strands) as first, k.loop(strands) as strand:
                self._sweep(left, right, lambda points: add_run(outer, first, strand, points))
            with k.loop(right, start=left, step=lanes) as at:
                finish(outer, at)

    # Reductions

    def _special(self, statement: Statement) -> Access:
        assert statement.operand is not None
        return self.accesses[statement.operand]

    def _accumulators(self, lanes: int, *, wide: bool) -> list[Variable]:
        found = []
        for each, op in self.reductions:
            dtype = op.accumulator(each.attrs) if wide else each.attrs
            identity = self.k.constant(op.identity(dtype), in_registers(dtype).vector(lanes))
            found.append(Variable(identity))
        return found

    def _accumulate(self, runs: list[Variable], values: dict[int, Expr], lanes: _Lanes) -> None:
        """Values that are wider than their run join it one vector after the other."""
        for (each, op), run in zip(self.reductions, runs, strict=True):
            combined, new = run.value, values[each.arguments[0]].splat(lanes.width)
            width = combined.type.lanes
            for first in range(0, lanes.width, width):
                combined = op.combine(combined, new.shuffle(new, range(first, first + width)))
            run.value = combined if lanes.mask is None else lanes.mask.select(combined, run.value)

    # Points

    def _invariants(self, outer: list[Expr]) -> dict[int, Expr]:
        """The uniform statements, computed ahead: LLVM cannot tell that no store changes them."""
        values: dict[int, Expr] = {}
        for number in sorted(self._uniform()):
            values[number] = self._statement(number, values, outer, _Lanes(self.k.index(0), 1))
        return values

    def _point(
        self, outer: list[Expr], lanes: _Lanes, fixed: dict[int, Expr] | None = None
    ) -> dict[int, Expr]:
        values = dict(fixed or {})
        for number, each in enumerate(self.spec.statements):
            if number not in values and not isinstance(each.op, Reduction):
                values[number] = self._statement(number, values, outer, lanes)

        def store(mask: Expr | None) -> None:
            for operand, number in self.spec.stores:
                access = self.accesses[operand]
                access.write(access.offset(outer, lanes.at), values[number], lanes.width, mask)

        if lanes.mask is None or self.widest == self.lanes:
            store(lanes.mask)
            return values
        with self.k.when(lanes.mask.lane(lanes.width - 1)):  # masked stores can be very slow
            store(None)
        with self.k.otherwise():
            store(lanes.mask)
        return values

    def _statement(
        self, number: int, values: dict[int, Expr], outer: list[Expr], points: _Lanes
    ) -> Expr:
        statement, (at, lanes, mask) = self.spec.statements[number], points
        arguments = [values[each] for each in statement.arguments]
        if isinstance(statement.op, Elementwise):
            width = max(each.type.lanes for each in arguments)
            return statement.op.lowering(statement.attrs, *(x.splat(width) for x in arguments))
        access = self._special(statement)
        offset = access.offset(outer, at)
        if statement.op is None:
            return access.read(offset, lanes, mask)
        if arguments[0].type.lanes > 1:
            offset = access.spread(offset, lanes)
        offset = offset + self._displacement(number, arguments[0])
        if statement.op is GATHER:
            return access.read(offset, lanes, mask)
        new = arguments[1]
        if statement.op is not SCATTER:
            new = SCATTERS[statement.op](access.read(offset, lanes, mask), new.splat(lanes))
        access.write(offset, new, lanes, mask)
        return new

    def _displacement(self, number: int, index: Expr) -> Expr:
        stride, size = self.indexed[number]
        return index.to(I64).at_least(0).at_most(size - 1) * stride

    def _fetch(self, outer: list[Expr], lanes: _Lanes) -> None:
        """Start fetching some points' operands. A processor cannot foresee a walk down columns."""
        results = {each.operand for each, _ in self.reductions}
        for access in (x for n, x in enumerate(self.accesses) if n not in results):
            operand = access.operand
            if (
                operand.space is Space.MEMORY
                and operand.stride is Stride.ONE
                and not operand.is_row
            ):
                for lane in range(0, lanes.width, _LINE_BYTES // operand.dtype.itemsize):
                    (access.base + access.offset(outer, lanes.at + lane)).prefetch()

    def _prefetch(self, outer: list[Expr]) -> None:
        """Start fetching the rows that an index names a little further on."""
        for number in self.indexed if outer else ():
            statement = self.spec.statements[number]
            index = self.spec.statements[statement.arguments[0]]
            if index.op is None and statement.arguments[0] in self._uniform():
                row = (outer[-1] + _PREFETCH_DISTANCE).at_most(self.box[-2][1] - 1)
                ahead, start = [*outer[:-1], row], self.box[-1][0]
                later = self._statement(statement.arguments[0], {}, ahead, _Lanes(start, 1))
                table = self._special(statement)
                offset = table.offset(ahead, start) + self._displacement(number, later)
                (table.base + offset).prefetch()
