"""Layers that take their sizes from their first input."""

import copy
import pickle

import pytest
import torch

import rushlight as rl
from rushlight import nn
from tests.nn.twins import assert_close, assert_same_error, assert_same_step, build, normal, numpy


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        ("LazyLinear(3)", (2, 4)),
        ("LazyLinear(3, bias=False)", (4,)),
        ("LazyConv1d(4, 2, groups=2)", (6, 5)),
        ("LazyConv2d(4, 3, padding='same', bias=False)", (2, 3, 4, 4)),
        ("LazyConv3d(2, 1)", (1, 3, 2, 2, 2)),
        ("LazyConvTranspose1d(4, 2, 2, 0, 1, 2)", (2, 6, 3)),
        ("LazyConvTranspose2d(1, 2)", (3, 2, 2)),
        ("LazyConvTranspose3d(2, 1)", (1, 3, 2, 2, 2)),
        ("LazyBatchNorm1d()", (4, 3)),
        ("LazyBatchNorm2d(affine=False)", (2, 3, 2, 2)),
        ("LazyBatchNorm3d(track_running_stats=False)", (2, 3, 2, 2, 2)),
        ("LazyInstanceNorm1d()", (2, 3, 4)),
        ("LazyInstanceNorm2d(0.1, bias=False)", (2, 3, 2, 2)),
        ("LazyInstanceNorm3d()", (2, 3, 2, 2, 2)),
    ],
)
def test_becoming_the_ordinary_layer(source, shape):
    ours, theirs, loaded = build(source, rl), build(source, torch), build(source, rl)
    assert (repr(ours), repr(ours.state_dict())) == (repr(theirs), repr(theirs.state_dict()))
    ours(rl.tensor(normal(*shape))), theirs(torch.tensor(normal(*shape)))
    for key, expected in theirs.state_dict().items():
        assert ours.state_dict()[key].shape == expected.shape
        if "Norm" in source:
            assert_close(ours.state_dict()[key], expected)
    loaded.load_state_dict({key: rl.tensor(numpy(x)) for key, x in theirs.state_dict().items()})
    assert_same_step(loaded, theirs, normal(*shape, seed=1))
    assert repr(ours) == repr(loaded) == repr(theirs)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_what_is_done_beforehand_lasts(engine, duplicate):
    original = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d()).half().float()
    original[0].load_state_dict({"bias": rl.full((2,), 7.0)}, strict=False)
    model = duplicate(original)
    model[1].weight.requires_grad_(False)
    optimizer = rl.optim.SGD(model.parameters(), lr=1)
    model(rl.randn(4, 3)).sum().backward()
    assert (model[0].bias.tolist(), model[1].weight.grad) == ([7, 7], None)
    assert model[0].weight.abs().min() > 0
    optimizer.step()
    assert model[1].bias.tolist() == [-4, -4]
    assert original[0].has_uninitialized_params()


@pytest.mark.parametrize(
    "source",
    [
        "LazyLinear(2).weight.shape",
        "LazyLinear(2).weight + 1",
        "LazyLinear(2).weight.numel()",
        "init.xavier_uniform_(LazyLinear(2).weight.mul(2))",
        "LazyLinear(2).share_memory()",
        "LazyConv2d(2, 1)(fw.ones(2, 2))",
        "LazyConv1d(2, 1, groups=2)(fw.ones(3, 2))",
    ],
)
def test_refusals(source):
    assert_same_error(lambda fw: build(source, fw))


def test_the_first_call_cannot_be_captured():
    layer, x = nn.LazyLinear(3), rl.ones(2)
    with pytest.raises(rl.CaptureError, match="on a batch first"):
        rl.capture(layer)(x)
    assert_close(layer(x), rl.capture(layer)(x))
