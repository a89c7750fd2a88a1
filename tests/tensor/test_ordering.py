"""Running sums and sorting."""

import numpy as np
import pytest

import rushlight as rl
from support.differential import DTYPES, SPECIAL, check, check_error, floats, sample


@pytest.mark.parametrize(
    "expression",
    [
        "T.cumsum(x, 0)",
        "x.t().cumsum(0, dtype=T.float64)",
        "T.sort(x)",
        "x.t().sort(1, descending=True)",
        "T.argsort(x, 0)",
        "T.topk(x, 3)",
        "x.topk(2, 0, largest=False), x.topk(0)",
        "x[0, 0].sort(), x[0, 0].topk(1), x[0, 0].cumsum(0), x[:0].sort(0), x[:0].cumsum(0)",
    ],
)
def test_values_and_gradients(engine, expression):
    check(expression, x=floats(4, 19))


@pytest.mark.parametrize("dtype", DTYPES[2:])
def test_ties_keep_their_order(engine, dtype):
    expression = "x.sort(stable=True), x.sort(descending=True, stable=True), x.cumsum(0)"
    check(expression, x=sample(dtype, 40))


def test_nan_is_greatest(engine):
    check("x.sort(stable=True), x.sort(descending=True, stable=True)", x=SPECIAL, grad=False)


def test_a_long_running_sum_does_not_drift(engine):
    last = rl.full((2_000_000,), 0.1).cumsum(0)[-1].item()
    assert last == pytest.approx(2e6 * float(np.float32(0.1)), rel=2e-7)


@pytest.mark.parametrize(
    "expression", ["x.topk(4)", "x.topk(-1)", "x.topk(1.0)", "x.sort(2)", "x.cumsum(-3)"]
)
def test_errors(expression):
    check_error(expression, x=floats(2, 3))
