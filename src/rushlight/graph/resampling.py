"""Weighted sums of a few neighbours along one axis: what resizes an image."""

from rushlight.graph.elementwise import where
from rushlight.graph.indexing import gather
from rushlight.graph.primitive import Call, Gradients, Primitive, TensorType
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value

#: Up to this many taps, the sum is spelt out as elementwise work that fuses into one kernel.
_UNROLLED_TAPS = 8


def _resample(axis: int, x: Value, sources: Value, weights: Value, *_: Value) -> Value:
    taps, count = sources.shape
    ones = (1,) * len(x.shape)

    def weighted(x: Value, axis: int, index: Value, weight: Value) -> Value:
        # An unused tap must add nothing, even beside an infinity.
        return where(index < 0, 0, gather(x, axis, index) * weight)

    if taps <= _UNROLLED_TAPS:
        line = replaced(ones, axis, count)
        first, *rest = (
            weighted(x, axis, *(each.select(0, tap).reshape(line) for each in (sources, weights)))
            for tap in range(taps)
        )
        return sum(rest, first)
    table = replaced(ones, axis, taps, count)
    spread = x.reshape(replaced(x.shape, axis, 1, x.shape[axis]))
    terms = weighted(spread, axis + 1, sources.reshape(table), weights.reshape(table))
    return terms.sum(axis).reshape(replaced(x.shape, axis, count)).cast(x.dtype)


def _resample_gradient(call: Call, g: Value) -> Gradients:
    forward, transposed = call.saved[:2], call.saved[2:]
    return [RESAMPLE(g, *transposed, *forward, attrs=call.attrs), None, None, None, None]


#: The product of one axis (the attribute) with a sparse matrix, which is two (taps, results)
#: tables: the positions that are read, or -1 for none, and their weights. Where a gradient may
#: be wanted, the tables of the transposed matrix follow, so that it needs no scatter.
RESAMPLE = Primitive(
    "resample",
    lambda axis, x, sources, *_: TensorType(replaced(x.shape, axis, sources.shape[1]), x.dtype),
    decomposition=_resample,
    gradient=_resample_gradient,
    saves=(1, 2, 3, 4),
    work=lambda axis, x, sources, *_: x.numel // x.shape[axis] * sources.numel,
)
