"""Validation of parameters and samples: what it refuses, and what it costs."""

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight.distributions import Categorical, Distribution, Normal, Uniform, constraints
from rushlight.engine.node import local
from support.differential import assert_same, floats
from tests.nn.twins import assert_same_error


def run(source, T):
    names = {"T": T, "t": T.tensor, "v": T.tensor([0.2, 0.8]), "nan": T.nan}
    return eval(source, vars(T.distributions) | names)


@pytest.mark.parametrize(
    "source",
    [
        "Normal(0, -1)",
        "Normal(v * nan, 1)",
        "Normal(v, (v @ v).neg())",
        "Normal('0', 1)",
        "Normal(v, T.ones(3))",
        "Normal(v, 1).log_prob(1.0)",
        "Normal(v, 1).log_prob(T.ones(3))",
        "Normal(v, 1).log_prob(t(nan))",
        "Normal(v, 1).expand([3])",
        "Normal(v, 1).sample(3)",
        "Uniform(1, 0)",
        "Uniform(0, v).log_prob(t(0.5))",
        "Bernoulli()",
        "Bernoulli(v, v)",
        "Bernoulli(v * 2)",
        "Bernoulli(v).log_prob(v)",
        "Categorical(t(1.0))",
        "Categorical(v - 0.3)",
        "Categorical(v * 0)",
        "Categorical(logits=v / 0)",
        "Categorical(v).log_prob(t(2))",
        "Categorical(v).log_prob(t(0.5))",
        "Categorical(v, validate_args=False).log_prob(t(2))",
        "OneHotCategorical(v).log_prob(T.ones(2))",
        "RelaxedBernoulli(t(1.0), v * 2)",
        "Exponential(v).log_prob(-v)",
        "Poisson(v).log_prob(v)",
        "LogNormal(0, -v)",
        "LogNormal(0, v).log_prob(v * 0)",
        "LogNormal(0, v).cdf(-v)",
        "Beta(v, 0)",
        "Dirichlet(v).log_prob(v * 2)",
        "Dirichlet(v).log_prob(t([1.0]))",
        "Independent(Normal(v, 1), 2)",
        "MultivariateNormal(v)",
        "MultivariateNormal(v, v)",
        "MultivariateNormal(v, -T.eye(2))",
        "MultivariateNormal(v, T.ones(2, 3))",
        "MultivariateNormal(v, scale_tril=T.ones(2, 2))",
        "MixtureSameFamily(Categorical(v), Normal(T.ones(3), 1))",
        "MixtureSameFamily(Bernoulli(v), Normal(v, 1))",
        "TransformedDistribution(Normal(0, 1), [T.exp])",
        "TransformedDistribution(Normal(0, 1), AffineTransform(0, 1, event_dim=1))",
        "ExpTransform(cache_size=2)",
        "kl_divergence(Normal(0, 1), Categorical(v))",
        "kl_divergence(LogNormal(0, 1), TransformedDistribution(Normal(0, 1), TanhTransform()))",
    ],
)
def test_errors(source):
    assert_same_error(lambda T: run(source, T))


def test_the_message_shows_the_culprits(engine):
    with pytest.raises(ValueError, match=r"(?s)Normal: parameter scale.*GreaterThan.*\[-2\.\]"):
        Normal(0, rl.tensor([1.0, -2.0]))


@pytest.mark.parametrize("name", sorted(set(constraints.__all__) - {"dependent"}))
def test_constraints(name):
    arguments = {"interval": (0, 1), "half_open_interval": (0, 1), "integer_interval": (0, 1)}
    arguments |= {"greater_than": (1,), "greater_than_eq": (1,), "less_than": (1,)}
    ours, theirs = (getattr(T.distributions.constraints, name) for T in (rl, torch))
    if name in arguments:
        ours, theirs = ours(*arguments[name]), theirs(*arguments[name])
    if callable(theirs):
        assert callable(ours)
        return
    matrices = [[1, 0, 0, 1], [2, 0, 0.5, 0.5], [1, 2, 2, 1], [-1, 0, 0, np.nan], [1, 1, 0, 1]]
    for values in np.array(matrices, "float32").reshape(-1, 1, 2, 2):
        assert_same(ours.check(rl.tensor(values)), theirs.check(torch.tensor(values)))
    for view in (repr, lambda c: c.is_discrete, lambda c: c.event_dim):
        assert view(ours) == view(theirs)


def test_validation_can_be_turned_off(monkeypatch):
    assert Normal(0, -1, validate_args=False).log_prob(rl.tensor(0.0)).isnan()
    with pytest.raises(rl.linalg.LinAlgError):
        run("MultivariateNormal(v, -T.eye(2), validate_args=False)", rl)
    monkeypatch.setattr(Distribution, "_validate_args", True)
    Distribution.set_default_validate_args(False)
    assert Uniform(0, 1).log_prob(rl.tensor(2.0)).item() == -np.inf
    with pytest.raises(ValueError, match="scale"):
        Normal(0, -1, validate_args=True)


def flushes_of(action):
    before = local.recording.flushes
    action()
    return local.recording.flushes - before


@pytest.mark.parametrize(("validate", "expected"), [(True, 1), (False, 0)])
def test_a_policy_flushes_once_at_most(validate, expected, engine):
    x, w = rl.tensor(floats(4, 3)), rl.tensor(floats(3, 5), requires_grad=True)

    def act():
        policy = Categorical(logits=x @ w, validate_args=validate)
        (policy.log_prob(policy.sample()) + policy.entropy()).sum().backward()

    assert flushes_of(act) == expected
    assert flushes_of(lambda: Normal(x @ w, (x @ w).exp(), validate)) == expected


def test_what_is_at_hand_is_checked_without_a_flush():
    x, log_scale = rl.tensor(floats(4, 3)), rl.tensor(floats(3), requires_grad=True)
    assert flushes_of(lambda: Normal(rl.zeros(3), log_scale.exp()).log_prob(x)) == 0
    assert flushes_of(lambda: Uniform(-9, 9).log_prob(x)) == 0


def test_a_captured_step_draws_afresh_and_still_validates(engine):
    @rl.capture
    def step(scale, classes):
        scale = scale.detach().requires_grad_()
        z = Normal(0, scale).rsample() + rl.distributions.Gamma(scale, 1).rsample()
        z = z + Uniform(-scale, scale).sample() + Categorical(scale).log_prob(classes)
        return z.detach(), rl.autograd.grad(z.sum(), scale)[0]

    scale, classes = rl.ones(3), rl.tensor([0, 1, 2])
    results = [step(scale, classes) for _ in range(5)]
    for kept in zip(*results, strict=True):
        assert len({tuple(each.tolist()) for each in kept}) == 5
    with pytest.raises(ValueError, match="Normal: parameter scale"):
        step(-scale, classes)[0].tolist()
    with pytest.raises(ValueError, match="value 3 is not among the 3 classes"):
        step(scale, classes + 1)[0].tolist()
