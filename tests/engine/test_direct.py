"""Tiny graphs run without a plan, and give the bits that a plan would."""

import dataclasses
import random

import numpy as np
import pytest

import rushlight as rl
import rushlight.nn.functional as F
from rushlight import nn
from rushlight.backends.interface import built
from rushlight.engine import direct
from rushlight.engine.node import local
from rushlight.engine.tiny import is_tiny
from rushlight.graph import elementwise
from rushlight.tensor import dispatch


def trained():
    rl.manual_seed(0)
    layers = [nn.Embedding(9, 6), nn.LSTMCell(6, 5), nn.LayerNorm(5), nn.GRU(5, 4), nn.Linear(4, 3)]
    embed, cell, norm, gru, head = model = nn.ModuleList(layers)
    optimizer = rl.optim.AdamW(model.parameters())
    for _ in range(3):
        state, ids = None, rl.randint(9, (4, 2))
        for row in ids:
            state = cell(F.dropout(embed(row)) + embed(row[:1]), state)
        logits = head(gru(F.gelu(norm(state[0])))[0])
        optimizer.zero_grad()
        F.cross_entropy(logits, ids[0] % 3).backward()
        optimizer.step()
    return [each.tolist() for each in model.parameters()]


def test_the_bits_are_those_of_a_plan(monkeypatch):
    before = built["plans"]
    without_plans = trained()
    assert built["plans"] == before
    monkeypatch.setattr(direct, "run", lambda *_: None)
    assert trained() == without_plans
    assert built["plans"] > before


@pytest.fixture
def failing():
    def reference(*_):
        raise ArithmeticError

    return dataclasses.replace(elementwise.neg, reference=reference, function=None)


def test_what_nothing_needs_is_not_computed(failing):
    x = rl.tensor([1.0, 2.0])
    dispatch.apply(failing, (x,)).exp().sum()
    assert (x + 1).tolist() == [2, 3]


def test_a_failure_spoils_only_what_was_unfinished(failing):
    earlier = rl.tensor([1.0, 2.0]) * 2
    later = dispatch.apply(failing, (earlier,)) + 1
    with pytest.raises(ArithmeticError):
        rl.synchronize()
    with pytest.raises(RuntimeError, match="never computed"):
        later.tolist()
    assert (earlier + 1).tolist() == [3, 5]


@pytest.mark.parametrize("is_pending", [False, True])
def test_a_write_spares_what_an_earlier_result_still_shows(is_pending):
    x = rl.tensor(np.arange(6.0)) * 1
    if not is_pending:
        rl.synchronize()
    same_memory = x.view(2, 3).T.reshape(6), x.repeat(1)
    x[0] = 9
    assert [each[0].item() for each in (x, *same_memory)] == [9, 0, 0]


def tree(layer, leaves, shapes):
    if leaves == 1:
        return rl.ones(1, layer.out_features)
    left = shapes.randrange(1, leaves)
    return layer(rl.cat([tree(layer, n, shapes) for n in (left, leaves - left)], 1)).tanh()


def loop(layer, leaves, _):
    state = rl.ones(1, layer.out_features)
    for _ in range(leaves):
        state = layer(rl.cat([state, state], 1)).tanh()
    return state


@pytest.mark.parametrize(
    ("network", "leaves", "width", "expected"),
    [
        (tree, 8, 48, True),
        (tree, 30, 128, True),
        (tree, 30, 512, False),
        (loop, 12, 48, True),
        (loop, 12, 128, False),
        (loop, 60, 48, False),
    ],
)
def test_a_graph_that_is_unlikely_to_repeat_is_interpreted_at_larger_sizes(
    network, leaves, width, expected
):
    layer, shapes = nn.Linear(2 * width, width), random.Random(0)
    layer.weight.data = rl.tensor(np.zeros((width, 2 * width), np.float32))
    for _ in range(3):
        with rl.settings.override(engine="interpreted"):
            rl.synchronize()
            network(layer, leaves, shapes).sum().backward()
            assert is_tiny(local.recording.nodes) == expected
            layer.zero_grad()


def test_changing_trees_share_one_plan_for_a_large_update():
    table, layer, shapes = nn.Embedding(2000, 32), nn.Linear(64, 32), random.Random(0)
    optimizer = rl.optim.SGD([table.weight, *layer.parameters()], lr=0.5)
    expected, before = table.weight.detach().clone(), built["plans"]
    rl.synchronize()
    for leaves in range(12, 18):
        optimizer.zero_grad()
        (tree(layer, leaves, shapes).sum() + table(rl.tensor(leaves)).sum()).backward()
        optimizer.step()
    assert built["plans"] - before <= 3
    expected[12:18] -= 0.5
    assert table.weight.equal(expected)
