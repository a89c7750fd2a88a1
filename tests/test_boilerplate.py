"""What scripts call before and around their training: devices, precision and switches."""

import copy

import numpy as np
import pytest
import torch

import rushlight as rl
from support.toy_devices import Listed, empty_registry
from tests.nn.twins import assert_close, assert_same_error, normal, numpy, twins

X = normal(4, 6)


@pytest.mark.parametrize(
    "expression",
    [
        "x @ x.T",
        "x.bfloat16() @ x.T",
        "x.double() @ x.T.double()",
        "x.long() @ x.T.long()",
        "fw.addmm(x[:, :4], x, x.T)",
        "fw.einsum('ij,kj->ik', x, x)",
        "fw.einsum('ij,kj->ik', x, x.bfloat16())",
        "fw.einsum('ij,ij->ij', x, x)",
        "x.clone().addmm_(x[:, :4], x)",
        "F.linear(x, x, bias=x[:, 0]).relu().sum()",
        "F.linear(x, x).softmax(1) + 1",
        "F.layer_norm(F.linear(x, x), (4,), x[:, 0], x[:, 1])",
        "F.conv1d(x, x.view(2, 4, 3))",
        "F.conv_transpose1d(x, x.view(4, 2, 3))",
        "F.scaled_dot_product_attention(x[None], x[None], x[None])",
        "F.cross_entropy(x @ x.T, fw.arange(4))",
        "F.mse_loss(x @ x.T, x[:, :4])",
        "fw.cat([x @ x.T, x], 1)",
    ],
)
def test_autocast_gives_pytorch_s_types_and_values(expression):
    def result(fw):
        with fw.autocast("cpu"):
            return eval(expression, {"fw": fw, "F": fw.nn.functional, "x": fw.tensor(X)})

    ours, theirs = result(rl), result(torch)
    assert ours.dtype.name == str(theirs.dtype).removeprefix("torch.")
    np.testing.assert_allclose(numpy(ours.double()), numpy(theirs.double()), rtol=2**-5, atol=2**-5)


@pytest.mark.parametrize(
    "source",
    [
        "Sequential(Conv1d(4, 4, 1), BatchNorm1d(4), GELU(), Linear(6, 6), LayerNorm(6))",
        "TransformerEncoderLayer(6, 2, 8, dropout=0.0)",
        "LSTM(6, 5, 2)",
    ],
)
def test_a_model_under_autocast_has_float32_gradients_near_the_exact_ones(source, engine):
    layer, x = twins(source)[0], rl.tensor(normal(3, 4, 6))
    exact = copy.deepcopy(layer)
    for model, enabled in ((layer, True), (exact, False)):
        with rl.autocast(x.device.type, rl.bfloat16, enabled):
            output = model(x)
        output = output[0] if isinstance(output, tuple) else output
        (output * rl.tensor(normal(*output.shape, seed=1))).sum().backward()
    grads = [rl.cat([p.grad.flatten() for p in each.parameters()]) for each in (layer, exact)]
    assert grads[0].dtype is rl.float32
    assert 0 < (grads[0] - grads[1]).norm() < 0.1 * grads[1].norm()


def test_autocast_nests_decorates_and_is_part_of_a_capture_s_signature():
    x, product = rl.ones(2, 2), rl.capture(lambda x: x @ x)
    assert rl.autocast("cpu", rl.float16)(lambda: (x @ x).dtype)() is rl.float16
    with rl.autocast("cpu"):
        with rl.autocast("cpu", enabled=False):
            assert product(x).dtype is rl.float32
        assert rl.is_autocast_enabled("cpu")
        assert product(x).dtype is rl.bfloat16
    assert product(x).dtype is rl.float32


def test_a_function_can_ask_for_its_own_precision():
    class Square(rl.autograd.Function):
        @staticmethod
        @rl.amp.custom_fwd(device_type="cpu", cast_inputs=rl.float32)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @rl.amp.custom_bwd(device_type="cpu")
        def backward(ctx, g):
            assert not rl.is_autocast_enabled("cpu")
            return g

    with rl.autocast("cpu"):
        (y := Square.apply(rl.eye(2, dtype=rl.bfloat16, requires_grad=True))).sum().backward()
    assert y.dtype is rl.float32


def test_the_scaler_follows_pytorch_through_overflow_and_growth():
    def history(fw):
        weight = fw.ones(3, requires_grad=True)
        optimizer, scaler = fw.optim.SGD([weight], 0.1), fw.GradScaler("cpu", growth_interval=2)
        for factor in (1, 1e36, 2, 3, 1, float("nan"), 1):
            optimizer.zero_grad()
            scaler.scale((weight.square() * factor).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            yield weight.detach().clone(), scaler.state_dict()

    for (ours, state), (theirs, expected) in zip(history(rl), history(torch), strict=True):
        assert_close(ours, theirs)
        assert state == expected


def test_without_a_gpu_the_usual_lines_choose_the_cpu():
    with empty_registry():
        rl.backends.register("cuda", Listed())
        assert not rl.accelerator.is_available()
        assert rl.accelerator.current_accelerator(check_available=True) is None
        assert not any(each.is_available() for each in (rl.backends.mps, rl.mps, rl.xpu))
        with pytest.warns(UserWarning, match="no cuda device"):
            scaler, region = rl.cuda.amp.GradScaler(), rl.cuda.amp.autocast()
    with region:
        assert scaler.scale(rl.ones(1, 1) @ rl.ones(1, 1)).tolist() == [[1]]
    assert (scaler.get_scale(), scaler.state_dict()) == (1, {})


def test_forked_generators_come_back():
    with rl.random.fork_rng():
        inside = rl.rand(3)
    assert rl.equal(rl.rand(3), inside)


def test_data_ptr_tells_what_starts_at_the_same_element():
    x = rl.ones(3, 2)
    assert x.data_ptr() == x.T.detach().data_ptr() == x[1].data_ptr() - 8 != x.clone().data_ptr()


def test_a_variable_is_a_leaf_on_the_same_values():
    x = rl.ones(2, requires_grad=True) * 2
    wrapped = rl.autograd.Variable(x, requires_grad=True)
    assert (wrapped.is_leaf, wrapped.data_ptr()) == (True, x.data_ptr())
    assert isinstance(x, rl.autograd.Variable)


@pytest.mark.parametrize(
    "arguments",
    [
        "x, x + 1e-3",
        "x, x.double()",
        "x, x[0]",
        "[x, x], [x]",
        "{'a': x}, {'b': x}",
        "x / 0 * 0, x / 0 * 0",
        "x, x, rtol=1",
        "x, 1.0",
        "1.0, 1.1",
    ],
)
def test_assert_close_refuses_as_pytorch_does(arguments):
    assert_same_error(
        lambda fw: eval(f"fw.testing.assert_close({arguments})", {"fw": fw, "x": fw.tensor(X)})
    )
    rl.testing.assert_close({"a": [rl.tensor(X), 1.0]}, {"a": [rl.tensor(X) + 1e-6, 1.0]})
