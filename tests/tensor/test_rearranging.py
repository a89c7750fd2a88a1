"""Stacking, repeating, turning and padding, and matrices made from diagonals."""

import numpy as np
import pytest

from support.differential import check, check_error, floats, integers


@pytest.mark.parametrize(
    "expression",
    [
        "T.hstack([v, v[0]]), T.vstack([x, v]), T.dstack([x, x]), T.column_stack([x.T, v])",
        "T.block_diag(x, v, v[0]), T.cartesian_prod(v, v[:2]), T.combinations(v, 2, True)",
        "x.tile(2), x.roll(5), x.roll((1, -5), (0, 1)), x.rot90(), x.rot90(-1), x.fliplr()",
        "x.repeat_interleave(2, 1), x.repeat_interleave(n, 0), T.repeat_interleave(n)",
        "v.diag(-1), x.diag(1), x.diag_embed(1, 2, 0), x.trace(), v.diagflat()",
        "(x * 1).fill_diagonal_(2), x.repeat(4, 1).fill_diagonal_(0, wrap=True)",
        "[F.pad(x[None], (3, -1, 1, 2), mode) for mode in ('reflect', 'replicate', 'circular')]",
    ],
)
def test_values_and_gradients(engine, expression):
    check(expression, x=floats(3, 4), v=floats(4), n=np.array([2, 0, 3]))


def test_padding_tells_the_zeros_apart(engine):
    check("[F.pad(x, (1, 2), value=zero).signbit() for zero in (0.0, -0.0)]", x=floats(3, 4))
    check("F.pad(x, (1, -1), value=-0.0)", x=floats(3, 4))


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_padding_follows_the_memory_format(mode):
    expression = f"F.pad(x.contiguous(memory_format=T.channels_last), (1, 2, 0, 1), {mode!r})"
    check(expression, x=floats(2, 3, 4, 5))


@pytest.mark.parametrize(
    "expression",
    [
        "T.hstack([])",
        "T.block_diag(x[None])",
        "T.cartesian_prod(x)",
        "T.combinations(n, -1)",
        "x.roll((1, 2), 0)",
        "x.rot90(1, (0, -2))",
        "n.fliplr()",
        "x.repeat_interleave(-1)",
        "x.repeat_interleave(n - 9, 0)",
        "x.repeat_interleave(n, 1)",
        "x.repeat_interleave(n, 0, output_size=99)",
        "x[None].diag()",
        "n.trace()",
        "x[None].fill_diagonal_(0)",
        "F.pad(x, (4, 0), 'reflect')",
        "F.pad(x, (5, 0), 'circular')",
        "F.pad(x, (-2, -2), 'replicate')",
        "F.pad(x, (1, 1), 'reflect', 1)",
        "F.pad(x, (1, 1, 1, 1), 'reflect')",
        "F.pad(x, (1, 1), 'mirror')",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(3, 4), n=integers(3, high=4))
