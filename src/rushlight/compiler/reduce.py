"""Lower a reduction to nests that each reduce one axis.

The order in which elements are combined follows from the logical shape alone: neither from the
operand's layout, nor from what the nest later fuses with, nor from the number of threads.
"""

import math

from rushlight import dtypes
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.refs import Ref
from rushlight.compiler.symbols import greatest
from rushlight.compiler.tasks import Assign, Form, Nest
from rushlight.graph.primitive import Shape
from rushlight.graph.reductions import Reduction
from rushlight.graph.shapes import ceil_div, replaced

#: The most results that one chunk accumulates side by side.
COLUMN_BLOCK = 1024
#: With fewer independent pieces than this, the reduced axis is shared out too.
_ENOUGH_PIECES = 16
_MOST_PARTS = 32
_LEAST_PART_ELEMENTS = 16384


def reduce(out: Emitter, op: Reduction, axes: Shape, source: Ref) -> Ref:
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(source.shape))
    if source.numel == 0:
        return out.fill(out.allocate(source.dtype, shape), op.identity(source.dtype))
    # Without its unit axes, the shape is a sequence of kept axes and of reduced runs.
    sizes: list[int] = []
    reduced: list[int] = []
    for axis, size in enumerate(source.shape):
        if size == 1:
            continue
        if axis in axes and reduced and reduced[-1] == len(sizes) - 1:
            sizes[-1] = sizes[-1] * size
            continue
        reduced += [len(sizes)] if axis in axes else []
        sizes.append(size)
    if not reduced:
        return out.copy(source)
    dtype, result = source.dtype, out.reshape(source, tuple(sizes))
    for axis in reversed(reduced):
        result = along(
            out, op, axis, result, dtype if axis == reduced[0] else op.accumulator(dtype)
        )
    return out.reshape(result, shape)


def along(out: Emitter, op: Reduction, axis: int, source: Ref, dtype: dtypes.dtype) -> Ref:
    """Reduce one axis, which the result lacks."""
    length, outer = source.shape[axis], math.prod(source.shape[:axis])
    inner = math.prod(source.shape[axis + 1 :])
    unit = 64 if inner == 1 else 16
    span = greatest(ceil_div(length, _MOST_PARTS), ceil_div(_LEAST_PART_ELEMENTS, outer * inner))
    span = ceil_div(span, unit) * unit
    if outer * ceil_div(inner, COLUMN_BLOCK) < _ENOUGH_PIECES and length > greatest(
        span, _MOST_PARTS
    ):
        parts = _partial_results(out, op, axis, source, span, op.accumulator(source.dtype))
        source, axis = parts, 0
    return _partial_results(out, op, axis, source, source.shape[axis], dtype).drop(0)


def _partial_results(
    out: Emitter, op: Reduction, axis: int, source: Ref, span: int, dtype: dtypes.dtype
) -> Ref:
    """The result for each `span` of the axis, stacked along a new first axis."""
    parts = 1 if span is source.shape[axis] else ceil_div(source.shape[axis], span)
    result = out.allocate(dtype, (parts, *replaced(source.shape, axis)))
    strides = list(result.strides[1:])
    strides.insert(axis, result.strides[0])
    form = Form.ROWS if math.prod(source.shape[axis + 1 :]) == 1 else Form.COLUMNS
    assign = Assign(result.restride(source.shape, strides), op, source.dtype, (source,))
    kept = [each for each in source.order if each != axis]
    out.nest(Nest(source.shape, [assign], form, axis, span), [axis, *kept])
    return result
