"""Add sliding windows back into the axis that they slide over: the transpose of `WINDOWS`."""

from collections.abc import Sequence
from typing import NamedTuple

from rushlight.graph.primitive import Call, Gradients, Primitive, Sizes, TensorType
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value
from rushlight.graph.views import WINDOWS, Windows


class Overlap(NamedTuple):
    windows: Windows
    #: The length of the axis that results.
    length: Sizes


class _Windowing(NamedTuple):
    """A call of `WINDOWS`, as its gradient rule sees it."""

    attrs: Windows
    types: Sequence[TensorType]
    saved: Sequence[Value] = ()
    needs: Sequence[object] = (True,)


def overlap_add(parts: Value, windows: Windows, length: int) -> Value:
    """`OVERLAP_ADD` spelt out, for use in other decompositions."""
    return _overlap_add(Overlap(windows, Sizes((length,))), parts)


def _overlap_add_type(attrs: Overlap, parts: TensorType) -> TensorType:
    axis = attrs.windows.axis
    return TensorType((*parts.shape[:axis], *attrs.length, *parts.shape[axis + 2 :]), parts.dtype)


def _overlap_add(attrs: Overlap, parts: Value) -> Value:
    (axis, size, step, dilation), (length,) = attrs
    result = _overlap_add_type(attrs, parts.type)
    if dilation == 1 and 1 < step < size and size % step == 0 and length % step == 0:
        # A step's worth of each window can be added in one pass, since those do not overlap.
        runs = parts.reshape(replaced(parts.shape, axis + 1, size // step, step))
        whole = overlap_add(runs, Windows(axis, size // step, 1, 1), length // step)
        return whole.reshape(result.shape)
    assert WINDOWS.gradient is not None
    (total,) = WINDOWS.gradient(_Windowing(attrs.windows, [result]), parts)
    assert total is not None
    return total


def _overlap_add_gradient(call: Call, g: Value) -> Gradients:
    return [WINDOWS(g, attrs=call.attrs.windows)]


OVERLAP_ADD = Primitive(
    "overlap_add", _overlap_add_type, decomposition=_overlap_add, gradient=_overlap_add_gradient
)
