"""Very long chains of ops, and very many shapes."""

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight.backends import disk_cache
from rushlight.backends.interface import built
from support.children import python

pytestmark = pytest.mark.usefixtures("engine")

OPS, SHAPES = 100_000, 10_000


def chain(fw, *, backward):
    w = fw.linspace(-1, 1, 1100, dtype=fw.float32).requires_grad_(backward)
    x = w * 1
    for _ in range(OPS // 4):
        x = (x * 0.5 + w).sin()[None][0] - 0.25
    if backward:
        x.sum().backward()
    return (w.grad if backward else x).tolist()


@pytest.mark.parametrize("backward", [False, True])
def test_a_long_chain(backward):
    before, found = built["kernels"], chain(rl, backward=backward)
    np.testing.assert_allclose(found, chain(torch, backward=backward), atol=1e-4)
    assert built["kernels"] - before < 200


def test_ten_thousand_shapes_take_bounded_memory_and_disk(tmp_path):
    # In a new process, where no memory that earlier tests have freed can hide growth.
    source = f"""
        import numpy as np, psutil
        import rushlight as rl

        rng, process = np.random.default_rng(0), psutil.Process()
        given = rng.standard_normal((100, 24), np.float32)
        weight = rl.tensor(given, requires_grad=True)
        for n in rng.permutation({SHAPES}).tolist():
            x = rng.standard_normal((1 + n // 100, 1 + n % 100), np.float32)
            (total := (rl.tensor(x) @ weight[: x.shape[1]]).tanh().sum()).backward()
            assert abs(total.item() - np.tanh(x @ given[: x.shape[1]]).sum()) < 0.01
            print(process.memory_info().rss >> 20)
    """
    megabytes = list(map(int, python("-c", source, RUSHLIGHT_CACHE_DIR=tmp_path).split()))
    assert megabytes[-1] - megabytes[100] < 400, megabytes[::500]
    assert megabytes[-1] - megabytes[SHAPES * 3 // 4] < 40, megabytes[::500]
    print("resident megabytes:", megabytes[::500])
    assert sum(each.stat().st_size for each in tmp_path.rglob("*")) < disk_cache.LIMIT_BYTES // 16
