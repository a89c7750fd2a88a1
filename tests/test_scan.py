"""`scan` against the Python loop that it stands for."""

import random

import numpy as np
import pytest

import rushlight as rl
import rushlight.nn.functional as F
from rushlight import nn, trees
from rushlight.backends.interface import built


def leaves(tree):
    trees.flatten(tree, found := [])
    return [each for each in found if each is not None]


def looped(function, init, xs, *, reverse=False):
    carry, ys = init, {}
    nesting = trees.flatten(xs, sequences := [])
    for t in range(len(sequences[0]))[:: -1 if reverse else 1]:
        carry, ys[t] = function(carry, trees.rebuild(nesting, (each[t] for each in sequences)))
    columns = zip(*(leaves(ys[t]) for t in sorted(ys)), strict=True)
    return carry, [rl.stack(each) for each in columns]


def outcome(model, scan, **options):
    rl.manual_seed(0)
    parameters = [
        rl.randn(shape).mul_(0.5).requires_grad_() for shape in [(4, 4), (4,), (3, 4), (6, 3, 4)]
    ]
    results = leaves(model(lambda *given: scan(*given, **options), *parameters))
    floats = [each for each in results if each.is_floating_point()]
    sum((each * rl.randn_like(each)).sum() for each in floats).backward()
    grads = [rl.zeros_like(x) if x.grad is None else x.grad.to_dense() for x in parameters]
    return [each.detach().cpu().double().numpy() for each in (*results, *grads)]


def elman(scan, w, b, h0, xs):
    def cell(h, x):
        h = (F.linear(h, w, b) + x @ w).tanh()
        return h, {"h": h, "size": h.square().sum()}

    return scan(cell, h0, xs)


def outside_history(scan, w, b, h0, xs):
    """The first state comes from a weight that the body also uses, in three ways."""
    doubled, row = w * 2, w[0]
    return scan(lambda h, x: ((h @ doubled + x * row + w.sum()).sin(), b), h0 @ w, xs)


def stopped(scan, w, b, h0, xs):
    def cell(h, x):
        with rl.no_grad():
            scale = h.abs().mean()
        return (h.detach() @ w + h * w.detach()[1] + x).tanh() * scale, None

    return scan(cell, h0, xs)


def mixed_carry(scan, w, b, h0, xs):
    def cell(carry, x):
        first, second, count = carry
        first = first * x
        first += b
        return (second, first, count + 1), (x, (first * count).argmax())

    return scan(cell, (h0.detach(), rl.ones(3, 4), rl.tensor(0)), xs)


def nested(scan, w, b, h0, xs):
    def outer(h, x):
        inner, _ = scan(lambda v, row: ((v @ w + row * b).tanh(), None), h.sum(0), x)
        return h * 0.5 + inner, inner

    return scan(outer, h0, xs)


def looked_up(scan, w, b, h0, xs):
    def cell(h, ids):
        rows = F.embedding(ids, w, sparse=True) + F.embedding(ids % 3, h0)
        return (h + rows).tanh(), F.layer_norm(h, (4,), b).softmax(1)

    return scan(cell, xs[0], rl.arange(18).reshape(6, 3) % 4)


def custom_function(scan, w, b, h0, xs):
    class Clipped(rl.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, g):
            return g.clamp(-0.1, 0.1)

    return scan(lambda h, x: (Clipped.apply(h @ w) + x * Clipped.apply(b), h), h0, xs)


MODELS = [elman, outside_history, stopped, mixed_carry, nested, looked_up, custom_function]


@pytest.mark.parametrize("model", MODELS)
def test_values_and_gradients(model, engine):
    reverse = MODELS.index(model) % 2 == 1
    pairs = outcome(model, rl.scan, reverse=reverse), outcome(model, looped, reverse=reverse)
    for actual, expected in zip(*pairs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


def overwritten(a, b, *_):
    a = a.clone()
    a[0] = b[-1]
    return a


OPS = [
    lambda a, b, w, bias: a + b,
    lambda a, b, w, bias: (a * b).tanh(),
    lambda a, b, w, bias: F.linear(a, w, bias).sin(),
    lambda a, b, w, bias: (a @ (w + w.T)).tanh(),
    lambda a, b, w, bias: a * w[0] + bias,
    lambda a, b, w, bias: a.detach(),
    lambda a, b, w, bias: a.T.reshape(a.shape),
    lambda a, b, w, bias: a.mean(0).expand_as(a),
    lambda a, b, w, bias: bias.expand_as(a),
    lambda a, b, w, bias: rl.cat([a[:, 1:], b[:, :1]], 1).softmax(1),
    overwritten,
]


def random_model(seed):
    """Results repeat, pass through or go unused, and the length may equal another size."""
    draw = random.Random(seed)
    width, turns = draw.randint(0, 3), draw.randint(1, 6)
    steps = [
        (draw.choice(OPS), draw.randrange(n), draw.randrange(n))
        for n in range(width + 1, width + draw.randint(1, 7))
    ]
    returned = draw.choices(range(width + 1 + len(steps)), k=width + 2)
    used = draw.sample(range(width + 2), draw.randint(1, width + 2))

    def model(scan, w, b, h0, xs):
        def cell(carry, x):
            values = [*carry, x]
            for op, left, right in steps:
                values.append(op(values[left], values[right], w, b))
            results = [values[each] for each in returned]
            return results[:width], results[width:]

        results = leaves(scan(cell, [h0, h0 @ w, h0.detach()][:width], xs[:turns]))
        return [h0, *(results[each] for each in used)]

    return model


def test_random_bodies(engine):
    for seed in range(100 if rl.settings.engine == "interpreted" else 3):
        pairs = (outcome(random_model(seed), x, reverse=seed % 2 == 1) for x in (rl.scan, looped))
        for actual, expected in zip(*pairs, strict=True):
            np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, err_msg=f"seed {seed}")


def test_results_that_are_not_used_give_no_gradient(engine):
    used, unused, h0 = (rl.zeros(2, requires_grad=True) for _ in range(3))

    def cell(carry, x):
        h, sizes = carry  # the slope of each root is infinite
        return (h + used * x, sizes + h.sqrt()), (h * unused).sqrt()

    (last, _), _ = rl.scan(cell, (h0, rl.zeros(2)), rl.ones(3, 2))
    last.sum().backward()
    assert (h0.grad.tolist(), used.grad.tolist(), unused.grad) == ([1, 1], [3, 3], None)


@pytest.mark.parametrize("dtype", [rl.bfloat16, rl.complex64])
def test_types_that_are_unrolled(dtype, cpu_engine):
    def model(scan, *parameters):
        w, _, h0, xs = (each.to(dtype) for each in parameters)
        return [each.abs() for each in leaves(scan(lambda h, x: (h * x + w[0], h), h0, xs))]

    tolerance = rl.finfo(dtype).eps * 8
    for actual, expected in zip(outcome(model, rl.scan), outcome(model, looped), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_each_turn_draws_its_own_numbers_and_backward_sees_them(engine):
    rl.manual_seed(0)
    x = rl.ones(5, 200, requires_grad=True)
    _, dropped = rl.scan(lambda _, row: (None, F.dropout(row, 0.5)), None, x)
    dropped.sum().backward()
    assert rl.equal(x.grad, dropped)
    assert len({tuple(row.tolist()) for row in dropped}) == 5

    def draws(*_):
        return None, rl.scan(lambda *_: (None, rl.rand(7)), None, length=3)[1]

    _, numbers = rl.scan(draws, None, length=4)
    assert len({*numbers.flatten().tolist(), *rl.rand(84).tolist()}) == 2 * 84


def test_a_stack_that_the_next_loop_ignores_overwrites_nothing(engine):
    def last(h, xs):
        _, ys = rl.scan(lambda h, x: (h + x, (h * x, h.sum())), h, xs)
        return rl.scan(lambda h, y: (h + y[0], None), h, ys)[0]

    assert last(rl.ones(9), rl.ones(4, 9)).tolist() == [11] * 9


def test_no_turns(engine):
    w = rl.ones(2, requires_grad=True)
    carry, ys = rl.scan(lambda h, x: (h * w + x, h), w * 3, rl.ones(0, 2))
    carry.sum().backward()
    assert (carry.tolist(), ys.shape, w.grad.tolist()) == ([3, 3], (0, 2), [3, 3])


def test_another_length_compiles_nothing_and_calls_the_function_once():
    cell, calls = nn.GRUCell(3, 8), []

    def train(length):
        cell.zero_grad()
        _, ys = rl.scan(
            lambda h, x: (calls.append(1) or cell(x, h), h), rl.zeros(5, 8), rl.ones(length, 5, 3)
        )
        ys.sum().backward()
        rl.synchronize()
        return built["schedules"], built["kernels"]

    with rl.settings.override(engine="compiled"):
        rl.synchronize()
        assert train(700) == train(777)
    assert len(calls) == 2


def test_under_capture(engine):
    def trained(wrap):
        rl.manual_seed(0)
        layer = nn.Linear(4, 4)
        optimizer = rl.optim.SGD(layer.parameters(), lr=0.1)

        def step(xs, scale):
            optimizer.zero_grad()
            last, _ = rl.scan(lambda h, x: (F.dropout(layer(h + x)) * scale, None), xs[0], xs)
            (loss := last.square().mean()).backward()
            optimizer.step()
            return loss

        step = wrap(step)
        return [step(rl.randn(5, 3, 4), 1 / n).item() for n in range(1, 7)]

    np.testing.assert_allclose(trained(rl.capture), trained(lambda step: step), rtol=1e-5)


def test_forward_mode_works_and_a_second_derivative_is_refused():
    def product(x, scan=rl.scan):
        return scan(lambda h, row: (h * row.sin(), None), rl.ones(2), x)[0]

    x, tangent = rl.rand(4, 2), rl.rand(4, 2)
    _, expected = rl.func.jvp(lambda x: product(x, looped), (x,), (tangent,))
    rl.testing.assert_close(rl.func.jvp(product, (x,), (tangent,))[1], expected)
    (slope,) = rl.autograd.grad(product(x.requires_grad_()).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="scan"):
        slope.sum().backward()


def test_a_bad_index_is_raised_at_the_call(cpu_engine):
    earlier, table = rl.ones(3) * 2, rl.ones(3, 2)
    with pytest.raises(IndexError, match="7"):
        rl.scan(lambda _, ids: (None, F.embedding(ids, table)), None, rl.tensor([[0], [7]]))
    assert earlier.tolist() == [2, 2, 2]


def test_a_write_to_an_outside_tensor_is_refused_and_undone():
    norm = nn.BatchNorm1d(2)
    with pytest.raises(RuntimeError, match="in place"):
        rl.scan(lambda _, x: (None, norm(x)), None, rl.rand(3, 4, 2))
    assert (norm.running_mean.tolist(), norm.num_batches_tracked.item()) == ([0, 0], 0)


def test_setting_the_data_of_an_outside_tensor_is_refused_and_undone():
    count = rl.zeros(())

    def cell(*_):
        count.data = count + 1
        return None, count

    with pytest.raises(RuntimeError, match="in place"):
        rl.scan(cell, None, length=3)
    assert count.item() == 0


def test_a_tensor_that_escapes_cannot_be_read():
    kept = []
    rl.scan(lambda h, x: (kept.append(h + x) or h, None), rl.ones(2), rl.ones(3, 2))
    with pytest.raises(RuntimeError, match="inside scan"):
        kept[0].tolist()


@pytest.mark.parametrize(
    ("function", "xs", "error", "words"),
    [
        (lambda h, x: (h if x.sum() > 0 else -h, x), rl.ones(3, 2), RuntimeError, "called only"),
        (lambda h, x: (h.sum(), x), rl.ones(3, 2), RuntimeError, r"float32\[2\].*float32\[\]"),
        (lambda h, x: ((h,), x), rl.ones(3, 2), TypeError, "nested as init"),
        (lambda h, x: h, rl.ones(3, 2), TypeError, "a pair"),
        (lambda h, x: (h, 1.0), rl.ones(3, 2), TypeError, "not float"),
        (lambda h, x: (h, x), (rl.ones(3), rl.ones(4)), ValueError, r"\[3, 4\]"),
        (lambda h, x: (h, x), None, ValueError, "one length"),
    ],
)
def test_mistakes(function, xs, error, words):
    with pytest.raises(error, match=words):
        rl.scan(function, rl.ones(2), xs)
    assert (rl.ones(2) + 1).tolist() == [2, 2]
