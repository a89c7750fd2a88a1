"""Reading and assigning with square brackets."""

import numpy as np
import pytest

from support.differential import check, check_error, floats, mask

INPUTS = {"x": floats(3, 4, 5), "i": np.array([2, 0, -2]), "m": mask(3, 4), "v": floats()}
KEYS = [
    "1",
    "-1, 1:3",
    "..., ::2",
    "None, :, 1, None",
    "5:, 2",
    "i",
    "[0, 2], 1:",
    ":, i, i",
    "i, :, i",
    "i[:, None], i",
    "1, :, i",
    "m",
    "m, 1:3",
    ":, m[0]",
    "True",
]


@pytest.mark.parametrize("key", KEYS)
def test_reading(engine, key):
    check(f"x[{key}]", **INPUTS)


@pytest.mark.parametrize("key", KEYS)
def test_assigning(engine, key):
    check(f"(y := x * 1).__setitem__(np.s_[{key}], x[{key}] * v), y", **INPUTS)


def test_accumulating(engine):
    check("(x * 1).index_put_((i * 0, i), v, accumulate=True)", **INPUTS)


@pytest.mark.parametrize(
    "expression",
    [
        "x[3]",
        "x[0, 0, 0, 0]",
        "x[::-1]",
        "x[i + 1]",
        "x[i.float()]",
        "x[m.t()]",
        "x[i, i[:2]]",
        "x.__setitem__(0, x[:2, :2])",
    ],
)
def test_errors(expression):
    check_error(expression, **INPUTS)
