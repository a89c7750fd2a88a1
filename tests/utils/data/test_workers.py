import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import time
import traceback

import numpy as np
import psutil
import pytest

import rushlight as rl
from rushlight.utils import data
from support import loading
from support.loading import listed, seed_all


@pytest.fixture(autouse=True)
def _no_worker_is_left():
    yield
    gc.collect()
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_every_start_method_gives_the_same_batches(method):
    dataset = data.StackDataset(loading.Noisy(), data.TensorDataset(rl.arange(20.0).view(10, 2)))
    runs = []
    for context in ("fork", method):
        seed_all(0)
        loader = data.DataLoader(dataset, 3, True, num_workers=2, multiprocessing_context=context)
        runs.append(listed(list(loader)))
    assert runs[0] == runs[1]
    assert sorted(index for noisy, _ in runs[0] for index in noisy[0]) == list(range(10))


def test_what_a_batch_holds_arrives_unchanged():
    tagged = rl.nn.Parameter(rl.ones(2))
    tagged.note = "kept"
    frozen = np.arange(3)
    frozen.flags.writeable = False
    samples = [
        *(rl.arange(6).view(2, 3).to(each) for each in (rl.bool, rl.bfloat16, rl.complex64)),
        *(rl.tensor(1.5), rl.ones(0, 3), rl.randn(3, 4).t(), rl.randn(300, 300), tagged),
        *(rl.from_numpy(frozen), rl.eye(2).to_sparse()),
    ]
    loader = data.DataLoader([(each, np.ones(2), "é") for each in samples], None, collate_fn=tuple)
    loader.num_workers = 1
    for sample, (got, array, text) in zip(samples, loader, strict=True):
        assert (repr(got), got.stride(), text) == (repr(sample), sample.stride(), "é")
        assert rl.equal(got.to_dense(), sample.to_dense())
        assert getattr(got, "note", None) == getattr(sample, "note", None)
        array += 1
        if not got.is_sparse:
            got.detach().numpy()[...] = 0


@pytest.mark.parametrize("persistent", [False, True])
def test_worker_info(persistent):
    loader = data.DataLoader(
        loading.Describing(), None, num_workers=2, persistent_workers=persistent
    )
    first, second = list(loader), list(loader)
    assert [each[:2] for each in first] == [[0, 2], [1, 2]] * 2
    assert first[1][2] == first[0][2] + 1
    assert (first == second) == persistent
    assert data.get_worker_info() is None


@pytest.mark.parametrize("persistent", [False, True])
def test_no_two_samples_draw_the_same(persistent):
    loader = data.DataLoader(loading.Noisy(), None, num_workers=2, persistent_workers=persistent)
    drawn = [number for _ in range(2) for _, *numbers in loader for number in numbers]
    assert len(set(drawn)) == 60


def test_a_seed_from_worker_init_fn_decides_its_generators_numbers():
    loader = data.DataLoader(loading.Noisy(), 10, num_workers=1, worker_init_fn=loading.seed_numpy)
    (first,), (second,) = listed(list(loader)), listed(list(loader))
    assert [a == b for a, b in zip(first[1:], second[1:], strict=True)] == [False, False, True]


def test_streams_of_unequal_length_take_turns():
    class Uneven(data.IterableDataset):
        def __iter__(self):
            worker = data.get_worker_info().id
            return iter(range(10 * worker, 10 * worker + [5, 0, 2][worker]))

    assert listed(list(data.DataLoader(Uneven(), 2, num_workers=3))) == [
        *([0, 1], [20, 21], [2, 3], [4])
    ]


def test_a_slow_batch_holds_up_no_other_out_of_order():
    release = multiprocessing.Event()
    loader = data.DataLoader(
        loading.Acting(release.wait), None, num_workers=2, prefetch_factor=1, in_order=False
    )
    batches = iter(loader)
    assert sorted(itertools.islice(batches, 7)) == [0, 1, 2, 3, 4, 6, 7]
    release.set()
    assert list(batches) == [5]


def test_persistent_workers_start_afresh_after_a_break():
    loader = data.DataLoader(range(20), 2, num_workers=2, persistent_workers=True)
    next(iter(loader))
    assert rl.cat(list(loader)).tolist() == list(range(20))


class PickyError(ValueError):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def local_error():
    class LocalError(KeyError):
        pass

    return LocalError("bad sample")


@pytest.mark.parametrize(
    "error",
    [
        IndexError("bad sample"),
        KeyError("bad sample"),
        FileNotFoundError(2, "bad sample"),
        UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad sample"),
        PickyError("bad", "sample"),
        local_error(),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_exception_reaches_the_caller_and_the_pass_goes_on(error):
    def culprit():
        raise error

    batches = iter(data.DataLoader(loading.Acting(culprit), None, num_workers=2))
    assert list(itertools.islice(batches, 5)) == [0, 1, 2, 3, 4]
    with pytest.raises(type(error), match="bad sample") as caught:
        next(batches)
    assert caught.type is type(error)
    shown = "".join(traceback.format_exception_only(caught.value))
    assert "worker process 1" in shown
    assert "in culprit" in shown
    assert list(batches) == [6, 7]


@pytest.mark.parametrize("workers", [0, 1])
def test_stop_iteration_in_a_dataset_does_not_end_the_pass_silently(workers):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(data.DataLoader(loading.Acting(iter(()).__next__), None, num_workers=workers))


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"worker_init_fn": lambda _: 1 / 0}, ZeroDivisionError, "division"),
        ({"collate_fn": lambda _: (x for x in ())}, TypeError, "pickle"),
        ({"collate_fn": lambda _: rl.ones(1, requires_grad=True) * 2}, RuntimeError, "detach"),
    ],
)
def test_failures_outside_the_dataset(options, error, complaint):
    with pytest.raises(error, match=complaint):
        list(data.DataLoader(range(4), num_workers=1, **options))


@pytest.mark.parametrize(
    ("action", "timeout", "complaint"),
    [
        (loading.die, 0, "exited unexpectedly.*SIGKILL"),
        (lambda: os._exit(3), 0, "exit code 3"),
        (loading.hang, 1, "timed out after 1 seconds"),
    ],
)
def test_a_worker_that_dies_or_hangs_is_reported(action, timeout, complaint):
    batches = iter(data.DataLoader(loading.Acting(action), num_workers=2, timeout=timeout))
    with pytest.raises(RuntimeError, match=complaint):
        list(batches)
    assert not multiprocessing.active_children()
    with pytest.raises(RuntimeError, match="have been stopped"):
        next(batches)


def test_an_abandoned_pass_leaves_no_process_and_no_descriptor():
    loader = data.DataLoader(data.TensorDataset(rl.randn(64, 100)), 4, num_workers=2)
    gc.collect()
    before = psutil.Process().num_fds()
    kept = list(itertools.islice(loader, 9))
    assert not multiprocessing.active_children()
    assert (len(kept), psutil.Process().num_fds()) == (9, before)


@pytest.mark.parametrize(
    ("method", "sent"),
    [("fork", signal.SIGINT), ("fork", signal.SIGKILL), ("forkserver", signal.SIGKILL)],
)
def test_nothing_outlives_an_interrupted_or_killed_parent(tmp_path, method, sent):
    source = f"""
        import signal, time
        from rushlight.utils.data import DataLoader

        def stuck(batch):
            print("stuck", flush=True)
            time.sleep(100)

        if __name__ == "__main__":
            signal.signal(signal.SIGINT, signal.default_int_handler)
            options = dict(num_workers=2, multiprocessing_context={method!r})
            list(DataLoader(range(9), collate_fn=stuck, **options))
    """
    (script := tmp_path / "script.py").write_text(textwrap.dedent(source))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], start_new_session=True, **pipes) as parent:
        assert parent.stdout.read(12).count("stuck") == 2
        children = psutil.Process(parent.pid).children(recursive=True)
        (os.killpg if sent == signal.SIGINT else os.kill)(parent.pid, sent)
        _, errors = parent.communicate(timeout=30)  # the children hold the pipes too
    assert errors.count("KeyboardInterrupt") == (sent == signal.SIGINT)
    deadline = time.monotonic() + 10
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(children) >= 2
    assert not any(map(is_running, children))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_spawned_worker_that_dies_as_it_starts_is_reported(tmp_path):
    source = """
        from rushlight.utils.data import DataLoader
        unguarded = DataLoader(list(range(200_000)), num_workers=1, multiprocessing_context="spawn")
        list(unguarded)
    """
    (script := tmp_path / "script.py").write_text(textwrap.dedent(source))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert "exited unexpectedly" in done.stderr
