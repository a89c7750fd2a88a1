"""Comparisons, logic, and choosing by a condition."""

import numpy as np
import pytest

from support.differential import DTYPES, SPECIAL, check, check_error, floats, mask, sample

COMPARISONS = "T.eq(x, y), T.ne(x, y), T.lt(x, y), T.le(x, y), T.gt(x, y), T.ge(x, y)"


@pytest.mark.parametrize("dtype", DTYPES)
def test_comparisons(engine, dtype):
    check(COMPARISONS, x=sample(dtype, 19, 1), y=sample(dtype, 19, 1).T.copy())


@pytest.mark.parametrize(
    "expression",
    [
        COMPARISONS,
        "x == 0, x != 1, x < 0.5, x <= 0.5, 0 < x, 1 >= x",
        "T.isnan(x), T.isinf(x), T.isfinite(x)",
        "T.isclose(x, y), x.isclose(y, rtol=0.6, atol=0, equal_nan=True)",
        "T.logical_and(x, y), T.logical_or(x, y), T.logical_xor(x, y), T.logical_not(x)",
        "T.equal(x, x), y[:4].equal(y[:4]), x.equal(y), T.allclose(y, y, equal_nan=True)",
    ],
)
def test_zeros_infinities_and_nan(engine, expression):
    check(expression, x=SPECIAL[:, None], y=SPECIAL)


@pytest.mark.parametrize("dtype", DTYPES[2:])
def test_bitwise(engine, dtype):
    x, y = sample(dtype, 19), sample(dtype, 19, seed=1)
    check(
        "T.bitwise_and(x, y), T.bitwise_or(x, y), T.bitwise_xor(x, y), T.bitwise_not(x)", x=x, y=y
    )
    check("x.bitwise_and_(y).bitwise_or_(~y).bitwise_xor_(y), x & y, x | y, True ^ x", x=x, y=y)


@pytest.mark.parametrize(
    "expression",
    [
        "T.where(m, x, y)",
        "x.where(m, 2), T.where(m, 1, 0), T.where(m, 1.5, x.double())",
        "T.where(m)",
        "T.masked_fill(x, m, -1), x.masked_fill(m[0], y[0])",
        "(x * 1).masked_fill_(m, 7)",
        "x.long().isnan(), x.long().isinf(), x.long().isfinite(), x.long() > 0.5",
        "x == None, x != None, 1 in m, 9 in x",
    ],
)
def test_choosing(engine, expression):
    check(expression, x=floats(3, 5), y=floats(5), m=mask(3, 5))


@pytest.mark.parametrize(
    "expression",
    [
        "x & x",
        "T.bitwise_not(x)",
        "-m",
        "x < None",
        "x.logical_and(True)",
        "x.equal(1)",
        "x.isclose(x, rtol=-1)",
        "x.isclose(x.double())",
        "T.where(x, x, x)",
        "T.where(True, x, x)",
        "x.masked_fill(x, 0)",
        "x.masked_fill(m[:2], 0)",
        "x.masked_fill(m, x)",
        "x.long().masked_fill(m, inf)",
        "bool(x)",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(3), m=np.array([True, False, True]))
