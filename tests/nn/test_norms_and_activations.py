"""Norms, dropouts and activations as layers, against PyTorch's."""

import numpy as np
import pytest
import torch

import rushlight as rl
from support.differential import check, check_error, floats
from tests.nn.twins import (
    assert_close,
    assert_same_error,
    assert_same_step,
    build,
    normal,
    numpy,
    twins,
)

F = rl.nn.functional
ROWS, IMAGES, VOLUMES = normal(5, 6), normal(3, 6, 5, 4), normal(2, 6, 3, 2, 4)

KERNELS = {
    "GroupNorm(2, 6)": IMAGES,
    "InstanceNorm2d(6, affine=True, track_running_stats=True)": IMAGES,
    "RMSNorm([5, 4], eps=0.1)": IMAGES,
    "LocalResponseNorm(4, 0.5, 0.6, 2)": IMAGES,
}
CASES = KERNELS | {
    "BatchNorm3d(6, momentum=None)": VOLUMES,
    "SyncBatchNorm(6, 0.1, 0.3)": IMAGES,
    "GroupNorm(1, 6, eps=0.1, affine=False)": VOLUMES,
    "GroupNorm(3, 6, bias=False)": IMAGES[:, :, 0],
    "GroupNorm(2, 6, eps=0.01)": ROWS,
    "InstanceNorm1d(5)": ROWS,
    "InstanceNorm1d(6, 0.1, None, True, True, bias=False)": IMAGES[:, :, 0],
    "InstanceNorm2d(6, affine=True, track_running_stats=True).eval()": IMAGES[0],
    "InstanceNorm3d(6, momentum=0.5, track_running_stats=True)": VOLUMES,
    "InstanceNorm3d(6).eval()": VOLUMES[0],
    "RMSNorm(6)": ROWS,
    "RMSNorm(6, elementwise_affine=False)": ROWS * 1e-3,
    "LocalResponseNorm(3, 1.0)": IMAGES[0],
    "LocalResponseNorm(9, 1.0)": VOLUMES,
    "Dropout1d(1.0)": ROWS,
    "Dropout2d(0.3, True).eval()": IMAGES,
    "Dropout3d(0.0)": VOLUMES,
    "AlphaDropout(1.0, True)": ROWS,
    "FeatureAlphaDropout().eval()": IMAGES,
    "CELU(0.5)": ROWS,
    "SELU()": ROWS,
    "Mish()": ROWS,
    "Hardsigmoid()": ROWS * 3,
    "Hardswish()": ROWS * 3,
    "Threshold(0.1, -2)": ROWS,
    "RReLU(0.1, 0.4).eval()": ROWS,
    "RReLU(0.25, 0.25)": ROWS,
    "PReLU()": ROWS,
    "PReLU(6, 0.1)": IMAGES,
    "LogSigmoid()": ROWS,
    "Softsign()": ROWS,
    "Tanhshrink()": ROWS,
    "Hardshrink(0.3)": ROWS,
    "Softshrink(0.3)": ROWS,
    "GLU()": ROWS,
    "GLU(1)": IMAGES,
    "Softmin(0)": ROWS,
    "Softmax2d()": IMAGES,
}
IN_PLACE = ["CELU(2, True)", "SELU(True)", "Mish(True)", "Hardsigmoid(True)", "Hardswish(True)"]
IN_PLACE += ["Threshold(0, 1, True)", "RReLU(inplace=True).eval()"]


@pytest.mark.parametrize("source", KERNELS)
def test_on_every_engine(source, engine):
    assert_same_step(*twins(source), KERNELS[source])


@pytest.mark.parametrize("source", CASES)
def test_values_gradients_and_state(source):
    assert_same_step(*twins(source), CASES[source])


@pytest.mark.parametrize("source", IN_PLACE)
def test_in_place(source):
    def call(layer, x):
        layer(copy := x * 3)
        return copy

    assert_same_step(*twins(source), ROWS, call=call)


@pytest.mark.parametrize("source", [*CASES, *IN_PLACE, "GroupNorm(2, 4, dtype=fw.float64)"])
def test_repr_settings_and_initial_state(source):
    ours, theirs = build(source, rl), build(source, torch)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for key, expected in theirs.state_dict().items():
        assert_close(ours.state_dict()[key], expected)
    for name, value in vars(theirs).items():
        assert name.startswith("_") or getattr(ours, name) == value


@pytest.mark.parametrize("source", KERNELS)
def test_second_derivatives(source):
    def slope(layer, x):
        framework = rl if isinstance(x, rl.Tensor) else torch
        return framework.autograd.grad(layer(x).sin().sum(), x, create_graph=True)

    assert_same_step(*twins(source), KERNELS[source], call=slope)


@pytest.mark.parametrize(
    "expression",
    [
        "F.group_norm(x.contiguous(memory_format=T.channels_last), 3, w)",
        "F.group_norm(x.transpose(2, 3), 2, w, b)",
        "F.group_norm(x[:0], 2).sum()",
        "F.instance_norm(x.contiguous(memory_format=T.channels_last), weight=w, bias=b)",
        "F.rms_norm(x.transpose(1, 3), (6,), w)",
        "F.local_response_norm(x.contiguous(memory_format=T.channels_last), 2)",
        "[F.celu_(x * 1, 2.0), F.selu_(x * 1), F.rrelu_(x * 1), F.threshold_(x * 1, 0.5, 2)]",
    ],
)
def test_functions(expression):
    check(expression, x=IMAGES, w=floats(6), b=floats(6, seed=1))


@pytest.mark.parametrize(
    "source", ["BatchNorm2d(6)", "BatchNorm2d(6).eval()", "LayerNorm(4)", *list(KERNELS)[:3]]
)
def test_narrow_input_with_float32_parameters(source):
    ours, theirs = twins(source)
    actual, expected = ours(rl.tensor(IMAGES).half()), theirs(torch.tensor(IMAGES).half())
    np.testing.assert_allclose(numpy(actual), numpy(expected), 2e-3, 1e-3, strict=True)


def test_group_statistics_with_a_large_mean(engine):
    array = floats(2, 4, 5000) + np.float32(1000)
    exact = torch.nn.functional.group_norm(torch.tensor(array).double(), 2)
    np.testing.assert_allclose(numpy(F.group_norm(rl.tensor(array), 2)), exact, atol=2e-4)


def test_conversion_to_sync_batch_norm_shares_tensors():
    source = "Sequential(Linear(6, 6), Sequential(BatchNorm1d(6, 0.1, bias=False).eval()))"
    ours, theirs = twins(source)
    old = ours[1][0]
    ours = rl.nn.SyncBatchNorm.convert_sync_batchnorm(ours)
    theirs = torch.nn.SyncBatchNorm.convert_sync_batchnorm(theirs)
    assert repr(ours) == repr(theirs)
    assert ours[1][0].weight is old.weight
    assert ours[1][0].running_var is old.running_var
    assert_same_step(ours, theirs, ROWS)
    with pytest.raises(NotImplementedError, match="process_group"):
        rl.nn.SyncBatchNorm(3, process_group=object())


@pytest.mark.filterwarnings("ignore:dropout")
@pytest.mark.parametrize(
    ("name", "shape", "drawn"),
    [
        ("Dropout1d", (40, 50, 3), 2),
        ("Dropout1d", (2000, 3), 1),
        ("Dropout2d", (40, 50, 3, 2), 2),
        ("Dropout2d", (40, 50, 3), 2),
        ("Dropout3d", (40, 50, 3, 2, 2), 2),
        ("Dropout3d", (2000, 3, 2, 2), 1),
        ("AlphaDropout", (40, 50), 2),
        ("FeatureAlphaDropout", (40, 50, 3), 2),
    ],
)
def test_dropouts_drop_whole_channels(name, shape, drawn):
    rl.manual_seed(0)
    ours, theirs = (numpy(build(f"{name}(0.3)", fw)(fw.ones(shape))) for fw in (rl, torch))
    np.testing.assert_allclose(np.unique(ours), np.unique(theirs), rtol=1e-6)
    assert not np.ptp(ours.reshape(2000, -1), axis=1).any()
    assert all(np.ptp(ours, axis=axis).any() for axis in range(drawn))
    assert (ours == ours.min()).mean() == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize("drop", [F.dropout2d, F.alpha_dropout])
def test_dropouts_in_place_and_their_gradients(drop, engine):
    def run(x, inplace):
        rl.manual_seed(1)
        return drop(x, 0.4, True, inplace)

    x = rl.tensor(IMAGES, requires_grad=True)
    copy = x * 1
    assert run(copy, True) is copy
    assert_close(copy, run(x, False))
    copy.sum().backward()
    assert_close(x.grad, run(x + 1, False) - copy)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "expression",
    [
        "F.group_norm(x, 4)",
        "F.group_norm(x, -2)",
        "F.group_norm(w, 2)",
        "F.group_norm(w[None], 6)",
        "F.group_norm(x, 2, w[:3])",
        "F.group_norm(x, 2, w.double())",
        "F.group_norm(x.long(), 2)",
        "F.instance_norm(x[:, :, :1, :1])",
        "F.instance_norm(x, w)",
        "F.instance_norm(x, use_input_stats=False)",
        "F.instance_norm(x, weight=w[:3])",
        "F.rms_norm(x, (6,))",
        "F.rms_norm(w, (2, 6))",
        "F.rms_norm(x, (4,), w)",
        "F.local_response_norm(w[None], 2)",
        "F.local_response_norm(x, 0)",
        "F.dropout1d(x, training=False)",
        "F.dropout2d(w)",
        "F.dropout3d(x, 1.5)",
        "F.alpha_dropout(x.long(), training=True)",
        "F.feature_alpha_dropout(w, training=True)",
    ],
)
def test_errors_of_functions(expression):
    check_error(expression, x=IMAGES, w=floats(6))


@pytest.mark.parametrize(
    "source",
    [
        "GroupNorm(4, 6)",
        "BatchNorm3d(6)(fw.ones(2, 6, 3, 3))",
        "SyncBatchNorm(6)(fw.ones(6))",
        "InstanceNorm1d(6)(fw.ones(2, 6, 3, 3))",
        "InstanceNorm2d(5, affine=True)(fw.ones(2, 6, 3, 3))",
        "AlphaDropout(-0.1)",
        "Softmax2d()(fw.ones(2, 3))",
        "PReLU(4)(fw.ones(2, 3))",
    ],
)
def test_errors_of_layers(source):
    assert_same_error(lambda framework: build(source, framework))
