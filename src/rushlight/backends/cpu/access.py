"""Generate the reads and writes of one operand of a loop nest."""

from collections.abc import Sequence

from rushlight.backends.cpu.abi import Kernel
from rushlight.backends.cpu.pack_kernel import transposed
from rushlight.compiler.kernels import Operand, Stride
from rushlight.compiler.refs import Space
from rushlight.ir.builder import Expr
from rushlight.ir.positions import dot
from rushlight.ir.types import F64, in_memory, in_registers

#: An operand that lies across the innermost loop is transposed so much at a time.
PATCH_ROWS, PATCH_COLUMNS = 16, 128

_Range = tuple[Expr, Expr]


class Access:
    def __init__(self, k: Kernel, operand: Operand, word: Expr, strides: list[Expr]) -> None:
        self.k, self.operand, self.word, self.strides = k, operand, word, strides
        self.type = in_registers(operand.dtype)
        self._stored = in_memory(operand.dtype)
        tile = operand.space is Space.TILE
        self.base = k.scratch(self._stored) if tile else word.reinterpret(self._stored.pointer())

    def offset(self, outer: Sequence[Expr], inner: Expr) -> Expr:
        start = self.k.index(dot(outer, self.strides))
        if self.operand.stride is Stride.ZERO:
            return start
        return start + (inner if self.operand.stride is Stride.ONE else inner * self.strides[-1])

    def transpose(
        self, outer: list[Expr], rows: _Range, columns: _Range, patch: Expr, lanes: int
    ) -> None:
        """Copy some rows and columns to a patch, and from now on read them there."""
        k, ((top, bottom), (left, right)) = self.k, (rows, columns)
        corner = self.base + dot(outer, self.strides)
        with k.loop(right, start=left, step=lanes) as column:
            lines = [
                corner + (column + j).at_most(right - 1) * self.strides[-1] for j in range(lanes)
            ]
            with k.loop(bottom, start=top, step=lanes) as row:
                mask = k.first_lanes(bottom - row, lanes)
                square = transposed([(line + row).load(lanes, mask) for line in lines])
                for j, vector in enumerate(square):
                    (patch + ((row - top + j) * PATCH_COLUMNS + column - left)).store(vector)
        self.base = patch + -(top * PATCH_COLUMNS + left)
        self.strides = list(map(k.index, [*[0] * len(outer), PATCH_COLUMNS, 1]))
        self.operand = self.operand._replace(stride=Stride.ONE)

    def spread(self, offset: Expr, lanes: int) -> Expr:
        """The offset of each lane, as one number if the lanes are alike."""
        if lanes == 1 or self.operand.stride is Stride.ZERO:
            return offset
        return offset + self.k.lane_numbers(lanes) * self.strides[-1]

    def read(self, offset: Expr, lanes: int, mask: Expr | None) -> Expr:
        match self.operand.space:
            case Space.LITERAL:
                assert self.operand.literal is not None
                return self.k.constant(self.operand.literal, self.type)
            case Space.SCALAR if self.type.is_float:
                return self.word.reinterpret(F64).to(self.type)
            case Space.SCALAR | Space.EXTENT:
                return self.word.to(self.type)
            case Space.IOTA:
                return self.spread(self.word + offset, lanes).to(self.type)
        if offset.type.lanes > 1:
            return self.base.gather(offset, mask).to(self.type)
        if lanes == 1 or self.operand.stride is Stride.ZERO:
            return self.base[offset].to(self.type)
        if self.operand.stride is Stride.ONE:
            return (self.base + offset).load(lanes, mask).to(self.type)
        return self.base.gather(self.spread(offset, lanes), mask).to(self.type)

    def write(self, offset: Expr, value: Expr, lanes: int, mask: Expr | None) -> None:
        value = value.to(self.type).to(self._stored).splat(lanes)
        if lanes == 1 or self.operand.stride is Stride.ONE:
            (self.base + offset).store(value, mask)
        else:
            offsets = offset + self.k.lane_numbers(lanes) * self.strides[-1]
            self.base.scatter(offsets, value, mask)
