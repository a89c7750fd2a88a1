import threading

import numpy as np
import pytest

import rushlight as rl
from rushlight.backends.cpu import cores

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture
def compiled():
    with rl.settings.override(engine="compiled"):
        yield


def test_bits_do_not_depend_on_the_number_of_threads():
    rl.manual_seed(0)
    x = rl.randn(5000, 70)
    results = set()
    for threads in (1, 2, 3, 7):
        with rl.settings.override(threads=threads):
            for _ in range(10):
                results.add(((x.T @ x.tanh()).sum(0) + x.sum()).numpy().tobytes())
            workers = [each for each in threading.enumerate() if each.name.startswith("rushlight-")]
            assert len(workers) == threads - 1
    assert len(results) == 1


@pytest.mark.parametrize("flush", [False, True])
def test_denormals_are_treated_alike_in_all_threads_and_the_mode_is_restored(flush):
    tiny = np.full(1_000_000, 1e-30, np.float32)
    with rl.settings.override(flush_denormals=flush, threads=3):
        products = (rl.tensor(tiny) * 1e-10).numpy()
    assert np.count_nonzero(products) == (0 if flush else tiny.size)
    assert tiny[0] * np.float32(1e-10) != 0


def test_quotas_of_a_cgroup_and_its_parents(tmp_path):
    (tmp_path / "job/task").mkdir(parents=True)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "job/cpu.max").write_text("250000 100000\n")
    (tmp_path / "job/task/cpu.max").write_text("800000 100000\n")
    assert list(cores.quotas(tmp_path, (tmp_path / "job/task").relative_to(tmp_path))) == [8, 3]
