"""`tensor[key]` and `tensor[key] = value` against PyTorch."""

import numpy as np
import pytest
import torch

import rushlight as rl

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore")]

KEYS = [
    "1", "-1, 2", "1, 2, 3", "()", "...", "None", "..., None, 1", "1:, ::2", "5:, 1", "2:1", "-9:9",
    "np.int64(1)", "T.tensor(1)", ":T.tensor(2)", "True", "False", "1, True", "[2, 0]", "[]",
    "[-1], [0, 3]", ":, [3, 1]", "[0, 2], :, [4, 1]", "1, :, [4, 1]", "[0, 2], None, [1, 3]",
    "[[0], [2]], [1, 3]", "..., np.array([[0, 1], [4, 2]])", "range(2)", "[[0, 1], [1, 2]]",
    "T.tensor([2, 0]).int()", "[True, False, True]", "x > 30", "x[..., 0] % 2 == 1", "x > 99",
    ":, x[0] % 3 == 0", "T.tensor([True, False, True]), 1:, [0, 4]", "x[:, 0, 0].argmax()",
    "None, [2, 0, 1]", ":1, [3, 1], 1::2",
]  # fmt: skip

MISTAKES = [
    ("x[3]", IndexError),
    ("x[:, -5]", IndexError),
    ("x[0, 0, 0, 0]", IndexError),
    ("x[[0, 3]]", IndexError),
    ("x[[0, 1], [0, 1, 2]]", IndexError),
    ("x[T.tensor([0.5])]", IndexError),
    ("x[1.0]", IndexError),
    ("x[T.tensor([True, False])]", IndexError),
    ("x[:0][[0]]", IndexError),
    ("x[::-1]", ValueError),
    ("x[::0]", ValueError),
    ("x[0] = T.ones(3)", RuntimeError),
    ("x[[0, 1]] = T.ones(3, 4, 5)", RuntimeError),
    ("x[[0, 1]] = T.ones(2, 4, 5).double()", RuntimeError),
    ("x[0] = 'a'", TypeError),
]


def scope_of(framework):
    w = framework.arange(60.0).view(3, 4, 5).clone().requires_grad_()
    return {"T": framework, "np": np, "w": w, "x": w * 1}


def uneven(framework, shape):
    return framework.tensor(np.random.default_rng(0).integers(1, 99, tuple(shape))).float()


@pytest.mark.parametrize("key", KEYS)
def test_read(key):
    def outcome(framework):
        scope = scope_of(framework)
        y = eval(f"x[{key}]", scope)
        y.backward(uneven(framework, y.shape))
        scope["x"].data.neg_()  # which shows in `y` only if that is a view
        return tuple(y.shape), y.tolist(), scope["w"].grad.tolist()

    assert outcome(rl) == outcome(torch)


@pytest.mark.parametrize("key", KEYS)
def test_strides_follow_the_source(key):
    def outcome(framework):
        x = framework.arange(60).view(5, 4, 3).permute(2, 1, 0)
        y = eval(f"x[{key}]", scope_of(framework) | {"x": x})
        return [s for s, n in zip(y.stride(), y.shape, strict=True) if n > 1 and y.numel()]

    assert outcome(rl) == outcome(torch)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("statement", ["= -1", "= v", "+= v"])
def test_write(key, statement):
    def outcome(framework):
        scope = scope_of(framework)
        v = scope["v"] = uneven(framework, eval(f"x[{key}]", scope).shape).requires_grad_()
        exec(f"x[{key}] {statement}", scope)
        scope["x"].backward(uneven(framework, (3, 4, 5)))
        gradient = [] if v.grad is None else v.grad.flatten().tolist()
        return scope["x"].tolist(), scope["w"].grad.tolist(), gradient

    assert outcome(rl) == outcome(torch)


@pytest.mark.parametrize(("source", "error"), MISTAKES)
@pytest.mark.parametrize("framework", [torch, rl])
def test_mistakes(framework, source, error):
    with pytest.raises(error):
        exec(source, scope_of(framework))


def test_repeated_indices_take_the_last_value_or_accumulate():
    x, y, ids = rl.zeros(3), rl.zeros(3), rl.tensor([2, 0, 2])
    x[ids] = rl.tensor([1.0, 2.0, 4.0])
    y.index_put_((ids,), rl.tensor([1.0, 2.0, 4.0]), accumulate=True)
    assert (x.tolist(), y.tolist()) == ([2, 0, 4], [2, 0, 5])
