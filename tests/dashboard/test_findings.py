import json
import math
import re

import numpy as np
import pytest

import rushlight as rl
from rushlight import nn, runs
from rushlight.dashboard._catalog import Catalog
from rushlight.dashboard._findings import verdict_on
from rushlight.dashboard._layers import model_of
from rushlight.dashboard._server import STATIC
from support.broken_runs import FAULTS, Through, mlp, train

MESSAGES = {x.stem: json.loads(x.read_bytes()) for x in (STATIC / "messages").glob("*.json")}
PLACES = {
    "nan_loss": (13, []),
    "nan_activation": (1, ["1"]),
    "nan_gradient": (1, ["0"]),
    "nan_parameter": (1, ["2"]),
    "exploding_gradients": (4, ["0"]),
    "vanishing_gradients": (1, ["0"]),
    "no_gradient": (1, ["0"]),
    "dead_units": (1, ["3"]),
    "high_ratio": (1, ["4"]),
    "low_ratio": (40, ["0"]),
    "overfitting": (10, []),
    "stalled": (200, []),
}


@pytest.fixture(autouse=True)
def _interpreted():
    with rl.settings.override(engine="interpreted"):
        yield


def found_in(folder):
    return {each.key: each for each in verdict_on(Catalog(folder).file("."), 0).findings}


def blanks(message):
    return set(re.findall(r"\{(\w+)\}", message))


@pytest.mark.parametrize("key", FAULTS)
def test_each_fault_is_found_with_its_layer_and_step(tmp_path, key):
    train(tmp_path, **FAULTS[key])
    finding = found_in(tmp_path)[key]
    assert (finding.step, finding.layers[:1]) == PLACES[key]
    given = {"step", *finding.values, *(["layer"] if finding.layers else [])}
    assert blanks(MESSAGES["en"][f"finding.{key}.text"]) == given


def test_every_finding_has_a_fault_that_raises_it():
    keys = {key.split(".")[1] for key in MESSAGES["en"] if key.startswith("finding.")}
    assert keys == set(FAULTS)


def _masked():
    mask = rl.tensor([0.0, 0.0, -math.inf])
    return nn.Sequential(nn.Linear(8, 3), Through(lambda x: x + mask))


def _frozen():
    model = mlp()
    model[0].requires_grad_(False)
    return model


def _zeroed():
    model = mlp()
    nn.init.zeros_(model[4].weight)
    return model


@pytest.mark.parametrize("build", [mlp, _masked, _frozen, _zeroed])
def test_a_healthy_run_has_no_findings(tmp_path, build):
    train(tmp_path, build, steps=60)
    assert found_in(tmp_path) == {}


@pytest.mark.parametrize(("period", "is_lasting"), [(50, False), (100, True)])
def test_two_observations_are_enough_if_they_lie_far_apart(tmp_path, period, is_lasting):
    model = mlp()
    with runs.Run(tmp_path) as run:
        watcher = run.watch(model)
        for step in (1, period, 2 * period):
            with watcher.observing(step):
                model(rl.randn(16, 8))
            nn.init.constant_(model[2].bias, -10.0)
    assert ("dead_units" in found_in(tmp_path)) == is_lasting


def test_noise_in_a_held_out_loss_near_zero_is_not_overfitting(tmp_path):
    with runs.Run(tmp_path) as run:
        for step, held in enumerate([1.0, 0.1, 0.001, 0.002, 0.003], 1):
            run.log(step, {"loss": 1 / step**3})
            run.log(step, {"loss": held}, "test")
    assert found_in(tmp_path) == {}


def test_a_layers_curves_are_those_of_its_matrices_taken_as_one(tmp_path):
    model = nn.RNNCell(3, 5)
    optimizer = rl.optim.SGD(model.parameters(), lr=0.1)
    with runs.Run(tmp_path) as run:
        run.watch(model, optimizer, period=1)
        model(rl.randn(4, 3), rl.randn(4, 5)).sum().backward()
        optimizer.step()
    matrices = model.weight_ih, model.weight_hh
    weights = np.concatenate([each.detach().numpy().ravel() for each in matrices])
    gradients = np.concatenate([each.grad.numpy().ravel() for each in matrices])
    (layer,) = model_of(Catalog(tmp_path).file("."), 0).layers
    expected = {
        "ratio": 0.1 * abs(gradients).mean() / abs(weights).mean(),
        "gradient_deviation": gradients.std(),
        "gradient_peak": abs(gradients).max(),
    }
    assert {name: layer.curves[name].values[0] for name in expected} == pytest.approx(
        expected, 1e-5
    )


@pytest.mark.parametrize("language", ["de", "ja", "ko", "ru", "zh"])
def test_a_translation_has_every_message_and_blank(language):
    english, other = (
        {k: blanks(x) for k, x in MESSAGES[each].items()} for each in ("en", language)
    )
    assert other == english


def test_the_scripts_use_known_messages_and_never_parse_html():
    source = "".join(each.read_text("utf-8") for each in STATIC.rglob("*.js"))
    assert set(re.findall(r'\b(?:t|empty)\("([^"]+)"', source)) <= set(MESSAGES["en"])
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", source)
