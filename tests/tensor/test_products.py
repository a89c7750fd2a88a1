"""Products of matrices and vectors."""

import pytest

from support.differential import check, check_error, floats, sample


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((5, 7), (7,)),
        ((7,), (7, 19)),
        ((5, 7), (7, 19)),
        ((2, 5, 7), (7, 19)),
        ((5, 7), (2, 7, 3)),
        ((7,), (2, 7, 3)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((5, 1), (1, 1)),
        ((0, 7), (7, 3)),
        ((2, 5, 0), (2, 0, 3)),
    ],
    ids=str,
)
def test_matmul_shapes(engine, left, right):
    check("T.matmul(a, b)", a=floats(*left), b=floats(*right, seed=1))


@pytest.mark.parametrize("dtype", ["float64", "int64", "int32", "uint8"])
def test_other_dtypes(engine, dtype):
    check("a @ b, a @ b[:, 0]", a=sample(dtype, 5, 7), b=sample(dtype, 7, 3))


@pytest.mark.parametrize(
    "expression",
    [
        "T.mm(a[0].t(), a[1])",
        "T.bmm(a, a.mT)",
        "T.mv(a[0], v), T.dot(v, v), T.outer(v, a[0, :, 0])",
        "a[0, ::2, ::3] @ v[:3, None].expand(3, 4)",
    ],
)
def test_named_forms_and_views(engine, expression):
    check(expression, a=floats(2, 5, 7), v=floats(7))


@pytest.mark.parametrize(
    "expression",
    [
        "a @ a",
        "a @ v.double()",
        "a @ v[0]",
        "a @ 2",
        "a.mm(v)",
        "a.bmm(a.t())",
        "a[None].bmm(a.t().expand(2, 3, 2))",
        "a.dot(v)",
        "v.dot(v[:1])",
        "a.outer(v)",
        "v.outer([1])",
        "a.bool() @ a.t().bool()",
    ],
)
def test_errors(expression):
    check_error(expression, a=floats(2, 3), v=floats(3))
