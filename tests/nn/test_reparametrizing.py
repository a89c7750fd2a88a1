"""Weights that are computed from other parameters."""

import copy
import pickle

import pytest
import torch

import rushlight as rl
from rushlight import nn
from rushlight.nn.utils import parametrizations, parametrize
from tests.capture.lockstep import batches, lockstep, network, snapshot, training_step
from tests.nn.twins import assert_close, assert_same_error, assert_same_step, build, normal, numpy

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated")


def loaded_twins(source):
    torch.manual_seed(0)
    ours, theirs = build(source, rl), build(source, torch)
    assert (repr(ours), list(ours.state_dict())) == (repr(theirs), list(theirs.state_dict()))
    for parameter in theirs.parameters():
        parameter.data.mul_(1.25).add_(torch.rand_like(parameter) / 8)
    ours.load_state_dict({key: rl.tensor(numpy(x)) for key, x in theirs.state_dict().items()})
    return ours, theirs


@pytest.mark.parametrize("package", ["utils", "utils.parametrizations"])
@pytest.mark.parametrize(
    "source",
    [
        "weight_norm(Conv1d(3, 2, 2))",
        "weight_norm(Conv1d(3, 2, 2), dim=1)",
        "weight_norm(Linear(4, 2), dim=None)",
        "weight_norm(Linear(4, 2), 'bias')",
        "spectral_norm(Linear(4, 3), n_power_iterations=2)",
        "spectral_norm(ConvTranspose1d(3, 2, 2))",
        "spectral_norm(Conv1d(3, 2, 2), dim=2).eval()",
        "spectral_norm(Linear(4, 3), 'bias')",
    ],
)
def test_norms(package, source):
    layers = loaded_twins(f"{package}.{source}")
    assert_same_step(*layers, normal(2, 3, 4), call=lambda layer, x: (layer(x), layer(x * x)))


def test_both_norms_on_each_engine(engine):
    source = "Sequential(utils.weight_norm(Linear(4, 3)), utils.spectral_norm(Linear(3, 2)))"
    assert_same_step(*loaded_twins(source), normal(2, 4))


@pytest.mark.parametrize("kind", ["weight_norm", "spectral_norm"])
def test_removing_a_hook(kind):
    layers = loaded_twins(f"utils.{kind}(Linear(4, 3))")
    for fw, layer in zip((rl, torch), layers, strict=True):
        with pytest.raises(RuntimeError):
            getattr(fw.nn.utils, kind)(layer)
        getattr(fw.nn.utils, f"remove_{kind}")(layer)
        assert list(layer.state_dict()) == ["bias", "weight"]
        with pytest.raises(ValueError):
            getattr(fw.nn.utils, f"remove_{kind}")(layer)
    assert_same_step(*layers, normal(2, 4))


def test_the_newer_weight_norm_loads_the_older():
    older, newer = (
        nn.utils.weight_norm(nn.Linear(2, 2)),
        parametrizations.weight_norm(nn.Linear(2, 2)),
    )
    newer.load_state_dict(older.state_dict())
    assert_close(newer.weight, older.weight)


@pytest.mark.parametrize("trivialized", [False, True])
@pytest.mark.parametrize("kind", ["matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize("outputs", [2, 4, 5])
def test_orthogonal(outputs, kind, trivialized):
    options = f"orthogonal_map={kind!r}, use_trivialization={trivialized}"
    source = f"utils.parametrizations.orthogonal(Linear(4, {outputs}), {options})"
    assert_same_step(*loaded_twins(source), normal(2, 4))
    layer = build(source, rl)
    assert_close(rl.linalg.svdvals(layer.weight), rl.ones(min(outputs, 4)))
    if trivialized or kind == "householder":
        layer.weight = wanted = nn.init.orthogonal_(rl.empty(outputs, 4))
        assert_close(layer.weight, wanted)


def scaling(fw):
    class Scaled(fw.nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    return Scaled()


@pytest.mark.parametrize("fw", [rl, torch])
def test_a_chain_of_parametrizations(fw):
    tools, layer = fw.nn.utils.parametrize, fw.nn.BatchNorm1d(1)
    weight = layer.weight
    for name in ("weight", "weight", "running_var"):
        tools.register_parametrization(layer, name, last := scaling(fw))
    assert layer.parametrizations.weight.original is weight
    assert [weight.item(), layer.weight.item(), layer.running_var.item()] == [0.5, 2, 1]
    assert tools.type_before_parametrizations(layer) is fw.nn.BatchNorm1d

    layer.weight, last.calls = fw.full((1,), 12.0), 0
    with tools.cached():
        assert layer.running_var is layer.running_var
    assert (weight.item(), last.calls) == (3, 1)

    tools.remove_parametrizations(layer, "weight")
    assert [tools.is_parametrized(layer, name) for name in (None, "weight")] == [True, False]
    tools.remove_parametrizations(layer, "running_var", leave_parametrized=False)
    assert (type(layer), layer.weight is weight) == (fw.nn.BatchNorm1d, True)
    assert (weight.item(), layer.get_buffer("running_var").item()) == (12, 0.5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent(duplicate):
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    twin = parametrize.remove_parametrizations(duplicate(layer), "weight")
    assert isinstance(twin.weight, nn.Parameter)
    assert_close(twin.weight, layer.weight)


@pytest.mark.parametrize(
    "source",
    [
        "utils.parametrize.register_parametrization(Linear(2, 2), 'other', ReLU())",
        "utils.parametrize.register_parametrization(Linear(2, 2), 'weight', Flatten(0))",
        "setattr(utils.parametrizations.weight_norm(PReLU()), 'weight', fw.ones(1).double())",
        "utils.parametrize.remove_parametrizations(Linear(2, 2), 'weight')",
        "utils.parametrizations.orthogonal(Linear(2, 2), 'bias')",
        "utils.parametrizations.orthogonal(Linear(2, 2), orthogonal_map='givens')",
        "utils.parametrizations.spectral_norm(Linear(2, 2), dim=2)",
        "utils.spectral_norm(Linear(2, 2), n_power_iterations=0)",
        "utils.weight_norm(LazyLinear(2))",
        "utils.skip_init(ReLU)",
    ],
)
def test_refusals(source):
    assert_same_error(lambda fw: build(source, fw))


def test_skipping_initialisation():
    layer = nn.utils.skip_init(nn.Linear, 2, 1, dtype=rl.float64)
    assert (layer.weight.tolist(), layer.weight.dtype) == ([[0, 0]], rl.float64)


def train(capture, first, second):
    model = network()
    first(model[0]), second(model[2])
    step = capture(training_step(model, rl.optim.SGD(model.parameters(), lr=0.1)))
    return [step(*batch) for batch in batches(5)], snapshot(model)


@lockstep
def test_parametrizations_are_replayed(capture):
    yield train(capture, parametrizations.weight_norm, parametrizations.spectral_norm)


@lockstep(replays=False)
def test_hooks_are_right_under_capture(capture):
    yield train(capture, nn.utils.weight_norm, nn.utils.spectral_norm)
