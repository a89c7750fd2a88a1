import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight as rl
from rushlight.backends import charges, memory
from rushlight.engine import workspaces

N = 4096
BYTES = 4 * N


@pytest.fixture(autouse=True)
def _release_all():
    yield
    for each in list(workspaces._named.workspaces.values()):
        each.release()


def ramp():
    return rl.tensor(np.arange(N, dtype=np.float32))


def test_a_tensor_outlives_its_workspace_and_counts_until_it_is_freed(engine):
    x = ramp()
    earlier = x + 1
    with rl.workspace("w") as space:
        y, other = x + 2, x * 2
    assert (space.used, space.peak, space.size, space.uses) == (2 * BYTES,) * 3 + (1,)
    del other
    assert space.used == BYTES
    with rl.workspace("w"):
        for _ in range(3):
            assert (x + 3).tolist()[1] == 4
    assert (y.tolist()[1], earlier.tolist()[1]) == (3, 2)
    del y
    assert (space.used, space.uses) == (0, 2)


@pytest.mark.parametrize("dtype", [rl.bfloat16, rl.complex64])
def test_narrow_and_complex_types(cpu_engine, dtype):
    x = ramp().to(dtype)
    with rl.workspace("w") as space:
        y = x * x
    assert space.used == N * dtype.itemsize
    del y
    assert space.used == 0


def test_views_and_overwritten_tensors_cost_nothing(cpu_engine):
    x = ramp()
    with rl.workspace("w", limit=64) as space:
        x[5] = 1
        part = x.view(64, 64).t()[5]
        assert part.tolist()[0] == 1
    assert space.used == 0


def test_memory_counts_while_anything_sees_it(cpu_engine):
    x = ramp()
    with rl.workspace("w") as space:
        y = x + 1
    y[0] = 7
    array = y.numpy()[:2]
    del y
    assert (space.used, array.tolist()) == (BYTES, [7, 2])
    del array
    assert space.used == 0


def test_intermediate_values_count_towards_the_peak_and_the_limit(engine):
    def step():
        return (column @ column.t() @ column).sum()

    column = rl.tensor(np.ones((256, 2), np.float32))
    with rl.workspace("w") as space:
        total = step()
    assert space.used == 4
    assert 4 * 256 * 256 <= space.peak < 2 * 4 * 256 * 256
    with pytest.raises(rl.OutOfMemoryError), rl.workspace("w", limit=4 * 256 * 255):
        again = step()
    assert total.item() == again.item() == 256 * 2 * 256 * 2


def test_failing_loses_nothing(engine):
    x, count = ramp(), rl.tensor([0.0])
    with rl.workspace("tight", limit=BYTES + 1024) as space:
        kept = x + 1
        rl.synchronize()
        count += 1
        extra = x + 2
        message = r"'tight' is out of memory: 16,\d+ bytes are needed, and 16,384 of its 17,408"
        with pytest.raises(rl.OutOfMemoryError, match=message):
            rl.synchronize()
        del extra
        assert count.item() == 1
        with pytest.raises(rl.OutOfMemoryError, match="16,384 bytes are needed"):
            ramp()
    assert (kept.tolist()[1], space.overflows) == (2, 2)
    assert space.size <= space.limit


def test_copies_that_only_pending_work_holds_make_room():
    total = rl.zeros(())
    with rl.workspace("w", limit=3 * BYTES + 1024) as space:
        for _ in range(10):
            total = total + ramp()[1]
    assert (total.item(), space.overflows) == (10, 0)


def test_growing_learns_the_size(cpu_engine):
    x, seen = ramp(), []
    for count in 1, 3, 3, 2:
        with rl.workspace("w", limit=BYTES, overflow="grow") as space:
            results = [x + n for n in range(count)]
        seen.append((space.peak // BYTES, space.size // BYTES, space.overflows))
        del results
    assert seen == [(1, 1, 0), (3, 3, 1), (3, 3, 1), (2, 3, 1)]


def test_nested_workspaces_are_all_charged():
    with rl.workspace("outer", limit=2 * BYTES) as outer:
        first = ramp() + 1
        with rl.workspace("inner") as inner:
            second = first + 1
        assert (outer.used, inner.used) == (2 * BYTES, BYTES)
        with pytest.raises(rl.OutOfMemoryError, match="'outer'"), inner:
            ramp()
        with pytest.raises(RuntimeError, match="open already"), outer:
            pass
        with pytest.raises(RuntimeError, match="while it is open"):
            outer.release()
    assert (second.tolist()[0], outer.overflows, inner.overflows) == (2, 1, 0)


def test_threads_have_their_own():
    x = ramp()
    with ThreadPoolExecutor(1) as other, rl.workspace("w", limit=BYTES) as space:
        assert other.submit(rl.workspace, "w").result() is not space
        theirs = other.submit(lambda: [ramp(), ramp()]).result()
        assert (len(theirs), space.used) == (2, 0)
        ours = x + 1
        assert other.submit(ours.tolist).result()[0] == 1
        assert space.used == BYTES


def test_captured_steps(engine):
    x, weight = ramp(), ramp()

    @rl.capture
    def step(x):
        weight.add_(1)
        return x + weight

    for _ in range(5):
        with rl.workspace("w") as space:
            result = step(x)
        assert BYTES <= space.used <= 2 * BYTES
    with pytest.raises(rl.OutOfMemoryError), rl.workspace("none", limit=0):
        step(x)
    assert (result.tolist()[1], step(x).tolist()[1]) == (7, 8)
    with pytest.raises(rl.CaptureError, match="open it around"):
        rl.capture(lambda: space.__enter__())()


def test_training_gives_the_same_bits_within_its_learnt_size(cpu_engine):
    def train(space):
        rl.manual_seed(0)
        model = rl.nn.Linear(32, 32)
        optimizer = rl.optim.Adam(model.parameters())
        for turn in range(8):
            with space(turn):
                optimizer.zero_grad()
                model(rl.randn(16, 32)).square().mean().backward()
                optimizer.step()
        return model.weight.tolist()

    def limited(turn):
        return rl.workspace("w", limit=rl.workspace("w").size if turn == 3 else None)

    assert train(limited) == train(lambda _: rl.enable_grad())
    assert 0 < rl.workspace("w").limit < math.inf


def test_its_size_is_kept_ready_until_it_is_released():
    x, elements = rl.zeros(1), memory._MOST_SPARE_BYTES // 4 + 1
    with rl.settings.override(engine="compiled"), rl.workspace("w") as space:
        y = x.expand(elements) + 1
    del y
    assert memory._spares.nbytes > 4 * elements
    space.release()
    assert (memory._spares.nbytes, memory._spares.most) == (0, memory._MOST_SPARE_BYTES)
    assert rl.workspace("w") is not space


def test_a_thread_that_ends_keeps_nothing_ready():
    def work():
        with rl.workspace("w"):
            ramp()

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert memory._spares.most == memory._MOST_SPARE_BYTES


def test_nothing_is_followed_outside_a_workspace():
    before = set(charges.outstanding)
    y = ramp() + 1
    assert y.tolist()[0] == 1
    assert set(charges.outstanding) <= before


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"name": 1}, TypeError),
        ({"limit": "1 GB"}, TypeError),
        ({"limit": -1}, ValueError),
        ({"limit": math.nan}, ValueError),
        ({"overflow": "spill"}, ValueError),
    ],
)
def test_bad_arguments(arguments, error):
    with pytest.raises(error, match="workspace: "):
        rl.workspace(**{"name": "w", **arguments})
