"""Distributions, transforms and divergences of the user's own."""

import copy
import pickle

import pytest
import torch

import rushlight as rl
from support.differential import assert_same

D = rl.distributions


def squashed_density(T):
    """A policy as soft actor-critic programs write it."""
    dist = T.distributions

    class Squash(dist.transforms.Transform):
        domain = dist.constraints.real
        codomain = dist.constraints.interval(-1.0, 1.0)
        bijective, sign = True, 1

        def _call(self, x):
            return x.tanh()

        def _inverse(self, y):
            return y.atanh()

        def log_abs_det_jacobian(self, x, y):
            return -2 * x.cosh().log()

    class Policy(dist.transformed_distribution.TransformedDistribution):
        def __init__(self, loc, scale):
            self.loc, self.scale = loc, scale
            super().__init__(dist.Normal(loc, scale), [Squash(cache_size=1)])

    policy = Policy(T.tensor([0.5, 20.0]), 1.0)
    # The second rounds to 1, and only the cache can say where it came from.
    return policy.log_prob(policy.transforms[0](T.tensor([0.1, 21.0])))


def test_a_transform_with_a_cache():
    assert_same(squashed_density(rl), squashed_density(torch))


def test_transforms_invert_compare_and_cache():
    chain = D.ComposeTransform([D.AffineTransform(1, 2), D.ExpTransform()])
    x = rl.tensor([0.5, -1.0])
    assert rl.allclose(chain.inv(chain(x)), x)
    assert chain.inv.inv == chain != D.ComposeTransform([D.AffineTransform(1, 3), D.ExpTransform()])
    cached = chain.with_cache()
    assert cached.inv(cached(x)) is x
    assert chain.inv(chain(x)) is not x


def test_a_distribution_without_constraints_warns():
    class Point(D.Distribution):
        def rsample(self, sample_shape=()):
            return rl.zeros(self._extended_shape(sample_shape))

    with pytest.warns(UserWarning, match="Point: arg_constraints"):
        point = Point((2,), (3,))
    assert point.sample((4,)).shape == (4, 2, 3)
    with pytest.raises(NotImplementedError, match="Point: expand"):
        point.expand((5, 2))


def test_the_nearest_formula_is_used(monkeypatch):
    class Special(D.Normal):
        pass

    monkeypatch.setattr(D.kl, "_formulas", dict(D.kl._formulas))
    plain, special = D.Normal(0, 1), Special(1, 1)
    assert D.kl_divergence(special, plain).item() == 0.5
    D.register_kl(Special, D.Normal)(lambda p, q: rl.tensor(7.0))
    assert D.kl_divergence(special, special).item() == 7
    assert D.kl_divergence(plain, special).item() == 0.5


def test_a_derived_parameter_has_history_though_first_used_without():
    d = D.Categorical(logits=rl.ones(3, requires_grad=True))
    with rl.no_grad():
        d.sample()
    assert d.probs.requires_grad


def test_copies():
    d, x = D.TransformedDistribution(D.Uniform(0, 2), D.ExpTransform()), rl.tensor(2.0)
    for other in (copy.deepcopy(d), pickle.loads(pickle.dumps(d))):
        assert other.log_prob(x) == d.log_prob(x)


def test_a_missing_name_says_that_it_is_not_built():
    with pytest.raises(AttributeError, match="not built yet"):
        _ = D.Wishart
