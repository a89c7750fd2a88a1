"""The short cut for rows gives what the general way does."""

import random

import numpy as np
import pytest

import rushlight as rl
from rushlight.tensor import leading

VIEWS = [
    lambda x: x,
    lambda x: x.detach(),
    lambda x: x.transpose(0, -1),
    lambda x: x[1:],
    lambda x: x[::2],
    lambda x: x[..., 1:],
    lambda x: x.unsqueeze(1),
    lambda x: x.reshape(-1),
    lambda x: x.expand(3, *x.shape),
    rl.no_grad()(lambda x: x[:]),
]


def facts(x):
    view = x._view
    history = id(view.base), view.route, view.seen, view.made_without_grad
    return x.shape, x._strides, view.offset, view.path, history, x.tolist()


@pytest.mark.parametrize("grad_mode", [True, False])
def test_random_views(grad_mode):
    stream, short = random.Random(0), 0
    for _ in range(300):
        x = rl.arange(60).view(5, 4, 3) * 1
        for change in stream.choices(VIEWS, k=stream.randrange(4)):
            x = change(x)
        length = stream.choice([None, 0, 1, 2])
        starts = [stream.randrange(-1, len(x) - 2) for _ in range(3)] if len(x) > 2 else []
        keys = [n if length is None else slice(abs(n), abs(n) + length) for n in starts]
        with rl.set_grad_enabled(grad_mode):
            rows = [x[key] for key in keys]
            assert list(map(facts, rows)) == [facts(x[(key,)]) for key in keys]
        if rows and (stacked := leading.stacked(rows)) is not None:
            assert stacked.tolist() == [each.tolist() for each in rows]
            short += 1
    assert short > 100


def test_only_like_views_are_gathered():
    x, y = rl.arange(12.0).view(3, 4), rl.zeros(3, 4)
    for other in (y[1], x[:, 1], x[1:2], x, x[1].detach().requires_grad_(), 1.0):
        assert leading.stacked([x[0], other]) is None
    assert leading.stacked([x[0][1], x[1][1]]) is None


def test_a_row_follows_history_that_its_base_gains(engine):
    x, w = rl.zeros(3, 2), rl.ones(2, requires_grad=True)
    row = x[np.int64(1)]
    x[1:2] += w * 3
    row.sum().backward()
    assert (row.tolist(), w.grad.tolist()) == ([3, 3], [3, 3])
