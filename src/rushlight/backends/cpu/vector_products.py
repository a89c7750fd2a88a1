"""Lower the product of a matrix and a vector, which would leave a register tile nearly empty."""

import math

from rushlight.backends.cpu.chunks import along
from rushlight.backends.cpu.target import Target
from rushlight.backends.cpu.vector_kernels import MOST_RESULTS, DotProducts, ScaledLines
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.factors import batch_pair
from rushlight.compiler.refs import Ref
from rushlight.compiler.symbols import greatest, least, round_up
from rushlight.compiler.tasks import Launch
from rushlight.graph.reductions import SUM
from rushlight.graph.shapes import ceil_div, dense_strides

#: A sum of many terms is cut into parts of this length, which are added in float64.
_SPAN = 2048
_CHUNK_ELEMENTS = 1 << 15
#: A chunk has a multiple of so many results, by whether the terms of a sum are adjacent.
_UNITS = {True: 8, False: 128}


def product(target: Target, out: Emitter, matrix: Ref, vector: Ref) -> Ref:
    """From (..., results, terms) and (..., terms) to (..., results)."""
    (*batch, count, terms), pair = matrix.shape, batch_pair(matrix.shape[:-2])
    matrix = out.reshape(out.in_memory(matrix), (*pair, count, terms))
    vector = out.reshape(out.with_adjacent_last(vector), (*pair, terms))
    if terms != 1 and matrix.strides[3] != 1 and matrix.strides[2] != 1:
        matrix = out.copy(matrix)
    by_dots = terms == 1 or matrix.strides[3] == 1

    span, parts = (_SPAN, ceil_div(terms, _SPAN)) if terms > 2 * _SPAN else (terms, 1)
    domain, unit = (parts, *pair, count), _UNITS[by_dots]
    wanted = least(matrix.numel // _CHUNK_ELEMENTS, target.cores * (4 if by_dots else 1))
    cuts = greatest(ceil_div(wanted, math.prod(domain[:3])), ceil_div(count, MOST_RESULTS))
    blocks = (1, 1, 1, round_up(ceil_div(count, cuts), unit))
    extents = (
        *(terms, *domain[1:]),
        *(span, *blocks[1:]),
        *(matrix.strides[3], *matrix.strides[:3]),
        *(1, *vector.strides[:2], 0),
    )
    kernel = (DotProducts if by_dots else ScaledLines)(matrix.dtype)
    producer = Launch(kernel, (matrix, vector), extents, chunks=0)
    result = out.produce(producer, matrix.dtype, domain, blocks, (0, 0, 0, 1))
    shape = (*batch, count)
    if span is not terms:
        result = along(out, SUM, 0, out.reshape(result, (parts, math.prod(shape))), matrix.dtype)
    return result.restride(shape, dense_strides(shape))
