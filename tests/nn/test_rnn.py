import copy
import itertools
import pickle

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight.backends.interface import built
from tests.nn.twins import assert_close, assert_same_error, assert_same_step, build, normal, twins

KINDS = ["LSTM(3, 5", "GRU(3, 5", "RNN(3, 5", "RNN(3, 5, nonlinearity='relu'"]
DEEP = [f"{kind}, num_layers=2, bidirectional=True)" for kind in [*KINDS, "LSTM(3, 5, proj_size=2"]]
OPTIONS = ["", "num_layers=3", "bias=False", "bidirectional=True, batch_first=True"]
CELLS = ["LSTMCell(3, 5)", "GRUCell(3, 5)", "RNNCell(3, 5)", "RNNCell(3, 5, False, 'relu')"]


def states_for(layer, *batch):
    count = layer.num_layers * (1 + layer.bidirectional)
    widths = [layer.proj_size or 5, 5] if layer.mode == "LSTM" else [5]
    return [normal(count, *batch, width, seed=n + 1) for n, width in enumerate(widths)]


def with_states(layer, x, *states):
    return layer(x, states if len(states) == 2 else states[0])


def packing(layer):
    return (rl if isinstance(layer, rl.nn.Module) else torch).nn.utils.rnn


@pytest.mark.parametrize("source", DEEP)
def test_stacked_and_bidirectional(source, engine):
    ours, theirs = twins(source)
    assert_same_step(ours, theirs, normal(6, 4, 3), *states_for(theirs, 4), call=with_states)


@pytest.mark.parametrize(("kind", "options"), [*itertools.product(KINDS, OPTIONS)])
def test_options(kind, options):
    source = f"{kind}, {options})"
    assert_same_step(*twins(source), normal(4, 4, 3))
    ours, theirs = twins(source)
    assert_same_step(ours, theirs, normal(6, 3), *states_for(theirs), call=with_states)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    x = normal(4, 2, 3)
    assert ours(rl.tensor(x))[0].stride() == theirs(torch.tensor(x))[0].stride()


@pytest.mark.parametrize("source", DEEP)
def test_packed_sequences(source, engine):
    def call(layer, x, *states):
        rnn = packing(layer)
        packed = rnn.pack_padded_sequence(x, [2, 5, 1, 4], enforce_sorted=False)
        output, last = with_states(layer, packed, *states)
        return output.data, *rnn.pad_packed_sequence(output, True, -1.0, total_length=7), last

    ours, theirs = twins(source)
    assert_same_step(ours, theirs, normal(6, 4, 3), *states_for(theirs, 4), call=call)


def test_a_packed_sequence_is_as_if_alone_whatever_its_padding(engine):
    lstm, x = rl.nn.LSTM(3, 4, bidirectional=True), rl.tensor(normal(5, 2, 3))
    x[2:, 1] = float("nan")
    packed, (h, c) = lstm(rl.nn.utils.rnn.pack_padded_sequence(x, [5, 2]))
    for n, output in enumerate(rl.nn.utils.rnn.unpack_sequence(packed)):
        alone, (last_h, last_c) = lstm(x[: len(output), n])
        for pair in ((output, alone), (h[:, n], last_h), (c[:, n], last_c)):
            assert_close(*pair)
    packed.data.sum().backward()
    assert all(each.grad.isfinite().all() for each in lstm.parameters())


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize("options", [{}, {"batch_first": True, "padding_side": "left"}])
def test_padding_and_packing(requires_grad, options):
    def results(fw):
        rnn = fw.nn.utils.rnn
        given = [fw.tensor(normal(n, 2, 3, seed=n), requires_grad=requires_grad) for n in (2, 4, 1)]
        packed = rnn.pack_sequence(given, enforce_sorted=False)
        padded = rnn.pad_sequence(given, padding_value=7, **options)
        words = rnn.pad_sequence([fw.tensor([1, 2]), fw.tensor([3])], padding_value=-1)
        unpacked = rnn.pad_packed_sequence(rnn.pack_padded_sequence(words, [2, 1]))
        return [padded, words, *packed, *rnn.unpack_sequence(packed), *unpacked]

    for ours, theirs in zip(results(rl), results(torch), strict=True):
        assert_close(ours, theirs)
        assert (ours.stride(), ours.requires_grad) == (theirs.stride(), theirs.requires_grad)


@pytest.mark.parametrize("source", CELLS)
def test_cells(source, engine):
    def unrolled(cell, xs):
        state = None
        for x in xs:
            state = cell(x, state)
        return state, cell(xs[0, 0])

    ours, theirs = twins(source)
    assert_same_step(ours, theirs, normal(3, 4, 3), call=unrolled)
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize("source", [*DEEP[:3], *CELLS[:3]])
def test_second_derivatives(source):
    def penalty(layer, x):
        fw = rl if isinstance(x, rl.Tensor) else torch
        with fw.backends.mkldnn.flags(enabled=False):
            (slope,) = fw.autograd.grad(layer(x)[0].square().sum(), x, create_graph=True)
        return slope

    assert_same_step(*twins(source), normal(4, 3), call=penalty)


def test_dropout_acts_between_layers_in_training_only():
    ours, theirs = twins("GRU(3, 5, 2, dropout=1.0)")
    assert_same_step(ours, theirs, normal(4, 2, 3))
    assert_same_step(ours.eval(), theirs.eval(), normal(4, 2, 3))


@pytest.mark.parametrize("source", [DEEP[0], DEEP[1], DEEP[4]])
def test_another_length_compiles_nothing(source):
    def train(length):
        layer.zero_grad()
        layer(rl.ones(length, 7, 3))[0].sum().backward()
        rl.synchronize()
        return built["schedules"], built["kernels"]

    with rl.settings.override(engine="compiled"):
        layer = build(source, rl)
        rl.synchronize()
        assert train(300) == train(333)


def test_copies_keep_their_weights_apart():
    gru, x = rl.nn.GRU(3, 5), rl.ones(2, 3)
    for other in (copy.deepcopy(gru), pickle.loads(pickle.dumps(gru))):
        np.testing.assert_array_equal(other(x)[0].detach(), gru(x)[0].detach())
        assert other.all_weights[0][0] is other.weight_ih_l0 is not gru.weight_ih_l0


@pytest.mark.parametrize(
    "source",
    [
        "RNN(3, 5, nonlinearity='gelu')",
        "GRU(3, 5, bias=1)",
        "GRU(3, 5)(fw.ones(2, 2, 3), fw.ones(1, 3, 5))",
        "GRU(3, 5)(fw.ones(2, 3), fw.ones(1, 1, 5))",
        "GRU(3, 5)(fw.ones(2, 2, 3), fw.ones(1, 2, 5).double())",
        "GRUCell(3, 5)(fw.ones(2, 4))",
        "GRUCell(3, 5)(fw.ones(2, 3), fw.ones(3, 5))",
        "GRUCell(3, 5)(fw.ones(2, 3), fw.ones(2, 4))",
        "LSTMCell(3, 5)(fw.ones(1, 2, 3))",
        "utils.rnn.pack_padded_sequence(fw.ones(3, 2), [1, 2])",
        "utils.rnn.pack_padded_sequence(fw.ones(3, 2), [1, 0])",
        "utils.rnn.pack_padded_sequence(fw.ones(3, 2), [1])",
        "utils.rnn.pad_packed_sequence(utils.rnn.pack_sequence([fw.ones(3)]), total_length=2)",
        "utils.rnn.pad_sequence([])",
    ],
)
def test_errors(source):
    assert_same_error(lambda fw: build(source, fw))


@pytest.mark.parametrize("source", ["GRU(3, 5)", "RNN(3, 5)", *CELLS[:3]])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_autocast_gives_the_state_the_dtype_that_pytorch_does(source, dtype):
    def found(library):
        layer = build(source, library)
        with library.autocast("cpu"):
            result = layer(library.ones(2, 3, dtype=getattr(library, dtype)))
        return result[0].dtype.itemsize

    assert found(rl) == found(torch)
