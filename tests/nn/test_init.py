import numpy as np
import pytest
import scipy.stats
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
        ("trunc_normal_", {"std": 0.02}),
        ("trunc_normal_", {"mean": 1, "std": 2, "a": 0, "b": 7}),
        ("orthogonal_", {"gain": 3}),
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


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [("eye_", (2, 3), ()), ("dirac_", (2, 3, 4), ()), ("dirac_", (6, 2, 3, 1, 2), (2,))],
)
def test_identities(name, shape, arguments):
    ours, theirs = (
        getattr(fw.nn.init, name)(fw.nn.Parameter(fw.ones(shape)), *arguments) for fw in (rl, torch)
    )
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("shape", [(3, 2, 4), (5, 3), (1, 1)])
def test_orthogonal(shape):
    matrix = numpy(rl.nn.init.orthogonal_(rl.empty(shape), gain=2).flatten(1))
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, rtol=1e-5)


def test_sparse():
    is_zero = numpy(rl.nn.init.sparse_(rl.empty(10, 200), 0.25)) == 0
    assert set(is_zero.sum(0)) == {3}
    assert is_zero.sum(1).min() > 30


@pytest.mark.parametrize("side", [1, -1])
def test_a_truncated_normal_far_in_its_tail(side):
    rl.manual_seed(0)
    a, b = sorted((8 * side, 20 * side))
    draws = side * numpy(rl.nn.init.trunc_normal_(rl.empty(4000), a=a, b=b))
    assert draws.min() >= 8
    assert draws.mean() == pytest.approx(scipy.stats.truncnorm(8, 20).mean(), abs=0.01)


def test_older_names():
    with pytest.warns(FutureWarning, match="use init.constant_"):
        assert rl.nn.init.constant(rl.empty(1), 3).tolist() == [3]


def test_empty_weight():
    assert rl.nn.init.kaiming_uniform_(rl.empty(3, 0)).shape == (3, 0)
    assert rl.nn.Linear(0, 2).bias.tolist() == [0, 0]


@pytest.mark.parametrize(
    "action",
    [
        lambda fw: fw.nn.init.calculate_gain("gelu"),
        lambda fw: fw.nn.init.calculate_gain("leaky_relu", True),
        lambda fw: fw.nn.init.xavier_normal_(fw.empty(3)),
        lambda fw: fw.nn.init.orthogonal_(fw.empty(3)),
        lambda fw: fw.nn.init.eye_(fw.empty(3, 3, 3)),
        lambda fw: fw.nn.init.sparse_(fw.empty(3), 0.5),
        lambda fw: fw.nn.init.dirac_(fw.empty(3, 3)),
        lambda fw: fw.nn.init.dirac_(fw.empty(3, 3, 3), 2),
        lambda fw: fw.nn.init.kaiming_normal_(fw.empty(3, 2), mode="fan_avg"),
    ],
)
def test_refusals(action):
    assert_same_error(action)
