import pytest

import rushlight as rl
import rushlight.nn.functional as F


@pytest.mark.parametrize("op", [F.linear, rl.matmul, rl.mul, rl.div])
def test_an_input_is_not_kept_for_a_frozen_weight(engine, op):
    source, weight = rl.ones(4, 4, requires_grad=True), rl.full((4, 4), 2.0)
    x = source + 1
    y = op(x, weight)
    assert y.grad_fn.saved[0] is None
    y.sum().backward()
    assert source.grad.tolist() == [[{rl.mul: 2, rl.div: 0.5}.get(op, 8)] * 4] * 4


def test_a_mean_saves_nothing_so_it_can_be_differentiated_twice(engine):
    x = rl.ones(2, 4, requires_grad=True)
    loss = x.mean(1).sum()
    loss.backward()
    loss.backward()
    assert x.grad.tolist() == [[0.5] * 4] * 2
