"""Generate the kernels for the product of a matrix and a vector, which read the matrix only once.

A sum is split into *strands*, as many as a vector has lanes: term i joins strand i modulo that
number, and the strands are then combined by halving. Either layout of the matrix can follow this
order at full speed, so the two kernels give the same bits.

    chunk: (part of the terms, batch, batch, block of results), left in scratch memory
"""

from typing import NamedTuple

from rushlight import dtypes
from rushlight.backends.cpu.abi import Kernel
from rushlight.backends.cpu.target import Target
from rushlight.ir.builder import Expr, Variable, fold_strands
from rushlight.ir.function import Function
from rushlight.ir.positions import dot
from rushlight.ir.types import in_memory

MOST_RESULTS = 2048
#: So many lines of the matrix are read side by side.
_STREAMS = 8
#: Scratch memory holds the results, and then a row of sums for each strand.
_PITCH = MOST_RESULTS + 16


class _Chunk:
    def __init__(self, dtype: dtypes.dtype, target: Target) -> None:
        k = self.k = Kernel()
        element, self.lanes = in_memory(dtype), target.lanes(dtype.itemsize)
        matrix, vector = k.pointer(element), k.pointer(element)
        sizes, blocks, matrix_strides, vector_strides = (k.words(4) for _ in range(4))
        box = k.box(sizes, blocks)
        corner = [start for start, _ in box]
        self.matrix = matrix + dot(corner, matrix_strides)
        self.vector = vector + dot(corner, vector_strides)
        self.term_stride, self.result_stride = matrix_strides[0], matrix_strides[-1]
        self.terms, self.count = (stop - start for start, stop in (box[0], box[-1]))
        self.results, self.zero = k.scratch(element), k.constant(0, element.vector(self.lanes))


class DotProducts(NamedTuple):
    """For a matrix in which the terms of a sum are adjacent. A strand is a lane."""

    dtype: dtypes.dtype

    def generate(self, target: Target) -> Function:
        c = _Chunk(self.dtype, target)
        k, lanes = c.k, c.lanes
        whole = c.terms & -lanes
        with k.loop(c.count, step=_STREAMS) as first:
            rows = [(first + r).at_most(c.count - 1) * c.result_stride for r in range(_STREAMS)]
            sums = [(c.matrix + row, Variable(c.zero)) for row in rows]
            with k.loop(whole, step=lanes) as i:
                x = (c.vector + i).load(lanes)
                for line, total in sums:
                    total.value = k.fma((line + i).load(lanes), x, total.value)
            with k.when(whole < c.terms):
                mask = k.first_lanes(c.terms - whole, lanes)
                x = (c.vector + whole).load(lanes, mask)
                for line, total in sums:
                    more = k.fma((line + whole).load(lanes, mask), x, total.value)
                    total.value = mask.select(more, total.value)
            for r, (_, total) in enumerate(sums):
                c.results[first + r] = total.value.fold(Expr.__add__)
        return k.function


class ScaledLines(NamedTuple):
    """For a matrix in which neighbouring results have adjacent terms. A strand is a row of sums."""

    dtype: dtypes.dtype

    def generate(self, target: Target) -> Function:
        c = _Chunk(self.dtype, target)
        k, lanes = c.k, c.lanes
        strands = c.results + _PITCH

        def add_terms(sums: Expr, first: Expr, count: int) -> None:
            terms = [first + n * lanes for n in range(count)]
            lines = [(c.matrix + i * c.term_stride, c.vector[i].splat(lanes)) for i in terms]

            def add(at: Expr, mask: Expr | None) -> None:
                total = (sums + at).load(lanes)
                for line, x in lines:
                    total = k.fma((line + at).load(lanes, mask), x, total)
                (sums + at).store(total)

            k.sweep(k.index(0), c.count, lanes, add)

        with k.loop(lanes) as strand, k.loop(c.count, step=lanes) as at:
            (strands + (strand * _PITCH + at)).store(c.zero)
        grouped = c.terms & -(_STREAMS * lanes)
        with k.loop(grouped, step=_STREAMS * lanes) as first, k.loop(lanes) as strand:
            add_terms(strands + strand * _PITCH, first + strand, _STREAMS)
        with k.loop(c.terms, start=grouped) as i:
            add_terms(strands + (i & (lanes - 1)) * _PITCH, i, 1)
        with k.loop(c.count, step=lanes) as at:
            sums = [(strands + (at + strand * _PITCH)).load(lanes) for strand in range(lanes)]
            total = fold_strands(sums, Expr.__add__)
            (c.results + at).store(total)
        return k.function
