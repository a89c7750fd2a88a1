"""Statistics of a model's layers, and what taking them must leave alone."""

import contextlib
import copy
import io
import math

import numpy as np
import pytest
from PIL import Image

import rushlight as rl
import rushlight.nn.functional as F
from rushlight import nn, runs
from rushlight.backends.interface import built
from rushlight.engine.node import local
from rushlight.nn.modules._hooks import global_hooks
from rushlight.runs import _observing, _reducing, _store


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(1, 4, 3, padding=1)
        self.branch = nn.Sequential(
            nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True)
        )
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(4 * 6 * 6, 3))

    def forward(self, x):
        x = F.relu(self.stem(x))
        return self.head(x + self.branch(x))


EDGES = {
    ("stem", "branch.0"),
    ("branch.0", "branch.1"),
    ("branch.1", "branch.2"),
    ("branch.2", "head.0"),
    ("stem", "head.0"),
    ("head.0", "head.1"),
    ("head.1", "head.2"),
}


def training(batch=4):
    rl.manual_seed(0)
    model = Residual()
    optimizer = rl.optim.Adam(model.parameters(), 0.01)

    def step():
        loss = model(rl.randn(batch, 1, 6, 6)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return model, optimizer, step


def statistics(run):
    return {(each.kind, each.name): each for each in runs.read(run).statistics()}


def observed(layer, x):
    with runs.Run() as run, run.watch(layer).observing(1) as seen:
        layer(x)
    return seen.activations[""], run


def assert_describes(found, values):
    values = values.detach().cpu().double().numpy()
    expected = [values.mean(), values.std(), abs(values).mean(), values.min(), values.max()]
    names = "mean", "deviation", "magnitude", "minimum", "maximum"
    actual = [np.ravel(getattr(found, name))[-1] for name in names]
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6 * abs(values).mean())
    assert np.ravel(found.count)[-1] == values.size


def final_bits(how, batch, period=2):
    model, optimizer, step = training(batch)
    cuts = local.recording.flushes
    with runs.Run() as run:
        watcher = how and run.watch(model, optimizer, period if how == "period" else None)
        for n in range(1, 6):
            is_due = how == "block" and n % period == 0
            with watcher.observing(n) if is_due else contextlib.nullcontext():
                loss = step()
            if how:
                run.log(n, {"loss": loss})
        cuts = local.recording.flushes - cuts
    state = [*model.state_dict().values(), rl.rand(3)]
    return cuts, [each.cpu().numpy().tobytes() for each in state]


def test_watching_changes_no_bit(engine):
    assert final_bits(None, 4) == final_bits("period", 4) == final_bits("block", 4)


@pytest.mark.parametrize("batch", [2, 16])
def test_watching_changes_no_bit_where_the_engine_is_chosen(batch):
    with rl.settings.override(engine="auto"):
        assert final_bits(None, batch) == final_bits("period", batch, 1)


def test_an_observation_records_nothing_and_leaves_no_hook():
    model, optimizer, _ = training()
    x, recording = rl.randn(4, 1, 6, 6), local.recording

    def recorded(context):
        optimizer.zero_grad()
        rl.synchronize()
        with context:
            model(x).sum().backward()
        return [each.signature.op for each in recording.nodes], recording.nbytes

    with runs.Run() as run:
        watcher = run.watch(model, optimizer)
        assert recorded(contextlib.nullcontext()) == recorded(watcher.observing(1))
        with pytest.raises(ZeroDivisionError), watcher.observing(2):
            raise ZeroDivisionError
        assert not global_hooks
        assert not optimizer._observers.after_step
    assert statistics(run)["gradient", "stem.bias"].steps.tolist() == [1]


def test_statistics_are_right(engine):
    model, optimizer, _ = training()
    x, old = rl.randn(4, 1, 6, 6), copy.deepcopy(model)
    with runs.Run() as run, run.watch(model, [optimizer]).observing(7) as seen:
        (y := model(x)).square().mean().backward()
        gradient = model.stem.weight.grad
        optimizer.step()
        optimizer.zero_grad()
    found = statistics(run)
    assert_describes(seen.activations["head.2"], y)
    assert_describes(found["activation", "stem"], old.stem(x))
    normalised = old.branch[:2](old.stem(x).relu())
    assert_describes(found["activation", "branch.1"], normalised)  # before the in-place ReLU
    assert_describes(found["activation", "branch.2"], normalised.relu())
    assert_describes(found["parameter", "stem.weight"], model.stem.weight)
    assert_describes(found["gradient", "stem.weight"], gradient)
    assert_describes(found["update", "stem.weight"], model.stem.weight - old.stem.weight)
    assert found["update", "head.2.bias"].layer == "head.2"
    (histogram,) = runs.read(run).histograms("stem.weight", "parameter")
    counts, edges = np.histogram(model.stem.weight.detach().cpu().double().numpy(), 32)
    assert (histogram.step, histogram.counts.tolist()) == (7, counts.tolist())
    np.testing.assert_allclose(histogram.edges, edges)


def test_hard_values(engine):
    identity = nn.Identity()
    for values in ([30000.0, 30001.0, 30002.0], [1e25, -3e25, 0.0], [1e-25, -3e-25, 0.0]):
        assert_describes(observed(identity, x := rl.tensor(values))[0], x)
    assert_describes(observed(identity, x := rl.randn(5, 8)[1:, 3])[0], x)
    found, _ = observed(identity, rl.tensor([1.0, math.nan, 3.0, math.inf, -math.inf]))
    assert (found.count, found.non_finite, found.mean, found.maximum) == (5, 3, 2, 3)
    found, run = observed(identity, rl.full((3,), math.nan))
    assert found.non_finite == 3
    assert np.isnan([found.mean, found.deviation, found.minimum]).all()
    assert not runs.read(run).histograms("", "activation")[0].counts.any()


@pytest.mark.parametrize(
    "make",
    [
        lambda x: x[1:, ::2].T,
        lambda x: x.T,
        lambda x: x[0].expand(3, 8),
        lambda x: x.sum(),
        lambda x: x.half(),
        lambda x: x.bfloat16(),
        lambda x: x.double(),
        lambda x: rl.from_numpy(x.numpy())[:, 1],
        lambda x: rl.zeros(3),
    ],
)
def test_views_and_dtypes(make, cpu_engine):
    x = make(rl.randn(5, 8))
    assert_describes(observed(nn.Identity(), x)[0], x)


def test_a_sampled_histogram_sees_every_channel():
    x = rl.arange(32.0).repeat(_reducing.SAMPLE, 1)
    _, run = observed(nn.Identity(), x)
    counts = runs.read(run).histograms("", "activation")[0].counts
    assert counts.sum() <= _reducing.SAMPLE
    assert counts.min() >= counts.max() - 1 > 0


def test_dead_units():
    model, optimizer, step = training()
    with rl.no_grad():
        model.stem.bias[:] = rl.tensor([-100.0, 100, 100, 100])
        model.branch[1].bias[:2] = -100
    with runs.Run() as run, run.watch(model, optimizer).observing(1) as seen:
        step()
    dead = {name: each.dead for name, each in seen.activations.items() if each.dead == each.dead}
    assert dead == {"stem": 0.25, "branch.2": 0.5}


@pytest.mark.parametrize("mode", ["plain", "eager", "frozen"])
def test_the_graph_has_the_real_connections(mode):
    model, optimizer, step = training()
    model.stem.requires_grad_(mode != "frozen")
    model.branch.requires_grad_(mode != "frozen")
    with runs.Run() as run, rl.settings.override(eager=mode == "eager", engine="interpreted"):
        run.watch(model, optimizer, 10)
        step()
    graph, summary = runs.read(run).graph(), runs.read(run).summary()
    assert set(graph.edges) == EDGES
    shapes = {"stem.weight": (4, 1, 3, 3), "stem.bias": (4,)}
    stem = runs.Layer("stem", "Conv2d", model.stem.extra_repr(), shapes, 40, (4, 4, 6, 6), 0, 0.01)
    assert graph.layers[0] == stem
    assert summary.model == "Residual"
    assert summary.parameters == sum(each.numel() for each in model.parameters())


def test_parameters_outside_layers_and_layers_with_parts():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.positions = nn.Parameter(rl.zeros(3, 4))
            self.attention = nn.MultiheadAttention(4, 2)
            self.recurrent = nn.GRU(4, 2)
            self.head = nn.utils.parametrizations.weight_norm(nn.Linear(2, 2))

        def forward(self, x):
            x = x + self.positions
            return self.head(self.recurrent(self.attention(x, x, x)[0])[0])

    model = Model()
    with runs.Run() as run, run.watch(model).observing(1):
        model(rl.randn(3, 4)).sum().backward()
    graph = runs.read(run).graph()
    assert graph.edges == [("", "attention"), ("attention", "recurrent"), ("recurrent", "head")]
    counts = {each.name: each.parameter_count for each in graph.layers}
    assert counts == {"attention": 80, "recurrent": 48, "head": 8, "": 12}


def test_a_period_counts_steps_and_resumes(tmp_path):
    model, optimizer, step = training()
    for first, last in [(None, 9), (5, 13)]:
        with runs.Run(tmp_path, resume_step=first) as run:
            run.watch(model, optimizer, period=4)
            for n in range((first or 0) + 1, last + 1):
                step()
                with rl.no_grad():
                    model(rl.ones(1, 1, 6, 6))
                assert bool(global_hooks) == (n % 4 == 3)
    found = statistics(tmp_path)["activation", "head.2"]
    assert (found.steps.tolist(), set(found.count)) == ([1, 4, 6, 8, 12], {12})
    assert runs.read(tmp_path).statistics(most=2)[0].steps.tolist() == [1, 12]
    assert len(runs.read(tmp_path).series("learning_rate/0", "progress")) == 5
    assert not optimizer._observers.before_step


def test_a_captured_step_is_watched_through_log():
    def train(is_watched):
        model, optimizer, step = training()
        step = rl.capture(step)
        with runs.Run() as run:
            if is_watched:
                run.watch(model, optimizer, period=3)
            for n in range(1, 7):
                old = model.stem.weight.detach().clone()
                run.log(n, {"loss": step()})
        return run, model.stem.weight, old

    with pytest.warns(UserWarning, match="not its layers' outputs") as caught:
        run, weight, old = train(True)
    assert len(caught) == 1
    assert rl.equal(weight, train(False)[1])
    update = statistics(run)["update", "stem.weight"]
    assert update.steps.tolist() == [3, 6]
    assert_describes(update, weight - old)


def test_without_record_nothing_is_stored():
    model, optimizer, step = training()
    with runs.Run() as run, run.watch(model, optimizer).observing(1, record=False) as seen:
        step()
    assert len(seen.activations) == 7
    assert (runs.read(run).statistics(), runs.read(run).graph()) == ([], None)


def test_later_observations_compile_nothing(cpu_engine):
    model, optimizer, step = training()
    with runs.Run() as run:
        watcher = run.watch(model, optimizer)
        for n in range(6):
            before = built.copy()
            with watcher.observing(n):
                step()
    assert built == before


def test_a_large_table_is_updated_in_place_and_known_by_its_touched_rows(monkeypatch):
    for module in (_reducing, _observing):
        monkeypatch.setattr(module, "LARGEST_KEPT", 4096)
    monkeypatch.setattr(_reducing, "THINNED", 4000)
    table = nn.Embedding(10_000, 4, sparse=True)
    optimizer = rl.optim.SGD(table.parameters(), 0.5)
    address = table.weight._storage.value.data.address
    with runs.Run() as run, rl.settings.override(engine="compiled"):
        run.watch(table, optimizer, period=1)
        for _ in range(2):
            optimizer.zero_grad()
            table(rl.tensor([0, 7, 20])).sum().backward()
            optimizer.step()
    assert table.weight._storage.value.data.address == address
    found = statistics(run)
    assert_describes(found["gradient", "weight"], rl.ones(3, 4))
    assert_describes(found["parameter", "weight"], table.weight[::10])
    assert found["update", "weight"].count.tolist() == [8, 8]
    np.testing.assert_allclose(found["update", "weight"].mean, -0.5, rtol=1e-6)


def test_feature_maps_are_bounded():
    conv = nn.Conv2d(1, 20, 1)
    with runs.Run() as run:
        watcher = run.watch(conv)
        for step in range(40):
            with watcher.observing(step):
                conv(rl.arange(64.0).expand(1, 1, 64, 64))
    reader = runs.read(run)
    steps = [each.step for each in reader.items("feature_maps")]
    assert (len(steps), steps[0], steps[-1]) == (_store.MOST_FEATURE_MAPS, 0, 39)
    picture = np.asarray(Image.open(io.BytesIO(reader.content(reader.items()[0]))))
    assert picture.shape == (4 * 33 - 1, 4 * 33 - 1)
    assert {picture[0, 0], picture[0, 31]} == {0, 255}


def test_a_layer_that_passes_values_on_twice_hides_no_other():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.side, self.last = (nn.Linear(2, 2) for _ in range(4))
            self.drop = nn.Dropout(0.0)

        def forward(self, x):
            x = self.drop(self.second(self.first(x)))
            return self.last(x + self.drop(self.side(x)))

    model = Block()
    with runs.Run() as run, run.watch(model).observing(1):
        model(rl.ones(1, 2)).sum().item()
    assert {a for a, b in runs.read(run).graph().edges if b == "last"} == {"second", "drop"}
