"""Elementwise functions of one tensor."""

import numpy as np
import pytest

from support.differential import DTYPES, SPECIAL, check, check_or_refuse, floats, sample

EXACT = ["neg", "abs", "relu", "sign", "floor", "ceil", "trunc", "round", "square"]
SMOOTH = ["exp", "expm1", "sin", "cos", "tanh", "sigmoid", "erf", "reciprocal"]
OF_POSITIVES = ["sqrt", "rsqrt", "log", "log1p", "log2", "log10"]
ALL = EXACT + SMOOTH + OF_POSITIVES


@pytest.mark.parametrize("name", ALL)
def test_values_and_gradients(engine, name):
    x = floats(3, 11) * 3
    check(f"T.{name}(x)", x=np.abs(x) if name in OF_POSITIVES else x)


@pytest.mark.parametrize("name", ALL)
def test_zeros_infinities_and_nan(engine, name):
    check(f"x.{name}()", x=np.tile(SPECIAL, (3, 1)), grad=False)


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("name", ALL)
def test_result_dtypes(name, dtype):
    check_or_refuse(f"T.{name}(x.t())", x=sample(dtype, 3, 4))


@pytest.mark.parametrize("dtype", ["float64", "int32", "uint8"])
def test_other_dtypes(engine, dtype):
    check(
        "-x, abs(x), +x, (x - x).detach().log2(), x.relu(), x.sign(), x.tanh(), x.exp()",
        x=sample(dtype, 19),
    )


@pytest.mark.parametrize(
    "name", [*EXACT, "exp", "sin", "cos", "tanh", "sigmoid", "reciprocal", "sqrt", "rsqrt", "log"]
)
def test_in_place(name):
    check(f"x.{name}_()", x=floats(7), grad=False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "base", "count"), [("log2", 2.0, 100), ("log10", 10.0, 11)])
def test_logarithms_of_whole_powers_are_exact(engine, name, base, count, dtype):
    check(f"(y := x.{name}()), y.floor(), y.ceil()", x=(base ** np.arange(count)).astype(dtype))


def test_round_to_even_and_to_decimals(engine):
    x = np.array([0.5, 1.5, 2.5, -0.5, 1234.567, -0.126], "float32")
    check("x.round(), x.round(decimals=2), x.round(decimals=-2)", x=x)
