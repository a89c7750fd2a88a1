"""Loops that never read are cut at places that repeat, so they build few plans."""

import pytest

import rushlight as rl
from rushlight import nn
from rushlight.backends.interface import built
from rushlight.engine import flush
from rushlight.engine.node import local


@pytest.fixture(params=["interpreted", "compiled", "auto"], autouse=True)
def _any_engine(request):
    rl.synchronize()
    with rl.settings.override(engine=request.param):
        yield


def test_unread_steps_of_hand_written_sgd():
    w, b = rl.zeros(5, 1, requires_grad=True), rl.zeros(1, requires_grad=True)
    x = rl.cat([rl.eye(5), -rl.eye(5)])
    y = x @ rl.arange(5.0).view(5, 1) + 3
    rl.synchronize()
    before = built["plans"]
    for step in range(1000):
        ((x @ w + b - y) ** 2).mean().backward()
        with rl.no_grad():
            for each in (w, b):
                each -= (0.2 - step * 1e-4) * each.grad
                each.grad = None
        assert len(local.recording.nodes) < 2 * flush.SOFT_NODES
    rl.synchronize()
    assert built["plans"] - before <= 5
    assert w.flatten().tolist() + b.tolist() == pytest.approx([0, 1, 2, 3, 4, 3], abs=1e-4)


@pytest.mark.parametrize("keeps_all", [False, True])
def test_unread_steps_of_inference(keeps_all):
    model = nn.Sequential(nn.Linear(6, 7), nn.ReLU(), nn.Linear(7, 2))
    x, results = rl.randn(3, 6), []
    with rl.no_grad():
        first = model(x).tolist()
        before = built["plans"]
        for _ in range(1000):
            results = [*results, model(x)] if keeps_all else [model(x)]
    rl.synchronize()
    assert built["plans"] - before <= 5
    assert results[-1].tolist() == [pytest.approx(row, abs=1e-6) for row in first]


def test_scalars_and_offsets_are_not_part_of_a_plan():
    x = rl.arange(40.0).view(10, 4)
    rl.synchronize()
    before = built["plans"]
    results = [(x[i] * (i + 0.5)).sum().item() for i in range(10)]
    assert built["plans"] - before <= 1
    assert results == [(16 * i + 6) * (i + 0.5) for i in range(10)]


def test_eager_runs_each_op_at_its_call():
    with rl.settings.override(eager=True):
        w = rl.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
        y = w * 2
        assert y._storage.value.owner is None
        y[0] += w[1]
        assert not local.recording.nodes
        (y * y).sum().backward()
        assert not local.recording.nodes
    assert w.grad.tolist() == [[20, 32], [34, 48]]


def test_ops_wait_until_a_value_is_read():
    y = rl.tensor([1.0, 2.0]) * 2
    assert y._storage.value.owner is local.recording
    assert y.tolist() == [2, 4]
    assert not local.recording.nodes


def test_graphs_that_differ_only_in_where_operands_belong_are_told_apart():
    parts = [rl.tensor([float(n)]) for n in range(5)]
    rl.synchronize()
    for cut in (2, 3):
        first, second = rl.cat(parts[:cut]), rl.cat(parts[cut:])
        assert (first.tolist(), second.tolist()) == ([*range(cut)], [*range(cut, 5)])
