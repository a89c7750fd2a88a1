"""Every layer against PyTorch's: interface, initial values, results and refusals."""

import inspect

import numpy as np
import pytest
import torch

import rushlight as rl
from tests.nn.twins import assert_same_error, assert_same_step, build, normal, numpy, twins

ROWS = normal(5, 6)
IMAGES = normal(2, 4, 7, 6)
IDS = np.array([[0, 4, 4], [2, 1, 0]])
CLASSES = np.array([0, 5, 2, 2, 1])
PER_CLASS = "fw.tensor([1., 2., .5, 1., 3., 1.])"

CASES = {
    "Identity(3, unused=True)": [ROWS],
    "Flatten()": [IMAGES],
    "Flatten(0, 1)": [IMAGES],
    "Unflatten(1, (2, -1))": [ROWS],
    "Linear(6, 3)": [ROWS],
    "Linear(6, 3, bias=False)": [IMAGES],
    "Conv2d(4, 3, 3)": [IMAGES],
    "Conv2d(4, 3, 1, padding='valid')": [IMAGES[0]],
    "Conv2d(4, 3, (3, 5), padding='same', dilation=(2, 1))": [IMAGES],
    "Conv2d(4, 6, (3, 2), 2, (1, 0), 2, groups=2, bias=False)": [IMAGES],
    "MaxPool2d(2)": [IMAGES],
    "MaxPool2d(3, 2, 1, ceil_mode=True)": [IMAGES],
    "MaxPool2d(2, dilation=2, return_indices=True)": [IMAGES],
    "AvgPool2d(2, divisor_override=3)": [IMAGES],
    "AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False)": [IMAGES],
    "AdaptiveAvgPool2d(1)": [IMAGES],
    "AdaptiveAvgPool2d((3, None))": [IMAGES],
    "BatchNorm1d(6)": [ROWS],
    "BatchNorm1d(7, affine=False, track_running_stats=False)": [IMAGES[0]],
    "BatchNorm2d(4, eps=0.1, bias=False)": [IMAGES],
    "LayerNorm(6)": [ROWS],
    "LayerNorm([7, 6], eps=0.1, bias=False)": [IMAGES],
    "LayerNorm(6, elementwise_affine=False)": [ROWS],
    "Embedding(5, 3)": [IDS],
    "Embedding(5, 3, padding_idx=0)": [IDS],
    "Embedding(5, 3, padding_idx=-1)": [IDS],
    "LSTM(6, 4)": [IMAGES[0]],
    "LSTM(6, 4, bias=False, batch_first=True)": [IMAGES[0]],
    "LSTM(6, 4, batch_first=True)": [ROWS],
    "Dropout(0.0)": [ROWS],
    "Dropout(1.0)": [ROWS],
    "Dropout().eval()": [ROWS],
    "ReLU()": [ROWS],
    "ReLU6()": [ROWS * 5],
    "LeakyReLU(0.2)": [ROWS],
    "ELU(0.5)": [ROWS],
    "GELU()": [ROWS],
    "GELU('tanh')": [ROWS],
    "SiLU()": [ROWS],
    "Sigmoid()": [ROWS],
    "Tanh()": [ROWS],
    "Softplus(2, 1.5)": [ROWS],
    "Hardtanh(-0.5, 0.25)": [ROWS],
    "Softmax(0)": [ROWS],
    "LogSoftmax(-1)": [ROWS],
    "Sequential(Linear(6, 4), ReLU(True), Linear(4, 2), LeakyReLU(inplace=True))": [ROWS],
    "CrossEntropyLoss()": [ROWS, CLASSES],
    f"CrossEntropyLoss({PER_CLASS}, ignore_index=2, label_smoothing=0.1)": [ROWS, CLASSES],
    f"NLLLoss({PER_CLASS}, ignore_index=0, reduction='none')": [ROWS, CLASSES],
    "MSELoss()": [ROWS, normal(5, 6, seed=1)],
    "L1Loss(reduction='sum')": [ROWS, normal(5, 6, seed=1)],
    f"BCEWithLogitsLoss({PER_CLASS}, pos_weight={PER_CLASS} + 1)": [ROWS, np.abs(ROWS) % 1],
}

HIDDEN = ["args", "kwargs"]
# PyTorch hides the signatures of some behind `*args, **kwargs`.
CLASS_NAMES = [
    name
    for name in rl.nn.modules.__all__
    if name == "Identity" or [*inspect.signature(getattr(torch.nn, name)).parameters] != HIDDEN
]


@pytest.mark.parametrize("source", CASES)
def test_values_and_gradients(source, engine):
    assert_same_step(*twins(source), *CASES[source])


@pytest.mark.parametrize("source", [*CASES, "Embedding(5, 3, sparse=True)", "ReLU6(True)"])
def test_repr_keys_and_settings(source):
    ours, theirs = build(source, rl), build(source, torch)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for name, value in vars(theirs).items():
        if not name.startswith("_"):
            assert getattr(ours, name) == value


@pytest.mark.parametrize("name", CLASS_NAMES)
def test_signature(name):
    def arguments(framework):
        parameters = inspect.signature(getattr(framework.nn, name)).parameters.values()
        # A default that is a function, such as `relu`, is each framework's own.
        return [(p.name, p.kind, getattr(p.default, "__name__", p.default)) for p in parameters]

    assert arguments(rl) == arguments(torch)


@pytest.mark.parametrize(
    "source",
    [
        "Linear(30, 2000)",
        "Conv2d(4, 2000, (3, 2), groups=2)",
        "LSTM(3, 400)",
        "Embedding(500, 8)",
        "Embedding(1, 8, padding_idx=0)",
        "LayerNorm(4, dtype=fw.float64)",
        "BatchNorm2d(4, dtype=fw.float64)",
    ],
)
def test_initial_distribution(source):
    rl.manual_seed(0)
    torch.manual_seed(0)
    ours, theirs = build(source, rl).state_dict(), build(source, torch).state_dict()
    for key in theirs:
        actual, expected = numpy(ours[key]), numpy(theirs[key])
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        levels = [0.05, 0.25, 0.5, 0.75, 0.95]
        np.testing.assert_allclose(
            np.quantile(actual, levels), np.quantile(expected, levels), atol=0.25 * expected.std()
        )


@pytest.mark.parametrize(
    "source",
    [
        "Linear(-1, 2)",
        "Unflatten(1, 6)",
        "Unflatten(1, (2, 3.0))",
        "Conv2d(3, 4, 1, groups=2)",
        "Conv2d(4, 4, 1, groups=0)",
        "Conv2d(3, 4, 1, padding='full')",
        "Conv2d(3, 4, 3, stride=2, padding='same')",
        "Conv2d(3, 4, 3, padding_mode='mirror')",
        "BatchNorm1d(3)(fw.ones(3))",
        "BatchNorm2d(3)(fw.ones(2, 3, 4))",
        "Embedding(3, 2, padding_idx=3)",
        "Embedding(3, 2, padding_idx=-4)",
        "Embedding(3, 2, _weight=fw.ones(2, 3))",
        "Embedding.from_pretrained(fw.ones(3))",
        "Dropout(1.5)",
        "Hardtanh(1, 1)",
        "LSTM(2, 0)",
        "LSTM(2, 3.0)",
        "LSTM(2, 3, 0)",
        "LSTM(2, 3, dropout=2)",
        "LSTM(2, 3, proj_size=3)",
        "LSTM(2, 3)(fw.ones(2))",
        "LSTM(2, 3)(fw.ones(4, 1, 5))",
        "LSTM(2, 3)(fw.ones(0, 1, 2))",
        "LSTM(2, 3)(fw.ones(4, 1, 2, dtype=fw.float64))",
        "LSTM(2, 3)(fw.ones(4, 2, 2), (fw.ones(1, 1, 3), fw.ones(1, 1, 3)))",
        "LSTM(2, 3)(fw.ones(4, 2, 2), (fw.ones(1, 2, 3), fw.ones(2, 3)))",
        "LSTM(2, 3)(fw.ones(4, 2), (fw.ones(1, 1, 3), fw.ones(1, 1, 3)))",
    ],
)
def test_refusals(source):
    assert_same_error(lambda framework: build(source, framework))


@pytest.mark.parametrize(
    ("source", "setting"),
    [
        ("MSELoss(size_average=False)", "reduction"),
        ("MSELoss(reduce=False)", "reduction"),
        ("NLLLoss(reduce=True, reduction='sum')", "reduction"),
        ("Hardtanh(min_value=-3)", "min_val"),
        ("LSTM(2, 3, dropout=0.5)", "dropout"),
    ],
)
def test_warnings(source, setting):
    with pytest.warns(Warning) as expected:  # noqa: PT030
        theirs = build(source, torch)
    with pytest.warns(expected[0].category):
        ours = build(source, rl)
    assert getattr(ours, setting) == getattr(theirs, setting)


@pytest.mark.parametrize("options", ["", "momentum=0.5", "momentum=None", "track_running_stats=0"])
def test_batch_norm_over_several_batches(options, engine):
    ours, theirs = twins(f"BatchNorm2d(4, {options})")
    for seed, training in enumerate([True, True, False, True, False]):
        assert_same_step(ours.train(training), theirs.train(training), IMAGES * (seed + 1) + seed)


def test_batch_norm_stops_tracking_when_told(engine):
    ours, theirs = twins("BatchNorm1d(6)")
    assert_same_step(ours, theirs, ROWS)
    ours.track_running_stats = theirs.track_running_stats = False
    assert_same_step(ours, theirs, ROWS + 1)
    assert_same_step(ours.eval(), theirs.eval(), ROWS + 2)


@pytest.mark.parametrize("momentum", [0.1, None])
@pytest.mark.parametrize(("shape", "error"), [((1, 3), ValueError), ((4, 2), RuntimeError)])
def test_refused_batch_leaves_no_trace(momentum, shape, error, engine):
    layer = rl.nn.BatchNorm1d(3, momentum=momentum)
    with pytest.raises(error):
        layer(rl.tensor(normal(*shape)))
    assert [buffer.tolist() for buffer in layer.buffers()] == [[0, 0, 0], [1, 1, 1], 0]


@pytest.mark.parametrize(
    ("batch_first", "input_shape", "state_shape"),
    [(False, (5, 2, 3), (1, 2, 4)), (True, (2, 5, 3), (1, 2, 4)), (True, (5, 3), (1, 4))],
)
def test_lstm_with_initial_state(batch_first, input_shape, state_shape, engine):
    arrays = normal(*input_shape), normal(*state_shape, seed=1), normal(*state_shape, seed=2)
    layers = twins(f"LSTM(3, 4, batch_first={batch_first})")
    assert_same_step(*layers, *arrays, call=lambda lstm, x, h, c: lstm(x, (h, c)))


def test_sparse_embedding_has_a_sparse_gradient(engine):
    layer = rl.nn.Embedding(6, 1, padding_idx=1, sparse=True)
    layer(rl.tensor(IDS)).sum().backward()
    assert layer.weight.grad.is_sparse
    assert layer.weight.grad.to_dense().tolist() == [[2], [0], [1], [0], [2], [0]]


@pytest.mark.parametrize("freeze", [True, False])
def test_pretrained_embedding_keeps_its_table(freeze, engine):
    layer = rl.nn.Embedding.from_pretrained(rl.tensor(ROWS), freeze, padding_idx=0)
    assert layer.weight.requires_grad is not freeze
    np.testing.assert_array_equal(numpy(layer(rl.tensor(IDS))), ROWS[IDS])


def test_dropout_drops_and_rescales(engine):
    rl.manual_seed(0)
    output = numpy(rl.nn.Dropout(0.75)(rl.ones(4000)))
    assert set(output) == {0, 4}
    assert output.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("name", ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SiLU", "Hardtanh"])
def test_inplace_overwrites_the_input(name, engine):
    x = rl.tensor(ROWS * 5)
    expected = numpy(getattr(rl.nn, name)()(x))
    assert getattr(rl.nn, name)(inplace=True)(x) is x
    np.testing.assert_allclose(numpy(x), expected, rtol=1e-6)
