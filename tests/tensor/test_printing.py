"""`format_tensor` against PyTorch's `repr`, character for character."""

import numpy as np
import pytest
import torch

from rushlight.tensor._printing import format_tensor, set_printoptions

DTYPES = ["float32", "float32", "float64", "float16", "complex64", "int64", "uint8", "bool"]
SHAPES = [(), (1,), (6,), (7,), (41,), (3, 14), (2, 1, 3), (2, 2, 2, 2), (1001,), (7, 6, 25)]
SPECIALS = [0.0, -0.0, np.nan, np.inf, -np.inf]


@pytest.fixture(autouse=True)
def default_options():
    yield
    set_printoptions(profile="default")
    torch.set_printoptions(profile="default")


def assert_same_text(array, requires_grad=False):
    tensor = torch.tensor(array, requires_grad=requires_grad)
    implied = ["float32", "complex64", "int64", "bool"] if array.size else ["float32"]
    suffixes = [] if array.dtype.name in implied else [f"dtype={tensor.dtype}"]
    suffixes += ["requires_grad=True"] * requires_grad
    assert format_tensor(array, suffixes) == repr(tensor)


def random_array(rng):
    shape, dtype = SHAPES[rng.integers(len(SHAPES))], np.dtype(rng.choice(DTYPES))
    if dtype.kind in "biu":
        return np.array(rng.integers(-1, 10 ** rng.integers(13), shape)).astype(dtype)

    def part():
        values = rng.standard_normal(shape) * 10.0 ** rng.choice([-6, -3, 0, 0, 1, 3, 8, 30])
        if rng.random() < 0.3:
            values = np.round(values)
        special = rng.random(shape) < rng.choice([0, 0, 0.2, 1])
        return np.where(special, rng.choice(SPECIALS, shape), values)

    with np.errstate(over="ignore"):
        array = part().astype(dtype)
        if dtype.kind == "c":
            array.imag = part()
    return array


@pytest.mark.parametrize("seed", range(4))
def test_random_arrays(seed):
    rng = np.random.default_rng(seed)
    for _ in range(150):
        array = random_array(rng)
        assert_same_text(array, requires_grad=array.dtype.kind == "f" and rng.random() < 0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"precision": 0},
        {"precision": 7, "linewidth": 30},
        {"linewidth": 1},
        {"threshold": 5, "edgeitems": 1},
        {"threshold": 0, "edgeitems": 2},
        {"edgeitems": 0},
        {"sci_mode": True},
        {"sci_mode": False},
        {"profile": "short", "linewidth": 120},
        {"profile": "full"},
    ],
    ids=str,
)
def test_options(options):
    set_printoptions(**options)
    torch.set_printoptions(**options)
    rng = np.random.default_rng(0)
    for _ in range(25):
        assert_same_text(random_array(rng))


@pytest.mark.parametrize(
    "values",
    [[1, 1000], [1, 1001], [1e8], [1.0001e8], [1e-4], [0.99e-4], [9.99995], [1e-300, 1e300]],
    ids=str,
)
def test_either_side_of_scientific_notation(values):
    assert_same_text(np.array(values, dtype=np.float64))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 0, 4)], ids=str)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_empty(shape, dtype):
    assert_same_text(np.zeros(shape, dtype))


def test_suffixes_wrap_at_the_same_column():
    for linewidth in range(20, 70):
        set_printoptions(linewidth=linewidth)
        torch.set_printoptions(linewidth=linewidth)
        assert_same_text(np.ones(2), requires_grad=True)
        assert_same_text(np.ones((2, 3)), requires_grad=True)


def test_a_summary_reads_only_what_it_shows():
    huge = np.broadcast_to(np.float32(1), (10**6, 10**6))
    assert format_tensor(huge, []) == repr(torch.ones(100, 100))


def test_size_follows_the_device():
    text = format_tensor(np.zeros((0, 2)), ["device='cuda:0'", "requires_grad=True"])
    assert text == "tensor([], device='cuda:0', size=(0, 2), requires_grad=True)"


def test_unknown_profile():
    with pytest.raises(ValueError, match="profile"):
        set_printoptions(profile="long")
