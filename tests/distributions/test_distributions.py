"""Every distribution against PyTorch's: formulas, gradients, samples and divergences."""

import importlib
import inspect

import mpmath
import numpy as np
import pytest
import torch
from scipy import stats

import rushlight as rl
from rushlight.distributions._noise import log_gamma_slope
from support.differential import assert_same, floats

VALUES = {
    "m": floats(2, 3, dtype="float64"),
    "s": 0.3 + np.abs(floats(3, dtype="float64")) * 2,
    "p": 0.05 + np.abs(floats(2, 3, seed=1, dtype="float64")) % 0.9,
    "a": floats(2, 3, 3, dtype="float64"),
}
SQUARE = "a @ a.mT + T.eye(3)"
CORRELATED = f"MultivariateNormal(m[0], {SQUARE})"
SOURCES = [
    "Normal(m, s)",
    "Normal(m, 2)",
    "Laplace(m, s)",
    "Gumbel(m, s)",
    "Cauchy(m, s)",
    "Uniform(m - 5, s)",
    "Exponential(s)",
    "LogNormal(m, p)",
    "Bernoulli(p)",
    "Bernoulli(logits=m)",
    "Categorical(p)",
    "Categorical(logits=m)",
    "OneHotCategorical(p)",
    "OneHotCategoricalStraightThrough(logits=m)",
    "RelaxedBernoulli(s[0], p)",
    "RelaxedOneHotCategorical(s[0], logits=m)",
    "Poisson(s * 4)",
    "Gamma(p * 3, s)",
    "Beta(p * 3, s)",
    "Dirichlet(p * 3)",
    "Independent(Normal(m, s), 1)",
    "Independent(Bernoulli(p), 2)",
    CORRELATED,
    f"MultivariateNormal(m, precision_matrix=({SQUARE})[0])",
    "MultivariateNormal(m, scale_tril=a[0].tril(-1) + s.diag())",
    "MixtureSameFamily(Categorical(p), Normal(m * 3, s))",
    "MixtureSameFamily(Categorical(p), Independent(Laplace(a, s), 1))",
    "TransformedDistribution(Normal(m, p), TanhTransform())",
    "TransformedDistribution(Normal(0, s), [AffineTransform(m, -p), SigmoidTransform()])",
    "TransformedDistribution(Exponential(s), [ExpTransform().inv, AffineTransform(1, -2)])",
    "TransformedDistribution(Normal(m, s), [SoftplusTransform(), AffineTransform(0, p, 1)])",
    "TransformedDistribution(Gumbel(m, p), ComposeTransform([AffineTransform(0, s, 1)] * 2))",
]
ON_EVERY_ENGINE = ["Normal(m, s)", "Categorical(logits=m)", "Beta(p * 3, s)", CORRELATED]
QUANTITIES = "mean mode variance stddev probs logits scale_tril covariance_matrix precision_matrix"
METHODS = "log_prob(x) cdf(x) entropy() perplexity() enumerate_support() enumerate_support(False)"


def sources(names):
    return [each for each in SOURCES if each.partition("(")[0] in names.split()]


def build(source, T, dtype="float64", shift=0.0):
    """A distribution, and the leaves that its parameters come from."""
    leaves = {k: T.tensor((v + shift).astype(dtype), requires_grad=True) for k, v in VALUES.items()}
    return eval(source, {**vars(T.distributions), "T": T, **leaves}), list(leaves.values())


def gradients(T, result, leaves):
    total = (result * T.tensor(floats(*result.shape, seed=9))).sum()
    found = T.autograd.grad(total, leaves, retain_graph=True, allow_unused=True)
    return [T.zeros_like(x) if g is None else g for g, x in zip(found, leaves, strict=True)]


def assert_same_with_gradients(actual, our_leaves, expected, their_leaves, label):
    assert_same(actual, expected, label)
    if expected.requires_grad and expected.isfinite().all():
        pairs = gradients(rl, actual, our_leaves), gradients(torch, expected, their_leaves)
        for pair in zip(*pairs, strict=True):
            assert_same(*pair, f"gradient of {label}")


def dtype_for(source):
    """PyTorch's trigamma has only nine digits in float64."""
    return "float32" if source.startswith(("Gamma", "Beta", "Dirichlet")) else "float64"


@pytest.mark.parametrize("source", SOURCES)
def test_formulas_and_their_gradients(source):
    dtype = dtype_for(source)
    (ours, our_leaves), (theirs, their_leaves) = (build(source, T, dtype) for T in (rl, torch))
    assert repr(ours).replace("rushlight", "torch") == repr(theirs)
    for name in ("batch_shape", "event_shape", "has_rsample", "has_enumerate_support"):
        assert getattr(ours, name) == getattr(theirs, name)
    torch.manual_seed(0)
    x = theirs.sample((4,)).numpy()
    for name in (*QUANTITIES.split(), *METHODS.split()):
        try:
            expected = eval(f"d.{name}", {"d": theirs, "x": torch.tensor(x)})
        except (NotImplementedError, AttributeError):
            continue
        if name == "cdf(x)" and source.startswith("Gamma"):
            with pytest.raises(NotImplementedError, match="Gamma: cdf"):
                ours.cdf(rl.tensor(x))
            continue
        actual = eval(f"d.{name}", {"d": ours, "x": rl.tensor(x)})
        assert_same_with_gradients(actual, our_leaves, expected, their_leaves, name)


@pytest.mark.parametrize("source", ON_EVERY_ENGINE)
def test_on_every_engine(source, engine):
    (ours, our_leaves), (theirs, their_leaves) = (build(source, T, "float32") for T in (rl, torch))
    rl.manual_seed(0)
    x = ours.sample()
    expected = theirs.log_prob(torch.tensor(x.cpu().numpy())) + theirs.entropy()
    actual = ours.log_prob(x) + ours.entropy()
    assert_same_with_gradients(actual, our_leaves, expected, their_leaves, source)


@pytest.mark.parametrize(
    "source",
    sources("Normal Laplace Gumbel Cauchy Uniform Exponential LogNormal")
    + sources("TransformedDistribution")[:3],
)
def test_quantiles(source):
    ours = build(source, rl)[0]
    levels = rl.tensor([0.02, 0.3, 0.6, 0.99], dtype=rl.float64).view(4, 1, 1)
    assert rl.allclose(ours.cdf(ours.icdf(levels)), levels)


@pytest.fixture
def interpreted():
    with rl.settings.override(engine="interpreted"):
        rl.manual_seed(0)
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize("source", [*SOURCES, "Gamma(p / 20, 1)", "Gamma(s * 1e4, 1)"])
def test_samples(source, interpreted):
    ours, theirs = (build(source, T, "float32")[0] for T in (rl, torch))
    # One draw from each of a large batch, and many from each of a small one.
    singly = ours.expand((2000, *ours.batch_shape)).sample()
    expected = theirs.sample((2000,)).numpy()
    for actual in (singly, ours.sample((2000,))):
        assert not actual.requires_grad
        actual = actual.numpy()
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        # The sums show whether elements depend on one another as they should.
        columns = (x.reshape(2000, -1).astype("float64") for x in (actual, expected))
        first, second = (np.c_[x, (x * np.arange(x.shape[1])).sum(1)] for x in columns)
        assert stats.ks_2samp(first, second, method="asymp").pvalue.min() > 1e-4


def test_members_of_a_mixture_with_shared_weights_choose_for_themselves(interpreted):
    source = "MixtureSameFamily(Categorical(T.ones(2)), Normal(T.arange(2.).expand(900, 2), 1e-3))"
    assert build(source, rl)[0].sample().mean().item() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("source", SOURCES)
def test_expand(source):
    ours = build(source, rl)[0]
    x, wide = ours.sample(), ours.expand((5, *ours.batch_shape))
    assert type(wide) is type(ours)
    assert wide.sample((2,)).shape == (2, 5, *x.shape)
    assert wide.log_prob(x).shape == wide.batch_shape
    assert rl.allclose(wide.log_prob(x), ours.log_prob(x))


@pytest.mark.parametrize(
    "source", [s for s in SOURCES if "Cauchy" not in s and "Gumbel(m, p" not in s]
)
def test_reparameterised_gradients(source, interpreted):
    ours, theirs = build(source, rl), build(source, torch)
    if not theirs[0].has_rsample:
        with pytest.raises(NotImplementedError, match="rsample"):
            ours[0].rsample()
        return
    actual, expected = (
        gradients(T, d.rsample((10_000,)).atan().mean(0), leaves)
        for T, (d, leaves) in ((rl, ours), (torch, theirs))
    )
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=0.1, atol=0.04)


@pytest.mark.parametrize("alpha", [0.01, 0.3, 1.0, 7.0, 500.0])
def test_slope_of_a_gamma_sample(alpha, engine):
    def exact(x):
        change = mpmath.diff(lambda a: mpmath.gammainc(a, 0, x, regularized=True), alpha)
        return float(-change * mpmath.gamma(alpha) / (mpmath.mpf(x) ** alpha * mpmath.exp(-x)))

    xs = stats.gamma.ppf([0.01, 0.2, 0.4, 0.5, 0.7, 0.9, 0.9999], alpha)
    found = log_gamma_slope(rl.full((len(xs),), alpha), rl.tensor(np.log(xs), dtype=rl.float32))
    np.testing.assert_allclose(found.cpu().numpy(), [exact(x) for x in xs], rtol=2e-4)


def test_a_class_without_weight_is_never_drawn():
    for given in (
        {"probs": rl.tensor([0, 1e-30, 0])},
        {"logits": rl.tensor([-np.inf, -9, -np.inf])},
    ):
        d = rl.distributions.Categorical(**given)
        assert d.sample((500,)).eq(1).all()
        assert d.expand((500,)).sample().eq(1).all()
        assert d.entropy().item() == pytest.approx(0, abs=1e-6)


PAIRS = [(s, s) for s in SOURCES if not s.startswith(("Relaxed", "Mixture", "Transformed"))]
PAIRS += [("TransformedDistribution(Normal(m, p), TanhTransform())",) * 2]
PAIRS += [(s, "Normal(m, s)") for s in sources("Laplace Gumbel Uniform Exponential Gamma Beta")]
PAIRS += [
    ("Uniform(0, p)", "Uniform(-0.5, s)"),
    ("Beta(p, s)", "Uniform(-p, s + 1)"),
    ("Normal(m, s)", "Uniform(-p, s)"),
    ("Bernoulli(T.tensor([0., 0, 1, 1, .5]))", "Bernoulli(T.tensor([0., 1, 0, 1, 0]))"),
    ("Categorical(T.tensor([[0., 1], [1, 1]]))", "Categorical(logits=T.tensor([-T.inf, 1]))"),
    (CORRELATED, "MultivariateNormal(m, scale_tril=s.diag())"),
]


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_divergences(first, second):
    found, dtype = [], dtype_for(first)
    for T in (rl, torch):
        (p, leaves), (q, more) = build(first, T, dtype), build(second, T, dtype, shift=0.03)
        found += [T.distributions.kl_divergence(p, q), leaves + more]
    assert_same_with_gradients(*found, "divergence")


@pytest.mark.parametrize("name", rl.distributions.__all__)
def test_names_signatures_and_modules(name):
    ours, theirs = getattr(rl.distributions, name), getattr(torch.distributions, name)
    home = importlib.import_module(theirs.__module__.replace("torch", "rushlight"))
    assert getattr(home, name) is ours
    mine, reference = (inspect.signature(each).parameters.values() for each in (ours, theirs))
    assert [(p.name, p.default) for p in mine] == [(p.name, p.default) for p in reference]
