"""Forks and signals."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

import rushlight as rl
from rushlight.engine import direct, flush

pytestmark = pytest.mark.usefixtures("engine")


def output_of(source):
    variables = os.environ | {"RUSHLIGHT_ENGINE": rl.settings.engine, "RUSHLIGHT_THREADS": "2"}
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(source)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_forked_child_computes_while_its_parents_threads_were_busy():
    source = """
        import os, threading
        import rushlight as rl

        x = rl.ones(1 << 20) * 2
        x.sum().item()
        stop = threading.Event()
        def busy():
            while not stop.is_set():
                x.sum().item()
        thread = threading.Thread(target=busy)
        thread.start()
        pending = x + 1
        if os.fork() == 0:
            reader = threading.Thread(target=lambda: print(pending.sum().item(), flush=True))
            reader.start()
            reader.join()
            os._exit(0)
        os.wait()
        stop.set()
        thread.join()
        print(pending.sum().item())
    """
    assert output_of(source) == ["3145728.0"] * 2


def test_exit_with_pending_work_and_exported_arrays_is_quiet():
    source = """
        import rushlight as rl
        x = rl.randn(100, requires_grad=True)
        array, y = (x * 2).detach().numpy(), x.exp()
        print(len(array))
    """
    assert output_of(source) == ["100"]


def test_ctrl_c_is_delivered_after_the_commit(monkeypatch):
    x, y = rl.tensor([1.0, 2.0]), rl.tensor([3.0, 4.0])
    rl.synchronize()
    x[0] += 10
    y *= 2
    commit, before = flush.commit, signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupted(node, block):
        signal.raise_signal(signal.SIGINT)
        commit(node, block)

    try:
        with monkeypatch.context() as patch:
            patch.setattr(flush, "commit", interrupted)
            patch.setattr(direct, "commit", interrupted)
            with pytest.raises(KeyboardInterrupt):
                rl.synchronize()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert (x.tolist(), y.tolist()) == ([11, 2], [6, 8])


def test_ctrl_c_while_preparing_loses_nothing(monkeypatch):
    x = rl.tensor([[1.0, 2.0]] * 11).cos().sin().neg() * 0 + 3

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(flush, "_cut", interrupted)
        patch.setattr(direct, "routine_of", interrupted)
        patch.setattr(direct, "_routines", direct._Routines())
        with pytest.raises(KeyboardInterrupt):
            rl.synchronize()
    assert x.sum().item() == 66
