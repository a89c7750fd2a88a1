"""Ops that read or change the positions that an index tensor names."""

import numpy as np
import pytest

from support.differential import DTYPES, check, check_error, floats, integers, mask, sample

REPEATING = np.array([2, 0, 2, 2])
#: No row has a position twice, so the result of a scatter is defined.
DISTINCT = np.array([[4, 0], [1, 2], [3, 1]])


@pytest.mark.parametrize(
    "expression",
    [
        "T.gather(x, 1, many)",
        "x.gather(0, many[:2, :3].int()), x.gather(0, many[:0])",
        "T.index_select(x, 0, i), x.index_select(-1, i.int())",
        "x.index_select(1, i[0]), x[0, 0].index_select(0, i[1:2])",
        "T.index_add(x, 1, i, y[:, :4], alpha=2)",
        "(x * 1).index_add_(0, i[:3], y)",
        "T.scatter(x, 1, once, y[:, :2])",
        "x.scatter(1, once[:2], 7), (x * 1).scatter_(1, once, value=-1)",
        "T.scatter_add(x, 1, many[:, :5], y)",
        "(x * 1).scatter_add_(0, many[:2, :4], y[:2, :4])",
        "T.masked_select(x, m), x.masked_select(m[0])",
        "T.nonzero(m).contiguous(), [each.contiguous() for each in m.nonzero(as_tuple=True)]",
    ],
)
def test_values_and_gradients(engine, expression):
    x, y, many = floats(3, 5), floats(3, 5, seed=1), integers(3, 7, high=3)
    check(expression, x=x, y=y, many=many, once=DISTINCT, i=REPEATING, m=mask(3, 5))


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_other_dtypes(engine, dtype):
    expression = "x.gather(0, i), x.scatter_add(0, i, x), x.index_add(0, i, x, alpha=2)"
    check(expression, x=sample(dtype, 4), i=REPEATING)


@pytest.mark.parametrize(
    "expression",
    [
        "x.gather(1, i[None] + 3)",
        "x.gather(1, -i[None])",
        "x.gather(1, i)",
        "x.gather(1, x)",
        "x.gather(1, [[0]])",
        "x.index_select(0, i + 1)",
        "x.index_select(0, i[None])",
        "x.index_select(0, [0])",
        "x.index_add(0, i, x)",
        "x.scatter(0, i[None] + 1, 0)",
        "x.scatter(0, i[None], x.double())",
        "x.scatter(0, [[0]], 1)",
        "x.scatter_add(0, i[None], 1)",
        "x.masked_select(x)",
        "x.masked_select([True])",
    ],
)
def test_errors(engine, expression):
    check_error(expression, x=floats(3, 5), i=REPEATING)
