"""Gradient clipping, and parameters as a vector."""

import math

import pytest
import torch

import rushlight as rl
from rushlight import nn
from tests.capture.lockstep import batches, lockstep, network, snapshot
from tests.nn.twins import assert_close, assert_same_error, normal, twins


def with_gradients(fw, dtype="float32"):
    parameters = []
    for seed, shape in enumerate([(3, 4), (5,), ()]):
        grad = fw.tensor(normal(*shape, seed=seed)).to(getattr(fw, dtype))
        parameters.append(fw.zeros_like(grad, requires_grad=True))
        parameters[-1].grad = grad
    return [*parameters, fw.zeros(2, requires_grad=True)]


def assert_same_clipping(source, dtype="float32"):
    mine, reference = with_gradients(rl, dtype), with_gradients(torch, dtype)
    results = [
        eval(source, {**vars(fw.nn.utils), "ps": ps, "inf": math.inf})
        for fw, ps in [(rl, mine), (torch, reference)]
    ]
    assert_close(*results)
    for actual, expected in zip(mine, reference, strict=True):
        assert_close(actual.grad, expected.grad)


@pytest.mark.parametrize("source", ["clip_grad_norm_(ps, 1)", "clip_grad_value_(ps, 0.4)"])
def test_on_each_engine(engine, source):
    assert_same_clipping(source)


@pytest.mark.parametrize(
    "source",
    [
        "clip_grad_norm_(ps, 100.0)",
        "clip_grad_norm_(iter(ps), 0.5, 1, True)",
        "clip_grad_norm_(ps, 0.5, 'inf')",
        "clip_grad_norm_(ps, 0.001, -inf)",
        "clip_grad_norm_(ps, 0.5, 0)",
        "clip_grad_norm_(ps[0], 0.5, 3.5, foreach=False)",
        "clip_grad_norm_(ps[3:], 1)",
        "clip_grads_with_norm_(ps, 1, get_total_norm(ps[0].grad))",
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_options(source, dtype):
    assert_same_clipping(source, dtype)


def test_narrow_squares_do_not_overflow():
    total = nn.utils.get_total_norm([rl.full((4,), 300.0, dtype=rl.float16)])
    assert (total.dtype, total.item()) == (rl.float16, 600)


def test_a_norm_that_is_not_finite():
    parameters = with_gradients(rl)
    parameters[0].grad[0, 0] = math.nan
    with pytest.raises(RuntimeError, match="non-finite"):
        nn.utils.clip_grad_norm_(parameters, 1, error_if_nonfinite=True)
    assert parameters[1].grad.isfinite().all()
    assert nn.utils.clip_grad_norm_(parameters, 1).isnan()
    assert parameters[1].grad.isnan().all()


def test_warnings():
    with pytest.warns(FutureWarning):
        assert_same_clipping("clip_grad_norm(ps, 1)")
    with pytest.warns(UserWarning, match="used up"):
        nn.utils.clip_grad_norm_(nn.ReLU().parameters(), 1)


@pytest.mark.parametrize(
    "clip",
    [
        lambda ps: nn.utils.clip_grad_norm_(ps, 0.5),
        lambda ps: nn.utils.clip_grad_norm_(ps, 0.5, math.inf),
        lambda ps: nn.utils.clip_grad_value_(ps, 0.7),
    ],
)
def test_a_sparse_gradient_is_clipped_like_a_dense_one(engine, clip):
    results, grads = [], []
    for sparse in (True, False):
        table = nn.Embedding(50, 3, sparse=sparse)
        (table(rl.tensor([7, 2, 7, 7, 40])) * rl.tensor(normal(5, 3))).sum().backward()
        results.append(clip(table.parameters()))
        grads.append(table.weight.grad)
    assert grads[0]._values().shape == (5, 3)
    assert_close(*results)
    assert_close(grads[0].to_dense(), grads[1])


@lockstep
def test_under_capture(capture):
    table, rest = nn.Embedding(3, 3, sparse=True), network()
    model = nn.ModuleList([table, rest])
    optimizer = rl.optim.SGD(model.parameters(), lr=0.1)

    @capture
    def step(x, y, limit):
        optimizer.zero_grad()
        nn.functional.cross_entropy(rest(x) + table(y), y).backward()
        nn.utils.clip_grad_value_(model.parameters(), limit / 2)
        total = nn.utils.clip_grad_norm_(model.parameters(), limit)
        optimizer.step()
        return total

    for n, batch in enumerate(batches(6), 1):
        yield step(*batch, 0.1 * n), snapshot(model)


def test_parameters_to_and_from_a_vector():
    results = []
    for fw, layer in zip((rl, torch), twins("Linear(2, 3)"), strict=True):
        vector = fw.nn.utils.parameters_to_vector(layer.parameters())
        (vector * fw.arange(9)).sum().backward()
        fw.nn.utils.vector_to_parameters(new := vector.detach().flip(0), layer.parameters())
        new[0] = 5
        results.append([vector, layer.weight, layer.bias, layer.bias.grad])
    for pair in zip(*results, strict=True):
        assert_close(*pair)
    assert_same_error(lambda fw: fw.nn.utils.vector_to_parameters(fw.ones(2), [fw.ones(3)]))
    assert_same_error(lambda fw: fw.nn.utils.vector_to_parameters([1.0], [fw.ones(1)]))
