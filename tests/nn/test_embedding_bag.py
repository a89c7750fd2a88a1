"""Bags of embeddings give PyTorch's values and gradients."""

import itertools

import numpy as np
import pytest
import torch

import rushlight as rl
from capture.lockstep import lockstep
from optim.agreement import assert_agree
from rushlight.engine.node import local

IDS = [3, 0, 3, 5, 1, 1, 1, 4, 3, 2, 0, 0]
OFFSETS = [0, 0, 4, 7, 7, 12]
MODES = ["sum", "mean", "max"]


def _assert_agree(is_flat=True, weighted=False, dtype="int64", **options):
    def script(framework):
        rng = np.random.default_rng(0)
        table = framework.tensor(rng.integers(-3, 3, (6, 3)).astype("float32"))  # with ties
        layer = framework.nn.EmbeddingBag.from_pretrained(table, freeze=False, **options)
        ids, offsets = (framework.tensor(np.array(x, dtype)) for x in (IDS, OFFSETS))
        ids, offsets = (ids, offsets) if is_flat else (ids.view(4, 3), None)
        factors = framework.tensor(rng.standard_normal(tuple(ids.shape), np.float32))
        result = layer(ids, offsets, factors.requires_grad_() if weighted else None)
        result.backward(framework.tensor(rng.standard_normal(tuple(result.shape), np.float32)))
        grads = [layer.weight.grad, layer.weight.grad.is_sparse] + [factors.grad] * weighted
        return result, result.stride(), grads, layer.state_dict(), repr(layer)

    assert_agree(script)


@pytest.mark.parametrize("mode", MODES)
def test_modes(engine, mode):
    _assert_agree(mode=mode, padding_idx=1, weighted=mode == "sum", sparse=mode == "mean")


@pytest.mark.parametrize("mode", MODES)
def test_options(mode):
    flags = itertools.product([False, True], repeat=5)
    for is_flat, padded, has_end, shortened, other in flags:
        _assert_agree(
            is_flat,
            weighted=mode == "sum" and shortened,
            dtype="int32" if other else "int64",
            mode=mode,
            padding_idx=-5 if padded else None,
            include_last_offset=has_end,
            sparse=other and mode != "max",
            **({"max_norm": 3.0, "norm_type": 1.0} if shortened else {}),
        )


@pytest.mark.parametrize("mode", MODES)
def test_no_ids(mode):
    layer, none = rl.nn.EmbeddingBag(3, 2, mode=mode), rl.zeros(0, dtype=rl.int64)
    assert (
        layer(none, rl.tensor([0, 0])).tolist() == layer(none.view(2, 0)).tolist() == [[0, 0]] * 2
    )
    assert layer(none, none).shape == (0, 2)


@pytest.mark.parametrize("sparse", [False, True])
def test_gradients_scaled_by_frequency(sparse):
    layer = rl.nn.EmbeddingBag(4, 1, scale_grad_by_freq=True, mode="sum", sparse=sparse)
    layer(rl.tensor([[1, 1, 2], [1, 3, 3]])).backward(rl.tensor([[3.0], [6.0]]))
    assert layer.weight.grad.to_dense().flatten().tolist() == [0, 4, 3, 6]


def test_offsets_at_hand_cost_no_flush():
    layer, ids, offsets = rl.nn.EmbeddingBag(6, 2), rl.tensor(IDS), rl.tensor(OFFSETS)
    before = local.recording.flushes
    layer(ids.int(), offsets).sum().backward()
    assert local.recording.flushes == before


@lockstep
def test_a_replay_follows_and_checks_the_offsets(capture):
    step = capture(rl.nn.EmbeddingBag(6, 2).forward)
    for n in range(6):
        yield step(rl.tensor(IDS), rl.tensor([0, n, 7])).detach()
    with pytest.raises(RuntimeError, match="never fall"):
        step(rl.tensor(IDS), rl.tensor([0, 8, 7]))


@pytest.mark.parametrize(
    "arguments",
    [
        "t([0, 1]), w",
        "t([[0, 1]]), w, t([0])",
        "t([[[0]]]), w",
        "t([0, 1]), w, t([[0]])",
        "t([0, 1]), w, t([1])",
        "t([0, 1]), w, t([0, 3])",
        "t([[0, 9]]), w",
        "t([[0.0, 1]]), w",
        "t([[0, 1]]), w[0]",
        "t([[0, 1]]), w, padding_idx=7",
        "t([[0, 1]]), w, mode='min'",
        "t([[0, 1]]), w, mode='max', sparse=True",
        "t([[0, 1]]), w, per_sample_weights=t([[1.0, 1]])",
        "t([[0, 1]]), w, mode='sum', per_sample_weights=t([1.0, 1])",
        "t([[0, 1]]), w, mode='sum', per_sample_weights=t([[1.0, 1]]).double()",
    ],
)
def test_a_mistake_raises_what_pytorch_raises(arguments):
    def call(f):
        w = f.ones(4, 2, requires_grad=True)
        eval(f"bag({arguments})", {"bag": f.nn.functional.embedding_bag, "t": f.tensor, "w": w})

    with pytest.raises((ValueError, RuntimeError)) as theirs:
        call(torch)
    with pytest.raises(theirs.type):
        call(rl)


def test_offsets_that_fall_are_refused():
    # PyTorch does not notice them on every machine.
    with pytest.raises(RuntimeError, match="never fall"):
        rl.nn.functional.embedding_bag(rl.arange(3), rl.ones(4, 2), rl.tensor([0, 2, 1]))
