"""Nonlinearities and dropout."""

import numpy as np
import pytest

import rushlight as rl
from support.differential import check, check_error, floats

CALLS = [
    "relu(x)",
    "relu6(x)",
    "leaky_relu(x, 0.2)",
    "elu(x, 0.7)",
    "hardtanh(x, -0.5, 2)",
    "gelu(x)",
    "gelu(x, approximate='tanh')",
    "silu(x)",
    "softplus(x, 2, 5)",
    "logsigmoid(x)",
    "sigmoid(x)",
    "tanh(x)",
    "softmax(x, 0)",
    "log_softmax(x, -1)",
]


@pytest.mark.parametrize("call", CALLS)
def test_values_and_gradients(engine, call):
    x = floats(3, 11) * 3
    x[0, :7] = [0, -0.5, 2, 6, -200, 200, 1e-8]  # the corners, and far out on both sides
    check(f"F.{call}", x=x)


@pytest.mark.parametrize("call", CALLS)
def test_float64_and_strides(call):
    check(f"F.{call.replace('(x', '(x.t()')}", x=floats(3, 4, dtype="float64"))


@pytest.mark.parametrize("call", CALLS)
def test_nan_stays(engine, call):
    check(f"F.{call}", x=np.full((3, 11), np.nan, "float32"), grad=False)


@pytest.mark.parametrize("name", ["relu", "relu6", "leaky_relu", "elu", "hardtanh", "silu"])
def test_in_place(name):
    check(f"F.{name}(y := x * 4, inplace=True) is y, y", x=floats(9))


def test_dropout_sends_the_gradient_through_its_mask(engine):
    x = rl.ones(100, requires_grad=True)
    y = rl.nn.functional.dropout(x, 0.5)
    y.sum().backward()
    assert set(y.tolist()) == {0, 2}
    assert x.grad.tolist() == y.tolist()


def test_dropout_at_its_limits(engine):
    check("F.dropout(x, 0), F.dropout(x, 1), F.dropout(x, training=False)", x=floats(5))


@pytest.mark.parametrize(
    "expression",
    [
        "F.gelu(x.long())",
        "F.gelu(x, approximate='fast')",
        "F.hardtanh(x, 1, 0)",
        "F.softmax(x, 1)",
        "F.leaky_relu(x, 'steep')",
        "F.dropout(x, 1.5)",
        "F.dropout(x.long())",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(3))
