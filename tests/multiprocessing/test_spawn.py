import multiprocessing
import pickle
import subprocess
import sys

import pytest

import rushlight as rl
import rushlight.multiprocessing as mp
from support import processes


def test_the_standard_names_are_there():
    for name in multiprocessing.__all__:
        assert getattr(mp, name) is getattr(multiprocessing, name)


def test_sharing_strategies(monkeypatch):
    monkeypatch.setattr(mp, "_strategy", mp.get_sharing_strategy())
    for each in mp.get_all_sharing_strategies():
        mp.set_sharing_strategy(each)
        assert mp.get_sharing_strategy() == each
    with pytest.raises(AssertionError, match="file_system"):
        mp.set_sharing_strategy("files")


def test_each_process_gets_its_number():
    marks = rl.zeros(2)
    assert mp.spawn(processes.mark, (marks,), nprocs=2) is None
    assert marks.tolist() == [1, 2]


def test_joining_later():
    release = mp.get_context("fork").Event()
    context = mp.start_processes(lambda _: release.wait(), join=False, start_method="fork")
    assert not context.join(timeout=0.01)
    release.set()
    assert context.join()
    assert context.pids() == [context.processes[0].pid]


@pytest.mark.parametrize(
    ("how", "error", "complaint"),
    [
        ("raise", mp.ProcessRaisedException, "(?s)in second_fails.*ValueError"),
        ("exit", mp.ProcessExitedException, "exit code 3"),
        ("die", mp.ProcessExitedException, "signal SIGKILL"),
    ],
)
def test_one_failure_ends_all(how, error, complaint):
    with pytest.raises(error, match=complaint) as caught:
        mp.start_processes(processes.second_fails, (how,), nprocs=3, start_method="fork")
    assert caught.value.error_index == 1
    assert vars(pickle.loads(pickle.dumps(caught.value))) == vars(caught.value)
    assert not multiprocessing.active_children()


def test_the_processes_end_with_a_killed_parent():
    source = (
        "import time, rushlight.multiprocessing as mp\n"
        "wait = lambda _: (print(end='.', flush=True), time.sleep(100))\n"
        "mp.start_processes(wait, nprocs=2, start_method='fork')"
    )
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        parent.kill()
        assert parent.communicate(timeout=20)[0] == b""  # its children hold the pipe too
