"""Primitives that work element by element. Operands broadcast, and share one dtype."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.graph.primitive import Array, Call, Gradients, Primitive, TensorType, like
from rushlight.graph.shapes import broadcast
from rushlight.ir import arithmetic, math as vector_math
from rushlight.ir.builder import Expr
from rushlight.ir.narrow import CONVERSIONS
from rushlight.ir.types import in_registers

if TYPE_CHECKING:
    from rushlight.graph.value import Value

_NUMBERS = int, float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Elementwise(Primitive):
    #: The same in the kernel IR, from attributes and one `Expr` for each operand.
    lowering: Callable[..., Expr]
    #: The reference as a function of arrays alone, if it has no attributes.
    function: Callable[..., Any] | None = None

    def __call__(self, *operands: Value | Number, attrs: Any = None) -> Value:
        """Apply it. A Python number becomes a literal with the dtype of the last value."""
        values: tuple[Any, ...] = operands
        last, has_numbers = values[-1], False
        for each in values:
            if isinstance(each, _NUMBERS):
                has_numbers = True
            else:
                last = each
        if has_numbers:
            values = tuple([last.literal(x) if isinstance(x, _NUMBERS) else x for x in values])
        result: Value = last.apply(self, values, attrs)
        return result


class Formula(Primitive):
    """One that decomposes into nothing but elementwise primitives."""


def define(
    name: str,
    reference: Callable[..., Any],
    lowering: Callable[..., Expr],
    *partials: Callable[..., Value] | None,
    saves: str = "",
    linear_in: tuple[int, ...] = (),
    result: dtypes.dtype | None = None,
) -> Elementwise:
    """An elementwise primitive without attributes.

    There is one partial for each operand. It takes the result's gradient and then the values that
    `saves` names (`x` and `y` for the first two operands, `out`), and gives that operand's.
    """

    return Elementwise(
        name,
        reference=lambda _, *arrays: reference(*arrays),
        lowering=lambda _, *operands: lowering(*operands),
        function=reference,
        linear_in=linear_in,
        **_rules(name, partials, saves, result),
    )


def compose(
    name: str,
    formula: Callable[..., Value],
    *partials: Callable[..., Value] | None,
    saves: str = "",
    reference: Callable[..., Any] | None = None,
) -> Primitive:
    """The same for a function of floats that is a formula in other elementwise primitives.

    It needs no kernel and fuses like the formula, but its gradient owes nothing to the formula's
    branches. The interpreter takes the `reference`, if there is one, as a short cut.
    """

    def decomposition(_: None, *operands: Value) -> Value:
        wide = [each.cast(each.dtype.computed_as) for each in operands]
        return formula(*wide).cast(operands[0].dtype)

    return Formula(
        name,
        reference=reference and (lambda _, *arrays: _packed(reference)(*arrays)),
        decomposition=decomposition,
        **_rules(name, partials, saves),
    )


def _rules(
    name: str,
    partials: Sequence[Callable[..., Value] | None],
    saves: str,
    result: dtypes.dtype | None = None,
) -> dict[str, Any]:
    """The fields of a primitive that give its type and its gradient."""

    def infer(_: None, *operands: TensorType) -> TensorType:
        shape = broadcast(name, *(each.shape for each in operands))
        return TensorType(shape, result or operands[-1].dtype)

    def gradient(call: Call, g: Value) -> Gradients:
        return [
            partial(g, *call.saved) if partial and needed else None
            for partial, needed in zip(partials, call.needs, strict=True)
        ]

    return {
        "infer": infer,
        "gradient": gradient if partials else None,
        "saves": tuple(i for i, operand in enumerate("xy") if operand in saves.split()),
        "saves_results": (0,) if "out" in saves.split() else (),
    }


def _packed(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy may round a function differently on strided arrays, so give it none."""
    in_order = functools.partial(np.asarray, order="C")
    return lambda *arrays: function(*map(in_order, arrays))


def _instruction(op: str) -> Callable[[Expr], Expr]:
    return lambda x: x.k.apply(op, x)


def _same(g: Value) -> Value:
    return g


def _flat(g: Value, *_: Value) -> Value:
    return g.zeros(g.shape)


# Conversions


def is_short_integer(dtype: dtypes.dtype) -> bool:
    """A float that such a type cannot hold wraps around, as an integer would."""
    return dtype.rank == 1 and dtype.itemsize < 4


def _cast_array(dtype: dtypes.dtype, x: Array) -> Array:
    wraps = is_short_integer(dtype) and x.dtype.kind == "f"
    return (x.astype(np.int64) if wraps else x).astype(dtype.numpy)


def _cast_expr(dtype: dtypes.dtype, x: Expr) -> Expr:
    # A narrow float is cast only to and from float32.
    if dtype in CONVERSIONS:
        return CONVERSIONS[dtype].narrow(x).to(in_registers(dtype))
    if x.type.narrow is not None:
        return CONVERSIONS[x.type.narrow].widen(x)
    wraps = is_short_integer(dtype) and x.type.is_float
    return (x.to(in_registers(dtypes.int64)) if wraps else x).to(in_registers(dtype))


cast = Elementwise(
    "cast",
    lambda dtype, x: TensorType(x.shape, dtype),
    reference=_cast_array,
    lowering=_cast_expr,
    gradient=lambda call, g: [g.cast(call.types[0].dtype)],
)
copy = define("copy", np.copy, lambda x: x, _same)


def _refuse(call: Call, _: Value) -> Gradients:
    raise NotImplementedError(f"{call.attrs}: it has no derivative; detach() its inputs")


#: A copy of the first operand, computed from the others by the op that the attribute names.
UNDIFFERENTIABLE = Primitive(
    "not_implemented", like(0), decomposition=lambda _, x, *sources: copy(x), gradient=_refuse
)
where: Elementwise = define(
    "where",
    np.where,
    Expr.select,
    None,
    lambda g, condition: where(condition, g, 0),
    lambda g, condition: where(condition, 0, g),
    saves="x",
)

# Arithmetic

neg = define("neg", np.negative, Expr.__neg__, lambda g: -g)
add = define("add", np.add, Expr.__add__, _same, _same)
sub = define("sub", np.subtract, Expr.__sub__, _same, lambda g: -g)
mul = define(
    "mul",
    np.multiply,
    Expr.__mul__,
    lambda g, x, y: g * y,
    lambda g, x, y: g * x,
    saves="x y",
    linear_in=(0, 1),
)
div = define(
    "div",
    np.divide,
    Expr.__truediv__,
    lambda g, x, y: g / y,
    lambda g, x, y: -g * (x / y / y),
    saves="x y",
    linear_in=(0,),
)
floor_divide = define("floor_divide", np.floor_divide, arithmetic.floor_divide, _flat, _flat)
# Floats only. It is one primitive so that its gradient is zero even where the divisor is.
trunc_divide = define(
    "trunc_divide",
    lambda x, y: np.trunc(x / y),
    lambda x, y: x.k.apply("trunc", x / y),
    _flat,
    _flat,
)
remainder = define(
    "remainder",
    np.remainder,
    arithmetic.remainder,
    lambda g, x, y: g,
    lambda g, x, y: -g * floor_divide(x, y),
    saves="x y",
)
fmod = define(
    "fmod",
    np.fmod,
    arithmetic.fmod,
    lambda g, x, y: g,
    lambda g, x, y: -g * trunc(x / y),
    saves="x y",
)


def _power(x: Array, y: Array) -> Any:
    if x.dtype.kind in "fc":
        return np.power(x, y)
    # The reciprocal of an integer truncates to zero, unless the integer is 1 or -1.
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))


def _is_at_least_zero(y: Value) -> Value:
    real = y.cast(y.dtype.to_real())
    return (real >= 0) & real.cast(y.dtype).equals(y) if y.dtype.is_complex else y >= 0


def _base_gradient(g: Value, x: Value, y: Value, _: Value) -> Value:
    # An infinite 0 ** -1 would be masked here, but make a NaN of the next derivative.
    is_constant = y.equals(0)
    return where(is_constant, 0, g * (y * power(x, where(is_constant, y, y - 1))))


power: Elementwise = define(
    "pow",
    _packed(_power),
    lambda x, y: vector_math.pow(x, y) if x.type.is_float else arithmetic.integer_power(x, y),
    _base_gradient,
    lambda g, x, y, out: g * where(x.equals(0) & _is_at_least_zero(y), 0, out * log(x)),
    saves="x y out",
)
sqrt = define("sqrt", np.sqrt, _instruction("sqrt"), lambda g, out: g / (2 * out), saves="out")
absolute = define("abs", np.abs, arithmetic.absolute, lambda g, x: g * sign(x), saves="x")
sign: Elementwise = define(
    "sign",
    lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
    lambda x: (x > 0).to(x.type.scalar) - (x < 0).to(x.type.scalar),
    _flat,
)
copysign = define(
    "copysign",
    np.copysign,
    lambda x, y: x.k.apply("copysign", x, y),
    lambda g, x, out: where(x.equals(0), 0, g * (out / x)),
    _flat,
    saves="x out",
)
nextafter = define(
    "nextafter",
    np.nextafter,
    arithmetic.nextafter,
    lambda g, x, y: where(x.differs(y), g, 0),
    _flat,
    saves="x y",
)
floor = define("floor", np.floor, _instruction("floor"), _flat)
ceil = define("ceil", np.ceil, _instruction("ceil"), _flat)
trunc: Elementwise = define("trunc", np.trunc, _instruction("trunc"), _flat)
rint = define("round", np.rint, _instruction("rint"), _flat)

# Order


def _unless_beaten(beaten: Value, tied: Value, g: Value) -> Value:
    return where(beaten, 0, where(tied, g / 2, g))


maximum = define(
    "maximum",
    np.maximum,
    arithmetic.maximum,
    lambda g, x, y: _unless_beaten(x < y, x.equals(y), g),
    lambda g, x, y: _unless_beaten(y < x, x.equals(y), g),
    saves="x y",
)
minimum = define(
    "minimum",
    np.minimum,
    arithmetic.minimum,
    lambda g, x, y: _unless_beaten(y < x, x.equals(y), g),
    lambda g, x, y: _unless_beaten(x < y, x.equals(y), g),
    saves="x y",
)
# The same values as those two, but a tie gives the whole gradient to the first operand.
at_least = define(
    "clamp_min",
    np.maximum,
    arithmetic.maximum,
    lambda g, x, y: where(x >= y, g, 0),
    lambda g, x, y: where(x < y, g, 0),
    saves="x y",
)
at_most = define(
    "clamp_max",
    np.minimum,
    arithmetic.minimum,
    lambda g, x, y: where(x <= y, g, 0),
    lambda g, x, y: where(x > y, g, 0),
    saves="x y",
)
relu = define(
    "relu",
    lambda x: np.where(x < 0, 0, x),
    lambda x: x.at_least(0),
    lambda g, out: relu_backward(g, out),
    saves="out",
)
relu_backward: Elementwise = define(
    "relu_backward",
    lambda g, y: np.where(y <= 0, 0, g),
    lambda g, y: (y <= 0).select(0, g),
    lambda g, y: relu_backward(g, y),
    _flat,
    saves="y",
)

# Comparisons and logic

eq = define("eq", np.equal, Expr.equals, result=dtypes.bool)
ne = define("ne", np.not_equal, Expr.differs, result=dtypes.bool)
lt = define("lt", np.less, Expr.__lt__, result=dtypes.bool)
le = define("le", np.less_equal, Expr.__le__, result=dtypes.bool)
bitwise_and = define("bitwise_and", np.bitwise_and, Expr.__and__)
bitwise_or = define("bitwise_or", np.bitwise_or, Expr.__or__)
bitwise_xor = define("bitwise_xor", np.bitwise_xor, Expr.__xor__)
bitwise_not = define("bitwise_not", np.invert, Expr.__invert__)
shift_left = define("bitwise_left_shift", np.left_shift, arithmetic.shift_left)
shift_right = define("bitwise_right_shift", np.right_shift, arithmetic.shift_right)
gcd = define("gcd", np.gcd, arithmetic.gcd)

# Elementary functions


def _erfc(x: Array) -> Array:
    return np.asarray(np.frompyfunc(math.erfc, 1, 1)(x), np.float64)


def normal_density(x: Value) -> Value:
    return exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))


exp = define("exp", _packed(np.exp), vector_math.exp, lambda g, out: g * out, saves="out")
expm1 = define(
    "expm1", _packed(np.expm1), vector_math.expm1, lambda g, out: g * (out + 1), saves="out"
)
log: Elementwise = define("log", _packed(np.log), vector_math.log, lambda g, x: g / x, saves="x")
log1p = define("log1p", _packed(np.log1p), vector_math.log1p, lambda g, x: g / (x + 1), saves="x")
sin = define("sin", _packed(np.sin), vector_math.sin, lambda g, x: g * cos(x), saves="x")
cos: Elementwise = define(
    "cos", _packed(np.cos), vector_math.cos, lambda g, x: g * -sin(x), saves="x"
)
tanh = define(
    "tanh", _packed(np.tanh), vector_math.tanh, lambda g, out: g * (1 - out * out), saves="out"
)
sigmoid = define(
    "sigmoid",
    lambda x: 1 / (1 + np.exp(np.negative(x, order="C"))),
    vector_math.sigmoid,
    lambda g, out: g * (1 - out) * out,
    saves="out",
)
erf = define(
    "erf",
    lambda x: np.asarray(np.frompyfunc(math.erf, 1, 1)(x), x.dtype),
    vector_math.erf,
    lambda g, x: g * exp(-(x * x)) * (2 / math.sqrt(math.pi)),
    saves="x",
)
normal_cdf = define(
    "normal_cdf",
    lambda x: (_erfc(x.astype(np.float64) * -math.sqrt(0.5)) / 2).astype(x.dtype),
    vector_math.normal_cdf,
    lambda g, x: g * normal_density(x),
    saves="x",
)
