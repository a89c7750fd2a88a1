"""A long program that repeats itself is compiled a piece at a time, and nobody can tell."""

import itertools
import random

import pytest

import rushlight as rl
from rushlight.backends.interface import built
from rushlight.compiler import pieces
from support.schedules import cut_at_random, program_of


@pytest.fixture(autouse=True)
def _compiled():
    with rl.settings.override(engine="compiled"):
        yield


def unrolled(cell, inputs):
    h, outputs = None, []
    for x in inputs:
        outputs.append(h := cell(x, h))
    return rl.stack(outputs)


def test_a_short_program_stays_whole():
    cell = rl.nn.GRUCell(3, 5)
    assert pieces.cut(program_of(lambda: unrolled(cell, rl.ones(20, 2, 3)))) == []


def test_a_longer_loop_compiles_nothing_more():
    def schedules(turns):
        x, weight, before = rl.ones(8, 8), rl.eye(8) * 0.5, built["schedules"]
        rl.synchronize()
        for _ in range(turns):
            x = (x @ weight).sin() + 1
        assert 1.5 < x[0, 0].item() < 1.9
        return built["schedules"] - before

    assert 0 < schedules(400) <= 6
    assert schedules(1600) <= 1


def test_training_an_unrolled_cell_gives_the_same_bits(monkeypatch):
    def trained():
        rl.manual_seed(0)
        cell, inputs = rl.nn.RNNCell(3, 5), rl.randn(130, 2, 3)
        optimizer = rl.optim.SGD(cell.parameters(), lr=0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            unrolled(cell, inputs).square().mean().backward()
            optimizer.step()
        return [each.detach().numpy().tobytes() for each in cell.parameters()]

    with cut_at_random(None) as counts:
        in_pieces = trained()
    assert max(counts) > 10
    monkeypatch.setattr(pieces, "LONG", 10**9)
    with cut_at_random(None) as counts:
        assert trained() == in_pieces
    assert max(counts) == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_captured_step_in_pieces(seed):
    def losses():
        rl.manual_seed(0)
        model = rl.nn.Sequential(rl.nn.Linear(9, 20), rl.nn.BatchNorm1d(20), rl.nn.Linear(20, 9))
        optimizer = rl.optim.Adam(model.parameters(), lr=0.1)

        @rl.capture
        def step(x):
            optimizer.zero_grad()
            (loss := (model(x) - x).square().mean()).backward()
            optimizer.step()
            return loss

        return [each.item() for each in [step(rl.randn(12, 9)) for _ in range(6)]]

    whole = losses()
    with cut_at_random(seed) as counts:
        assert losses() == whole
    assert max(counts) > 2


@pytest.mark.parametrize("seed", range(50))
def test_repeats_are_found_in_any_phase(seed):
    rng = random.Random(seed)
    body = "".join(rng.choices("abcde", k=rng.randint(1, 90)))
    found = set()
    for _ in range(3):
        noise = "".join(rng.choices("xyz", k=rng.randint(0, 60)))
        text = noise + (body * (1000 // len(body)))[rng.randrange(len(body)) :] + noise
        bounds = list(pieces._repeats(text))
        assert bounds == sorted(bounds)
        assert bounds[-1] - bounds[0] > 700
        found |= {text[a:b] for a, b in itertools.pairwise(bounds)}
    assert len(found) == 1
