"""More than 2³¹ elements, and more bytes than the machine has."""

import numpy as np
import psutil
import pytest

import rushlight as rl

ROWS, COLUMNS = (1 << 15) + 1, (1 << 16) + 3
COUNT = ROWS * COLUMNS
#: Places on both sides of 2³¹, with the only values that are not zero.
MARKS = {5: 1, (1 << 31) - 1: 2, (1 << 31) + 7: 9, COUNT - 1: 4}

pytestmark = pytest.mark.usefixtures("cpu_engine")


@pytest.fixture
def x():
    x = rl.zeros(COUNT, dtype=rl.uint8)
    for place, value in MARKS.items():
        x[place] = value
    rl.synchronize()
    return x


def marks_of(x):
    values = x.reshape(-1).numpy()
    return {int(place): int(values[place]) for place in np.flatnonzero(values.view(bool))}


def test_elementwise(x):
    assert marks_of(x * 3) == {place: 3 * value for place, value in MARKS.items()}
    x.add_(1)
    assert (x.min().item(), x[-1].item()) == (1, 5)


def test_reductions(x):
    assert (x.sum(dtype=rl.uint8).item(), x.max().item(), x.any().item()) == (16, 9, True)


@pytest.mark.parametrize("cpu_engine", ["compiled"], indirect=True)  # NumPy would store 17 GB
def test_counting(x):
    assert x.sum().item() == 16
    assert (x == 0).sum().item() == COUNT - len(MARKS)


def test_argmax(x):
    assert x.argmax().item() == (1 << 31) + 7


def test_reductions_along_an_axis(x):
    matrix = x.view(ROWS, COLUMNS)
    assert matrix.amax(1)[-3:].tolist() == [9, 0, 4]
    assert matrix.amax(0)[-1].item() == 4


def test_indexing(x):
    places = rl.tensor(list(MARKS))
    assert x[places].tolist() == list(MARKS.values())
    assert x.view(ROWS, COLUMNS)[[0, -3, -1]].sum(1).tolist() == [1, 9 + 2, 4]
    x[places] = 7
    x[-3:-1] = 8
    assert marks_of(x) == dict.fromkeys(MARKS, 7) | {COUNT - 3: 8, COUNT - 2: 8}


def test_masks(x):
    assert x[x > 1].tolist() == [2, 9, 4]
    assert x.nonzero().flatten().tolist() == list(MARKS)


def test_cat(x):
    joined = rl.cat([x[:9], x])
    assert marks_of(joined) == {5: 1} | {9 + place: value for place, value in MARKS.items()}


def test_transposed_copy(x):
    moved = {at % COLUMNS * ROWS + at // COLUMNS: value for at, value in MARKS.items()}
    assert marks_of(x.view(ROWS, COLUMNS).T.contiguous()) == moved


def test_printing(x):
    assert repr(x) == "tensor([0, 0, 0,  ..., 0, 0, 4], dtype=rushlight.uint8)"


def test_save_and_load(x, tmp_path):
    try:
        rl.save({"x": x}, path := tmp_path / "large.pt")
        assert marks_of(rl.load(path)["x"]) == MARKS
    finally:
        path.unlink()


@pytest.mark.parametrize(
    "make",
    [
        lambda n: rl.empty(n),
        lambda n: rl.rand(n),
        lambda n: rl.ones(1000).repeat(n // 1000),
        lambda n: rl.ones(1).expand(n).contiguous(),
        lambda n: rl.ones(1).expand(n).cumsum(0),
        lambda n: rl.ones(1).expand(n).sort().values,
        lambda n: rl.ones(1000, 1) @ rl.ones(1, n // 1000),
        lambda n: rl.nn.Linear(1000, n // 1000).weight,
        lambda n: rl.randperm(n),
        lambda n: rl.bincount(rl.tensor([n])),
    ],
)
def test_an_allocation_larger_than_memory(make):
    elements = psutil.virtual_memory().total + psutil.swap_memory().total
    kept = rl.arange(5000) * 2
    with pytest.raises(RuntimeError, match="out of memory"):
        make(elements).detach().numpy()
    assert kept.sum().item() == 5000 * 4999
