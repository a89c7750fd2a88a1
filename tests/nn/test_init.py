import numpy as np
import pytest
import torch

import rushlight as rl
from tests.nn.twins import assert_same_error, numpy


@pytest.mark.parametrize(
    "arguments",
    [["conv2d"], ["sigmoid"], ["tanh"], ["relu"], ["selu"], ["leaky_relu"], ["leaky_relu", 0.3]],
)
def test_gain(arguments):
    assert rl.nn.init.calculate_gain(*arguments) == torch.nn.init.calculate_gain(*arguments)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("zeros_", {}),
        ("ones_", {}),
        ("constant_", {"val": -2.5}),
        ("uniform_", {"a": -1, "b": 3}),
        ("normal_", {"mean": 2, "std": 0.5}),
        ("xavier_uniform_", {"gain": 2}),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", {"a": 2}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "tanh"}),
    ],
)
def test_distribution(name, options, engine):
    def quantiles(framework):
        framework.manual_seed(0)
        weight = framework.nn.Parameter(framework.empty(200, 30, 3, 2))
        assert getattr(framework.nn.init, name)(weight, **options) is weight
        assert weight.requires_grad
        assert weight.grad_fn is None
        return np.quantile(numpy(weight), [0.02, 0.25, 0.5, 0.75, 0.98])

    expected = quantiles(torch)
    np.testing.assert_allclose(quantiles(rl), expected, atol=0.02 * np.ptp(expected))


def test_empty_weight():
    assert rl.nn.init.kaiming_uniform_(rl.empty(3, 0)).shape == (3, 0)
    assert rl.nn.Linear(0, 2).bias.tolist() == [0, 0]


@pytest.mark.parametrize(
    "action",
    [
        lambda fw: fw.nn.init.calculate_gain("gelu"),
        lambda fw: fw.nn.init.calculate_gain("leaky_relu", True),
        lambda fw: fw.nn.init.xavier_normal_(fw.empty(3)),
        lambda fw: fw.nn.init.kaiming_normal_(fw.empty(3, 2), mode="fan_avg"),
    ],
)
def test_refusals(action):
    assert_same_error(action)
