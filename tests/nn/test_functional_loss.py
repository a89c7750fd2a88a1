"""Loss functions."""

import numpy as np
import pytest

import rushlight as rl
from support.differential import check, check_error, floats, integers

INPUTS = {
    "x": floats(6, 5) * 3,
    "y": floats(6, 5, seed=1),
    "classes": np.array([0, 4, 2, 2, 1, 4]),
    "w": np.abs(floats(5)),
    "maps": floats(2, 5, 3, 4),
    "pixels": integers(2, 3, 4, high=5),
}


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    "call",
    [
        "mse_loss(x, y",
        "l1_loss(x, y",
        "binary_cross_entropy_with_logits(x, y.sigmoid(), w.data, pos_weight=w.data * 2",
        "nll_loss(x, classes, w.data, ignore_index=2",
        "cross_entropy(x, classes",
        "cross_entropy(x, classes, w.data, ignore_index=4, label_smoothing=0.2",
        "cross_entropy(x, y.softmax(1), w.data, label_smoothing=0.1",
    ],
)
def test_reductions(engine, call, reduction):
    check(f"F.{call}, reduction={reduction!r})", **INPUTS)


@pytest.mark.parametrize(
    "expression",
    [
        "F.cross_entropy(maps, pixels, label_smoothing=0.1)",
        "F.nll_loss(maps, pixels, reduction='none')",
        "F.cross_entropy(x[0], classes[1])",
        "F.mse_loss(x, y > 0), F.l1_loss(x, y.double())",
        "F.cross_entropy(x, classes * 0 - 100)",
        "F.cross_entropy(x[:0], classes[:0])",
        "F.cross_entropy(x.masked_fill(T.arange(5) == 3, -inf), classes)",
        "F.cross_entropy(x.double() * 1000, classes)",
    ],
)
def test_other_shapes_and_extremes(engine, expression):
    check(expression, **INPUTS)


def test_a_broadcast_target_is_warned_about():
    with pytest.warns(UserWarning, match="broadcast"):
        rl.nn.functional.mse_loss(rl.zeros(3, 1), rl.zeros(3))


@pytest.mark.parametrize(
    "expression",
    [
        "F.mse_loss(x, y, reduction='average')",
        "F.binary_cross_entropy_with_logits(x, y[0])",
        "F.cross_entropy(x, classes + 1)",
        "F.cross_entropy(x, classes - 1)",
        "F.cross_entropy(x, classes[:2])",
        "F.cross_entropy(x, classes[:, None])",
        "F.cross_entropy(x, classes.float())",
        "F.cross_entropy(x, classes, w[:2])",
        "F.cross_entropy(x, classes, label_smoothing=2.0)",
        "F.cross_entropy(x, [0] * 6)",
        "F.nll_loss(x, [0] * 6)",
        "F.nll_loss(maps, pixels[:, :2])",
    ],
)
def test_errors(engine, expression):
    check_error(expression, **INPUTS)
