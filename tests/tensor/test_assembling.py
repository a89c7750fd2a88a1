"""Ops that copy elements into a new arrangement."""

import pytest

from support.differential import check, check_error, floats


@pytest.mark.parametrize(
    "expression",
    [
        "T.clone(x.mT), x[:, ::2].mT.clone(), x.mT.contiguous()",
        "x[None].contiguous(memory_format=T.channels_last)",
        "T.cat([x, y, x], 1)",
        "T.concat((x, y.double(), y.long()), dim=-1)",
        "T.cat([e, x, x[:0]], 0), T.cat([e, e])",
        "T.cat([x[None].to(memory_format=T.channels_last)] * 2, 1)",
        "T.stack([x, y], -1), T.stack([x[0, 0, 0], y[0, 0, 0]])",
        "x.repeat(2, 1, 2, 3), x.repeat(repeats=(1, 0, 1))",
        "T.flip(x, (0, 2)), x.mT.flip(1), x.flip(dims=[])",
        "T.tril(x), T.triu(x, 1), x.tril(-1), x.triu(2**63 - 9)",
        "(x * 1).tril_(1), (x > 0).triu_()",
    ],
)
def test_values_and_gradients(engine, expression):
    check(expression, x=floats(2, 3, 4), y=floats(2, 3, 4, seed=1), e=floats(0))


@pytest.mark.parametrize(
    "expression",
    [
        "T.cat([])",
        "T.cat(x)",
        "T.cat([x, 1])",
        "T.cat([x, x.t()])",
        "T.cat([x, x[0]])",
        "T.cat([x, x], 2)",
        "T.cat([x[0, 0]])",
        "T.stack([])",
        "T.stack([x, x[:1]])",
        "x.repeat(2)",
        "x.repeat(-1, 1)",
        "x.flip(0, 0)",
        "x.flip()",
        "x[0].tril()",
        "x.tril(0.5)",
        "x.clone(memory_format=T.channels_last)",
    ],
)
def test_errors(expression):
    check_error(expression, x=floats(2, 3))
