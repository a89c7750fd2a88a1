"""Translations of numbers, elementwise primitives and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from rushlight import dtypes
from rushlight.graph import activations, elementary, elementwise as ew, random, reductions, sources
from rushlight.graph.elementwise import where
from rushlight.graph.formulas import CHEBYSHEV, clenshaw
from rushlight.graph.ordering import ARGSORT, CUMSUM
from rushlight.graph.primitive import Primitive, Shape, TensorType
from rushlight.graph.shapes import replaced
from rushlight.graph.value import Value
from rushlight.graph.views import RESHAPE, WINDOWS
from rushlight.onnx._graph import Graph, Rule, Term, element_type
from rushlight.onnx._sizes import Size

#: The bits that one uniform float32 holds.
_FLOAT_BITS = 24


def widened(op: Primitive, rule: Rule) -> Rule:
    """Compute on truth values and short integers as int32, for which runtimes have kernels."""

    def translate(g: Graph, attrs: Any, *operands: Term) -> Any:
        dtype = operands[-1].dtype
        if dtype.is_inexact or dtype.itemsize >= 4:
            return rule(g, attrs, *operands)
        first = op is ew.where  # its condition stays as it is
        wide = [x.cast(dtypes.int32) if x.dtype is dtype else x for x in operands[first:]]
        result: Any = op.infer(attrs, *(each.type for each in operands))
        return op(*operands[:first], *wide, attrs=attrs).cast(result.dtype)

    return translate


def number_in(term: Term) -> Any:
    """The number or `Size` that a value is, or None if it is computed from data."""
    op, attrs, _ = term.origin
    return attrs[1] if op is sources.LITERAL else attrs[1][0] if op is sources.EXTENT else None


def known(term: Term) -> Any:
    """The number that a value is in every run, or None."""
    number = number_in(term)
    return None if isinstance(number, Size) else number


def _named(op_type: str, **attributes: int) -> Rule:
    return lambda g, _, *operands: g.emit(op_type, *operands, **attributes)


def _formula(function: Callable[..., Value | None]) -> Rule:
    return lambda g, _, *operands: function(*operands)


def _for_float32(op_type: str) -> Rule:
    return lambda g, _, x: g.emit(op_type, x) if x.dtype is dtypes.float32 else None


def _bitwise(logical: str) -> Rule:
    def translate(g: Graph, _: None, *operands: Term) -> str:
        is_logical = operands[0].dtype is dtypes.bool
        return g.emit(logical if is_logical else f"Bitwise{logical}", *operands)

    return translate


def _extremum(op_type: str) -> Rule:
    def translate(g: Graph, _: None, x: Term, y: Term) -> Any:
        if x.dtype.is_floating_point or g.opset >= 12:
            return g.emit(op_type, x, y)
        return where(x < y if op_type == "Max" else y < x, y, x)

    return translate


def _iota(g: Graph, attrs: tuple[dtypes.dtype, Shape]) -> str:
    ends = (g.number(each, dtypes.int64) for each in (0, attrs[1][0], 1))
    steps = g.emit("Range", *ends)
    return steps if attrs[0] is dtypes.int64 else g.emit("Cast", steps, to=element_type(attrs[0]))


def _cast(g: Graph, dtype: dtypes.dtype, x: Term) -> Any:
    if ew.is_short_integer(dtype) and x.dtype.is_floating_point:
        return x.cast(dtypes.int64).cast(dtype)
    return g.emit("Cast", x, to=element_type(dtype))


def _subtract(g: Graph, _: None, x: Term, y: Term) -> Any:
    # Runtimes fold a sum into the convolution before it, but not batch norm's difference.
    is_stored = y.origin[0] is RESHAPE and y.origin[2][0].name in g.initializers
    return x + -y if is_stored and y.dtype.is_floating_point else g.emit("Sub", x, y)


def _fmod(g: Graph, _: None, x: Term, y: Term) -> Any:
    if x.dtype.is_floating_point:
        return g.emit("Mod", x, y, fmod=1)
    return x - x / y * y  # runtimes may take integers through float64


def _has_other_sign(rest: Value, y: Value) -> Value:
    return rest.differs(0) & (rest < 0).differs(y < 0)


def _remainder(g: Graph, _: None, x: Term, y: Term) -> Any:
    if not x.dtype.is_floating_point:
        return g.emit("Mod", x, y)
    rest = ew.fmod(x, y)
    return where(_has_other_sign(rest, y), rest + y, rest)


def _floor_divide(x: Value, y: Value) -> Value:
    if not x.dtype.is_floating_point:
        return (x - ew.remainder(x, y)) / y
    rest = ew.fmod(x, y)
    whole = ew.rint((x - rest) / y) - _has_other_sign(rest, y).cast(x.dtype)
    return where(y.equals(0), x / y, whole)


def _shift(scale: Primitive) -> Callable[[Term, Term], Value | None]:
    def shifted(x: Term, y: Term) -> Value | None:
        bits = known(y)
        fits = bits is not None and 0 <= bits < 8 * x.dtype.itemsize - 1
        return scale(x, x.literal(1 << bits)) if fits else None

    return shifted


def _power(g: Graph, _: None, x: Term, y: Term) -> Any:
    if x.dtype.is_floating_point:
        return g.emit("Pow", x, y)
    # By squaring, since runtimes take integers through float64. Past six bits all but ±1 overflow.
    bits: Value = where((y < 0) | (y > 63), ew.remainder(y, 2) + 62, y)
    result, square = x.literal(1), ew.copy(x)
    for _bit in range(6):
        result = where(ew.remainder(bits, 2).equals(1), result * square, result)
        bits, square = bits / 2, square * square
    return where((y < 0) & ew.absolute(x).differs(1), 0, result)


def _expm1(x: Value) -> Value:
    grown = ew.exp(x)
    return where(ew.absolute(x) < 0.5, ew.tanh(x * 0.5) * (grown + 1), grown - 1)


def _log1p(x: Value) -> Value:
    # The quotient makes up for what rounding took from the sum.
    total = x + 1
    is_itself = total.equals(1) | total.equals(math.inf)
    return where(is_itself, x, ew.log(total) * (x / (total - 1)))


def _copysign(x: Value, y: Value) -> Value:
    return ew.absolute(x) * where((y < 0) | (1 / y < 0), -1, x.literal(1))


def _gelu(approximate: str) -> Rule:
    return lambda g, _, x: g.emit("Gelu", x, approximate=approximate) if g.opset >= 20 else None


def _with_alpha(op_type: str) -> Rule:
    def translate(g: Graph, _: None, x: Term, alpha: Term) -> str | None:
        is_native = known(alpha) is not None and x.dtype is dtypes.float32
        return g.emit(op_type, x, alpha=float(known(alpha))) if is_native else None

    return translate


def _random_bits(g: Graph, width: int, positions: Term) -> Value:
    holder = dtypes.int32 if width < 32 else dtypes.int64
    if width > _FLOAT_BITS:
        high, low = (random.bits(positions, attrs=n) for n in (width - _FLOAT_BITS, _FLOAT_BITS))
        return high.cast(holder) * (1 << _FLOAT_BITS) + low.cast(holder)
    drawn = g.emit("RandomUniformLike", positions.cast(dtypes.float32))
    scaled = Term(g, drawn, TensorType(positions.shape, dtypes.float32)) * (1 << width)
    return ew.minimum(scaled, (1 << width) - 1).cast(holder)


def _reduction(op_type: str, axes_are_inputs_from: int = 18) -> Rule:
    def translate(g: Graph, axes: Shape, x: Term) -> Any:
        if not axes:
            return x
        if g.opset >= axes_are_inputs_from:
            return g.emit(op_type, x, g.integers(axes))
        return g.emit(op_type, x, axes=list(axes))

    return translate


def _sum(g: Graph, axes: Shape, x: Term) -> Any:
    """A sum within windows is a pooling, which needs no copy of each window."""
    op, windows, operands = x.origin
    is_pooling = op is WINDOWS and axes == (windows.axis + 1,) and windows.dilation == 1
    if not is_pooling or x.dtype is not dtypes.float32:
        return _reduction("ReduceSum", 13)(g, axes, x)
    shape, axis = operands[0].shape, windows.axis
    image = math.prod(shape[:axis]), 1, shape[axis], math.prod(shape[axis + 1 :])
    planes = operands[0].reshape(image)
    means = g.emit("AveragePool", planes, kernel_shape=[windows.size, 1], strides=[windows.step, 1])
    pooled = Term(g, means, TensorType(replaced(image, 2, x.shape[axis]), x.dtype))
    return (pooled * windows.size).reshape(replaced(x.shape, axis + 1, 1))


def _arg_extremum(g: Graph, attrs: tuple[Primitive, int], x: Term) -> str:
    return g.emit("ArgMax" if attrs[0] is reductions.MAX else "ArgMin", x, axis=attrs[1])


def _argsort(g: Graph, attrs: tuple[int, bool], x: Term) -> str:
    axis, descending = attrs
    order = {} if descending else {"largest": 0}
    return g.emit_several("TopK", 2, x, g.integers([x.shape[axis]]), axis=axis, **order)[1]


_ON_NUMBERS: dict[Primitive, Rule] = {
    ew.where: _named("Where"),
    ew.neg: _named("Neg"),
    ew.add: _named("Add"),
    ew.sub: _subtract,
    ew.mul: _named("Mul"),
    ew.div: _named("Div"),
    ew.power: _power,
    ew.absolute: _named("Abs"),
    ew.sign: _formula(lambda x: (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype)),
    ew.fmod: _fmod,
    ew.remainder: _remainder,
    ew.floor_divide: _formula(_floor_divide),
    ew.maximum: _extremum("Max"),
    ew.at_least: _extremum("Max"),
    ew.minimum: _extremum("Min"),
    ew.at_most: _extremum("Min"),
    ew.relu: lambda g, _, x: g.emit("Relu", x) if x.dtype.is_inexact else ew.maximum(x, 0),
    ew.eq: _named("Equal"),
    ew.lt: _named("Less"),
    ew.le: lambda g, _, x, y: (
        g.emit("LessOrEqual", x, y) if g.opset >= 12 else (x < y) | x.equals(y)
    ),
    reductions.SUM: _sum,
    reductions.PROD: _reduction("ReduceProd"),
    reductions.MAX: _reduction("ReduceMax"),
    reductions.MIN: _reduction("ReduceMin"),
    reductions.ARG_EXTREMUM: _arg_extremum,
    CUMSUM: lambda g, axis, x: g.emit("CumSum", x, g.number(axis, dtypes.int64)),
    ARGSORT: _argsort,
}

RULES: dict[Primitive, Rule] = {
    **{op: widened(op, rule) for op, rule in _ON_NUMBERS.items()},
    sources.LITERAL: lambda g, attrs: g.number(attrs[1], attrs[0]),
    sources.EXTENT: lambda g, attrs: g.number(attrs[1][0], attrs[0]),
    sources.IOTA: _iota,
    ew.shift_left: _formula(_shift(ew.mul)),
    ew.shift_right: _formula(_shift(ew.floor_divide)),
    ew.cast: _cast,
    ew.copy: lambda g, _, x: x,
    ew.ne: _formula(lambda x, y: ~x.equals(y)),
    ew.bitwise_and: _bitwise("And"),
    ew.bitwise_or: _bitwise("Or"),
    ew.bitwise_xor: _bitwise("Xor"),
    ew.bitwise_not: _bitwise("Not"),
    ew.sqrt: _named("Sqrt"),
    ew.floor: _named("Floor"),
    ew.ceil: _named("Ceil"),
    ew.rint: _named("Round"),
    ew.exp: _named("Exp"),
    ew.log: _named("Log"),
    ew.sin: _named("Sin"),
    ew.cos: _named("Cos"),
    ew.tanh: _named("Tanh"),
    ew.sigmoid: _named("Sigmoid"),
    ew.erf: _named("Erf"),
    ew.trunc: _formula(lambda x: where(x < 0, ew.ceil(x), ew.floor(x))),
    ew.trunc_divide: _formula(lambda x, y: ew.trunc(x / y)),
    ew.expm1: _formula(_expm1),
    ew.log1p: _formula(_log1p),
    ew.copysign: _formula(_copysign),
    ew.normal_cdf: _formula(lambda x: (ew.erf(x * math.sqrt(0.5)) + 1) * 0.5),
    ew.relu_backward: _formula(lambda g, y: where(y <= 0, 0, g)),
    CHEBYSHEV: lambda g, series, x: clenshaw(x, series, 8 * x.dtype.itemsize),
    elementary.tan: _for_float32("Tan"),
    elementary.asin: _for_float32("Asin"),
    elementary.acos: _for_float32("Acos"),
    elementary.atan: _for_float32("Atan"),
    elementary.sinh: _for_float32("Sinh"),
    elementary.cosh: _for_float32("Cosh"),
    activations.GELU: _gelu("none"),
    activations.GELU_TANH: _gelu("tanh"),
    activations.LEAKY_RELU: _with_alpha("LeakyRelu"),
    activations.ELU: _with_alpha("Elu"),
    random.bits: _random_bits,
}
