"""Connectionist temporal classification."""

import numpy as np
import pytest

import rushlight as rl
from rushlight.backends.interface import built
from support.differential import check, check_error, floats, integers

F = rl.nn.functional
INPUTS = {
    "x": floats(9, 4, 5),
    "y": np.array([[1, 2, 2, 4], [3, 3, -1, -1], [-1, -1, -1, -1], [4, 1, 4, 99]]),
    "joined": np.array([1, 2, 2, 4, 3, 3, 4, 1, 4], "int32"),
    "frames": np.array([9, 3, 6, 8]),
    "lengths": np.array([4, 2, 0, 3]),
}


def test_on_every_engine(engine):
    check("F.ctc_loss(x.log_softmax(2), y, frames, lengths)", **INPUTS)


@pytest.mark.parametrize(
    "expression",
    [
        "F.ctc_loss(x.log_softmax(2), joined, frames, lengths, reduction='none')",
        "F.ctc_loss(x.double(), y, (9, 3, 0, 8), [4, 2, 0, 3], reduction='sum')",
        "F.ctc_loss(x.log_softmax(2), joined - 1, frames.int(), lengths, blank=4)",
        "F.ctc_loss(x.log_softmax(2), y, frames - 1, lengths, reduction='none')",
        "T.nn.CTCLoss(0, 'none', True)(x.log_softmax(2), y, frames - 1, lengths)",
        "T.nn.CTCLoss(zero_infinity=True)(x.log_softmax(2), y, frames * 0, lengths)",
        "F.ctc_loss(x[:, 0], y[0], frames[0], lengths[0], reduction='none')",
        "F.ctc_loss(x.transpose(0, 1)[:, :4], y[:, :0], lengths, lengths * 0)",
        "F.ctc_loss(x, joined[:0], frames, lengths * 0)",
        "F.ctc_loss(x[:1], y[:, :1].abs().float(), (1, 1, 1, 1), (1, 0, 1, 1))",
    ],
)
def test_values_and_gradients(expression):
    check(expression, **INPUTS)


@pytest.mark.parametrize(
    "arguments",
    [
        "x, y, frames + 1, lengths",
        "x, y, -frames, lengths",
        "x, y, frames, lengths + 1",
        "x, y, frames[:3], lengths",
        "x, y, frames.float(), lengths",
        "x, y[:3], frames, lengths",
        "x, joined[1:], frames, lengths",
        "x, y[None], frames, lengths",
        "x[:0], y, frames * 0, lengths",
        "x, y, frames, lengths, blank=5",
        "x, y, frames, lengths, reduction='most'",
    ],
)
def test_errors(arguments):
    check_error(f"F.ctc_loss({arguments})", **INPUTS)


def test_a_label_out_of_range_is_refused():
    with pytest.raises(RuntimeError, match="target 5 is not among the 5 classes"):
        F.ctc_loss(rl.zeros(3, 1, 5), rl.tensor([[5]]), (3,), (1,))


def test_there_is_no_second_derivative():
    x = rl.zeros(3, 1, 5, requires_grad=True)
    with pytest.raises(NotImplementedError, match="second derivative"):  # noqa: PT012
        loss = F.ctc_loss(x, rl.tensor([[1]]), (3,), (1,))
        rl.autograd.grad(loss, x, create_graph=True)[0].sum().backward()


def step(x, targets, frames, lengths):
    x = x.detach().requires_grad_()
    loss = F.ctc_loss(x.log_softmax(2), targets, frames, lengths)
    return loss.detach(), rl.autograd.grad(loss, x)[0]


def test_kernels_do_not_grow_with_length():
    def kernels_for(frames):
        before = built["kernels"]
        x, y = rl.tensor(floats(frames, 4, 5)), rl.tensor(integers(4, 4, low=1, high=5))
        step(x, y, (frames,) * 4, (4, 3, 2, 1))[1].tolist()
        return built["kernels"] - before

    with rl.settings.override(engine="compiled"):
        kernels_for(40)
        assert kernels_for(41) == kernels_for(900) == 0


def test_captured_with_changing_lengths():
    captured, x, joined = rl.capture(step), rl.tensor(INPUTS["x"]), rl.tensor(INPUTS["joined"])
    for lengths in ([4, 2, 0, 3], [1, 1, 1, 6], [2, 2, 2, 3], [0, 0, 4, 5], [3, 3, 3, 0]):
        given = x, joined, rl.tensor([9, 8, 7, 9]), rl.tensor(lengths)
        for actual, expected in zip(captured(*given), step(*given), strict=True):
            assert rl.allclose(actual, expected, atol=1e-6)
