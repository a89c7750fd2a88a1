"""Batch, layer and group normalisation.

The first two see their input as a matrix with one column for each weight. Batch norm takes
statistics down the columns and layer norm along the rows, so the attribute is that axis: 0 or 1.

Group norm sees (examples, groups, channels of a group, positions), and its attribute is the number
of groups. It reduces the last two axes one after the other, since merging them would force a copy
of an input whose channels are stored last.
"""

import math
from collections.abc import Callable

from rushlight.graph.elementwise import copy, sqrt
from rushlight.graph.primitive import Call, Gradients, Primitive, Shape, TensorType
from rushlight.graph.value import Value

OVER_BATCH, OVER_FEATURES = 0, 1

_Formula = Callable[..., tuple[Value, ...]]


def _to_matrix(axis: int, x: Value, weight: Value) -> Value:
    if axis == OVER_BATCH:
        return x.move(1, -1).rows()
    return x.reshape((math.prod(x.shape[: -len(weight.shape)]), weight.numel))


def _from_matrix(axis: int, matrix: Value, shape: Shape) -> Value:
    if axis == OVER_BATCH:
        return matrix.reshape((shape[0], *shape[2:], shape[1])).move(-1, 1)
    return matrix.reshape(shape)


def _normalize_type(axis: int, x: TensorType, w: TensorType, *_: TensorType) -> list[TensorType]:
    shape = (1, w.numel) if axis == OVER_BATCH else (math.prod(x.shape[: -len(w.shape)]), 1)
    return [x, TensorType(shape, x.dtype), TensorType(shape, x.dtype)]


def _normalize(axis: int, x: Value, weight: Value, bias: Value, eps: Value) -> tuple[Value, ...]:
    matrix, row = _to_matrix(axis, x, weight), (weight.numel,)
    mean = matrix.mean(axis)
    deviation = matrix - mean
    variance = (deviation * deviation).mean(axis)
    # Subtracting again is cheaper than storing the deviations.
    y = (matrix - mean) * (1 / sqrt(variance + eps)) * weight.reshape(row) + bias.reshape(row)
    return _from_matrix(axis, y, x.shape), mean, variance


def _normalize_backward(
    axis: int, g: Value, x: Value, weight: Value, eps: Value, mean: Value, variance: Value
) -> tuple[Value, ...]:
    g, matrix = _to_matrix(axis, g, weight), _to_matrix(axis, x, weight)
    gain, scale = weight.reshape((weight.numel,)), 1 / sqrt(variance + eps)

    def standardised() -> Value:
        return (matrix - mean) * scale

    bias_gradient, weight_gradient = g.sum(0), (g * standardised()).sum(0)
    if axis == OVER_BATCH:
        count = g.extent(g.shape[0])
        along = standardised() * (weight_gradient / count)
        result = (g - bias_gradient / count - along) * (gain * scale)
    else:
        offset, slope = (g * gain).mean(1), (g * gain * standardised()).mean(1)
        result = (g * gain - offset - standardised() * slope) * scale
    return (
        _from_matrix(axis, result, x.shape),
        weight_gradient.reshape(weight.shape),
        bias_gradient.reshape(weight.shape),
    )


def _grouped(groups: int, x: Value) -> Value:
    return x.reshape((x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:])))


def _by_channel(statistic: Value, grouped: Value) -> Value:
    """Stored for each channel, so that the loops over groups and over channels can become one."""
    return copy(statistic.expand((*grouped.shape[:3], 1)))


def _by_group_type(groups: int, x: TensorType, *_: TensorType) -> list[TensorType]:
    statistic = TensorType((x.shape[0], groups, 1, 1), x.dtype)
    return [x, statistic, statistic]


def _by_group(groups: int, x: Value, weight: Value, bias: Value, eps: Value) -> tuple[Value, ...]:
    grouped = _grouped(groups, x)
    column = (*grouped.shape[1:3], 1)
    mean = grouped.mean(3).mean(2)
    centre = _by_channel(mean, grouped)
    deviation = grouped - centre
    variance = (deviation * deviation).mean(3).mean(2)
    gain = weight.reshape(column) / sqrt(variance + eps)
    return ((grouped - centre) * gain + bias.reshape(column)).reshape(x.shape), mean, variance


def _by_group_backward(
    groups: int, g: Value, x: Value, weight: Value, eps: Value, mean: Value, variance: Value
) -> tuple[Value, ...]:
    g, grouped = _grouped(groups, g), _grouped(groups, x)
    gain, scale = weight.reshape((*g.shape[1:3], 1)), 1 / sqrt(variance + eps)
    # One pass over the positions serves all three gradients.
    centre = _by_channel(mean, g)
    total, moment = g.sum(3), (g * (grouped - centre)).sum(3) * scale
    offset, slope = ((each * gain).mean(2) / g.extent(g.shape[3]) for each in (total, moment))
    offset, slope, scale = (_by_channel(each, g) for each in (offset, scale * slope, scale))
    result = (g * gain - offset - (grouped - centre) * slope) * scale
    return (
        result.reshape(x.shape),
        moment.sum(0).reshape(weight.shape),
        total.sum(0).reshape(weight.shape),
    )


def _define(
    name: str, infer: Callable[..., list[TensorType]], forward: _Formula, backward: _Formula
) -> Primitive:
    """Operands: input, weight, bias, epsilon. Results: output, mean, biased variance."""
    twin = Primitive(
        f"{name}_backward",
        lambda _, g, x, weight, *rest: [x, weight, weight],
        decomposition=backward,
    )

    def gradient(call: Call, g: Value, *_: None) -> Gradients:
        x, weight, _bias, *rest = call.saved
        return [*twin.several(g, x, weight, *rest, attrs=call.attrs), None]

    return Primitive(
        name,
        infer,
        decomposition=forward,
        gradient=gradient,
        saves=(0, 1, 2, 3),
        saves_results=(1, 2),
    )


NORMALIZE = _define("normalize", _normalize_type, _normalize, _normalize_backward)
NORMALIZE_GROUPS = _define("normalize_groups", _by_group_type, _by_group, _by_group_backward)
