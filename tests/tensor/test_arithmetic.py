"""Elementwise arithmetic on several operands."""

import itertools

import numpy as np
import pytest

from support.differential import (
    DTYPES,
    SPECIAL,
    check,
    check_error,
    check_or_refuse,
    floats,
    sample,
)

BINARY = [
    "T.add(x, y, alpha=3)",
    "T.sub(x, y, alpha=2)",
    "T.mul(x, y)",
    "T.div(x, y)",
    "T.div(x, y, rounding_mode='trunc')",
    "T.div(x, y, rounding_mode='floor')",
    "T.floor_divide(x.detach(), y.detach())",
    "T.remainder(x, y)",
    "T.fmod(x, y)",
    "T.maximum(x, y)",
    "T.minimum(x, y)",
]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("expression", BINARY)
def test_broadcast_operands(engine, expression, dtype):
    check(expression, x=sample(dtype, 3, 19), y=sample(dtype, 19))


@pytest.mark.parametrize("dtype", ["float64", "int64", "uint8"])
def test_other_dtypes(engine, dtype):
    check(", ".join(BINARY), x=sample(dtype, 19), y=sample(dtype, 19, seed=1), grad=False)


@pytest.mark.parametrize("expression", [*BINARY, "x ** y"])
def test_zeros_infinities_and_nan(engine, expression):
    values = SPECIAL[np.abs(SPECIAL) != np.float32(1e20)]
    x, y = np.meshgrid(values, values[np.abs(values) != np.float32(1e-20)])
    check(expression, x=x, y=y, grad=False)


@pytest.mark.parametrize(("left", "right"), list(itertools.product(DTYPES, repeat=2)))
def test_promotion(left, right):
    x, y = sample(left, 4), sample(right, 4, seed=1)
    check("x + y, x * y[0], x[0] * y[0], x / 2, x * 2, x * 2.5, x * True", x=x, y=y, grad=False)
    check_or_refuse("x - y", x=x, y=y)
    check_or_refuse("x.clone().add_(y)", x=x, y=y)


@pytest.mark.parametrize(
    "expression",
    [
        "2 + x, 2 - x, 2 * x, 2 / x",
        "7 % x.detach(), 7 // x.detach(), x % 3, x.detach() // 3",
        "x * np.float32(2), np.float64(2) * x, x + np.int64(1)",
        "[x.abs() ** p for p in (0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 1.7)]",
        "T.pow(x.abs(), y), 2 ** y",
        "T.clamp(x, -1, 2), T.clip(x, min=0), x.clip(max=0.5), x.clamp(3, 1)",
        "x.clamp(y, y + 1)",
        "T.lerp(x, y, 0.3), x.lerp(y, 0.9), x.lerp(y, y * y)",
        "T.addcmul(x, y, x, value=0.5), T.addcdiv(x, y, x, value=-2)",
        "x.t() + x.t(), x.t() * x.t().contiguous(), x.t().contiguous() * x.t()",
    ],
)
def test_forms(engine, expression):
    check(expression, x=sample("float32", 3, 5), y=floats(5))


@pytest.mark.parametrize(
    "expression",
    [
        "i ** 3, i ** 5, i ** j, 2 ** j, i ** (j - 2)",
        "i.clamp(-2, 3), i.clamp(-2, 3.5), i.clamp(j)",
        "T.addcmul(i, j, j, value=1.5)",
        "T.addcmul(i.float(), j.byte() * 60, j.byte() * 60)",
        "i.byte() + 250, i.byte() * 200, i.byte() - 9",
    ],
)
def test_integers(engine, expression):
    check(expression, i=sample("int32", 5), j=np.arange(5, dtype="int32"))


def test_truncating_division_has_a_flat_gradient_even_at_zero(engine):
    check("T.div(x, y, rounding_mode='trunc')", x=floats(3), y=np.zeros(3, "float32"))


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}_(y)" for name in ["add", "sub", "mul", "div", "floor_divide", "remainder"]),
        *("fmod_(y)", "pow_(2)", "clamp_(0, 1)", "lerp_(y, 0.2)", "addcmul_(y, y)"),
        *("addcdiv_(y, y)", "copy_(y)", "fill_(3)", "fill_(y[0])", "zero_()"),
        *(f"__i{name}__(y)" for name in ["add", "sub", "mul", "truediv", "floordiv", "mod"]),
    ],
)
def test_in_place_through_a_view(call):
    check(f"x[1:].{call}", x=floats(3, 5), y=floats(5), grad=False)


@pytest.mark.parametrize(
    "expression",
    [
        "x + x[:, :2]",
        "x + 'one'",
        "x + [1, 2, 3]",
        "x + 2**70",
        "T.add(x, None)",
        "i.add(i, alpha=0.5)",
        "i // 0",
        "i % (i - i)",
        "i ** -1",
        "i ** np.int64(-1)",
        "i.byte() ** 256",
        "i.div_(2)",
        "x[0].add_(x)",
        "x[0].expand(2, 3).add_(1)",
        "x.div(2, rounding_mode='up')",
        "x.maximum(0)",
        "x.clamp()",
        "i.byte().clamp(max=300)",
        "i.int().clamp(max=2**40)",
        "x.lerp(x.double(), 0.5)",
        "x.lerp(x, x.double())",
        "i.addcdiv(i, i)",
        "x.addcmul(x, 2)",
        "i.byte().fill_(300)",
        "x.fill_(x[0])",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(2, 3), i=sample("int64", 3))
