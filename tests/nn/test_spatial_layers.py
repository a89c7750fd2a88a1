"""The layers that convolve, pool, pad, resize and fold, against PyTorch's."""

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight import nn
from rushlight.nn.modules import conv, utils
from tests.nn.twins import assert_same_error, assert_same_step, build, normal, numpy, twins

BATCHES = {1: normal(2, 4, 9), 2: normal(2, 4, 6, 8), 3: normal(2, 4, 5, 6, 4)}

#: With a place for the rank.
OF_EVERY_RANK = [
    "Conv{}d(4, 6, 3, 2, 1, groups=2, bias=False)",
    "Conv{}d(4, 3, 2, padding='same', dilation=3, padding_mode='reflect')",
    "Conv{}d(4, 3, 3, padding=2, padding_mode='circular')",
    "Conv{}d(4, 3, 3, padding='valid', padding_mode='replicate')",
    "ConvTranspose{}d(4, 3, 2)",
    "ConvTranspose{}d(4, 6, 3, 2, 1, 1, 2, False, 2)",
    "MaxPool{}d(3, 2, 1, return_indices=True, ceil_mode=True)",
    "AvgPool{}d(3, 2, 1, True, False)",
    "AvgPool{}d(2)",
    "LPPool{}d(2, 3, 2, ceil_mode=True)",
    "AdaptiveAvgPool{}d(3)",
    "AdaptiveMaxPool{}d(4, return_indices=True)",
    "ConstantPad{}d(1, 2.5)",
    "ZeroPad{}d(2)",
    "ReflectionPad{}d(2)",
    "ReplicationPad{}d(1)",
    "CircularPad{}d(3)",
]
CASES = {
    **{each.format(rank): x for each in OF_EVERY_RANK for rank, x in BATCHES.items()},
    "Conv2d(4, 3, 3, padding=(1, 2), padding_mode='reflect')": BATCHES[2][0],
    "ZeroPad2d((1, 0, -1, 2))": BATCHES[2],
    "FractionalMaxPool2d(2, (3, 5), _random_samples=fw.full((2, 4, 2), 0.3))": BATCHES[2],
    "FractionalMaxPool3d(2, None, 0.5, True, fw.full((2, 4, 3), 0.8))": BATCHES[3],
    "Upsample(scale_factor=2)": BATCHES[1],
    "Upsample((3, 4, 7), mode='trilinear', align_corners=True)": BATCHES[3],
    "Upsample(None, (1.3, 2), 'bicubic', recompute_scale_factor=True)": BATCHES[2],
    "UpsamplingNearest2d(9)": BATCHES[2],
    "UpsamplingBilinear2d(scale_factor=2)": BATCHES[2],
    "PixelShuffle(2)": BATCHES[2],
    "PixelUnshuffle(2)": BATCHES[2],
    "ChannelShuffle(2)": BATCHES[2],
    "Unfold((2, 3), 2, 1, (1, 2))": BATCHES[2],
    "Fold((4, 5), 2, 2, (1, 0), (1, 1))": normal(2, 8, 12),
}


def assert_same_settings(ours, theirs):
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for name, value in vars(theirs).items():
        if not name.startswith("_"):
            assert getattr(ours, name) == value


@pytest.mark.parametrize("source", CASES)
def test_values_gradients_and_settings(source):
    ours, theirs = twins(source)
    assert_same_settings(ours, theirs)
    with rl.settings.override(engine="interpreted"):
        assert_same_step(ours, theirs, CASES[source])


@pytest.mark.parametrize("rank", BATCHES)
def test_unpooling_restores_the_size(rank):
    def call(pair, x):
        return pair[1](*pair[0](x), output_size=x.shape)

    ours, theirs = twins(f"Sequential(MaxPool{rank}d(2, return_indices=True), MaxUnpool{rank}d(2))")
    assert_same_settings(ours[1], theirs[1])
    assert_same_step(ours, theirs, BATCHES[rank], call=call)


@pytest.mark.parametrize("size", [(16, 24), (2, 3, 18, 22)])
def test_output_size_chooses_the_output_padding(size):
    layers = twins("ConvTranspose2d(4, 3, 3, 3, 1)")
    assert_same_step(*layers, BATCHES[2], call=lambda layer, x: layer(x, output_size=size))


@pytest.mark.parametrize("source", ["Conv3d(4, 500, 2, groups=2)", "ConvTranspose1d(3, 2000, 5)"])
def test_initial_values_have_the_same_bounds(source):
    rl.manual_seed(0)
    torch.manual_seed(0)
    pairs = zip(build(source, rl).parameters(), build(source, torch).parameters(), strict=True)
    for ours, theirs in pairs:
        assert ours.shape == theirs.shape
        assert numpy(ours).max() == pytest.approx(numpy(theirs).max(), rel=0.03)


@pytest.mark.parametrize(
    "source",
    [
        "Conv1d(3, 4, 1, groups=2)",
        "Conv3d(3, 4, 3, stride=2, padding='same')",
        "ConvTranspose2d(3, 4, 3, padding_mode='reflect')",
        "ConvTranspose1d(1, 1, 2, 2)(fw.ones(1, 1, 4), [10])",
        "ConvTranspose1d(1, 1, 2, 2)(fw.ones(1, 1, 4), [7])",
        "ConvTranspose2d(1, 1, 2, 2)(fw.ones(1, 1, 4, 4), [8])",
        "FractionalMaxPool2d(2)",
        "FractionalMaxPool2d(2, 3, 0.5)",
        "FractionalMaxPool3d(2, output_ratio=1.5)",
        "CircularPad2d(1)(fw.ones(3, 3))",
        "ReflectionPad1d(3)(fw.ones(1, 3))",
        "Upsample()(fw.ones(1, 1, 3))",
    ],
)
def test_refusals(source):
    assert_same_error(lambda framework: build(source, framework))


def test_what_programs_take_from_the_private_modules():
    assert all(isinstance(x(1, 1, 1), conv._ConvNd) for x in (nn.Conv1d, nn.ConvTranspose3d))
    assert isinstance(nn.ZeroPad2d(1), nn.ConstantPad2d)
    assert (utils._single(2), utils._pair([1, 2]), utils._triple(0)) == ((2,), (1, 2), (0, 0, 0))
    assert utils._reverse_repeat_tuple((1, 2), 2) == (2, 2, 1, 1)
    state = {"module.weight": 1, "steps": 2}
    utils.consume_prefix_in_state_dict_if_present(state, "module.")
    assert state == {"weight": 1, "steps": 2}


def test_a_captured_step_equals_a_plain_one():
    def losses(wrap):
        rl.manual_seed(0)
        model = nn.Sequential(
            nn.ConvTranspose2d(4, 2, 2, 2),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.FractionalMaxPool2d(2, 7),
            nn.AdaptiveMaxPool2d(3),
        )
        optimizer = rl.optim.SGD(model.parameters(), lr=0.1)

        @wrap
        def step(x):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            return loss

        return [step(rl.tensor(normal(2, 4, 3, 3, seed=seed))).item() for seed in range(6)]

    np.testing.assert_allclose(losses(rl.capture), losses(lambda step: step), rtol=1e-5)
