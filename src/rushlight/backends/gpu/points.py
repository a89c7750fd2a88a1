"""Generate the work of a fused nest at one of its points. Kernels differ in how they get there."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.backends.gpu.abi import Kernel
from rushlight.compiler.kernels import NestKernel, Stride
from rushlight.compiler.refs import Space
from rushlight.graph.elementwise import Elementwise
from rushlight.graph.indexing import GATHER
from rushlight.ir.builder import Expr
from rushlight.ir.positions import dot
from rushlight.ir.types import I64, Type, in_memory, in_registers


class Points:
    def __init__(self, k: Kernel, spec: NestKernel) -> None:
        self._k, self._spec = k, spec
        self._bases = [
            k.buffer(in_memory(each.dtype)) if each.space is Space.MEMORY else k.operand()
            for each in spec.operands
        ]
        self.sizes, self.blocks = k.extents(spec.rank), k.extents(spec.rank)
        self._strides = [k.extents(spec.rank) for _ in spec.operands]
        gathers = [number for number, each in enumerate(spec.statements) if each.op is GATHER]
        self._indexed = {number: k.extents(2) for number in gathers}

    def evaluate(self, point: Sequence[Expr], product: Expr | None = None) -> dict[int, Expr]:
        """Compute and store all but the reductions. Gives each statement's value by its number."""
        values: dict[int, Expr] = {}
        for number, each in enumerate(self._spec.statements):
            arguments = [values[argument] for argument in each.arguments]
            if isinstance(each.op, Elementwise):
                values[number] = each.op.lowering(each.attrs, *arguments)
            elif each.op is GATHER:
                values[number] = self._gather(number, point, *arguments)
            elif each.op is None:
                assert each.operand is not None
                values[number] = self._read(each.operand, point, product)
        for operand, number in self._spec.stores:
            self.write(operand, point, values[number])
        return values

    def write(self, operand: int, point: Sequence[Expr], value: Expr) -> None:
        dtype = self._spec.operands[operand].dtype
        stored = value.to(in_registers(dtype)).to(in_memory(dtype))
        self._bases[operand][self._offset(operand, point)] = stored

    def _offset(self, operand: int, point: Sequence[Expr]) -> Expr:
        strides, kind = self._strides[operand], self._spec.operands[operand].stride
        outer = self._k.index(dot(point[:-1], strides))
        if kind is Stride.ZERO:
            return outer
        return outer + (point[-1] if kind is Stride.ONE else point[-1] * strides[-1])

    def _read(self, operand: int, point: Sequence[Expr], product: Expr | None) -> Expr:
        space, dtype, _, literal, _ = self._spec.operands[operand]
        base, element = self._bases[operand], in_registers(dtype)
        match space:
            case Space.LITERAL:
                assert literal is not None
                return self._k.constant(literal, element)
            case Space.SCALAR:
                return scalar(base, element)
            case Space.EXTENT:
                return base.to(element)
            case Space.IOTA:
                return (base + self._offset(operand, point).to(I64)).to(element)
            case Space.TILE:
                assert product is not None
                return product
        return base[self._offset(operand, point)].to(element)

    def _gather(self, number: int, point: Sequence[Expr], index: Expr) -> Expr:
        table, (stride, size) = self._spec.statements[number].operand, self._indexed[number]
        assert table is not None
        offset = self._offset(table, point) + clamped(index, size) * stride
        return self._bases[table][offset].to(in_registers(self._spec.operands[table].dtype))


def scalar(word: Expr, element: Type) -> Expr:
    """A Python number from its word, which holds a float's bits."""
    if element.is_float:
        return word.to(Type("signed", element.bits)).reinterpret(element)
    return word.to(element)


def clamped(index: Expr, size: Expr) -> Expr:
    """An index as a position that is in range, whatever its value."""
    return index.to(I64).at_least(0).at_most(size.to(I64) - 1).to(size.type)
