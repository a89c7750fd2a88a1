"""Ctrl-C waits for what must not be left half done, and for nothing else."""

import gc
import itertools
import signal
import sys
from importlib import import_module

import llvmlite.binding as llvm
import pytest

import rushlight as rl
from rushlight._interrupts import Uninterrupted, interruptibly
from rushlight.backends.cpu import jit, runner
from rushlight.backends.cpu.target import host


@pytest.fixture(autouse=True)
def _default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def press_before(patch, owner, name):
    """Gives a list of the results of the calls that have come to their end."""
    function, finished = getattr(owner, name), []

    def pressed(*arguments):
        signal.raise_signal(signal.SIGINT)
        finished.append(function(*arguments))
        return finished[-1]

    patch.setattr(owner, name, pressed)
    return finished


def test_an_interruptible_part_is_stopped_at_once():
    def work():
        signal.raise_signal(signal.SIGINT)
        pytest.fail("it went on")

    with pytest.raises(KeyboardInterrupt), Uninterrupted():
        interruptibly(work)


def test_ctrl_c_at_any_line_is_delivered_and_leaves_the_handler_as_it_was():
    def is_stopped(moment):
        events = itertools.count()

        def trace(*_):
            if next(events) == moment:
                signal.raise_signal(signal.SIGINT)
            return trace

        def work():
            with Uninterrupted():
                interruptibly(lambda: None)

        before = sys.gettrace()
        try:
            sys.settrace(trace)
            work()
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(before)
        assert next(events) <= moment
        return False

    moment = 0
    while is_stopped(moment):
        gc.collect(0)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        moment += 1
    assert moment > 20


def test_llvm_is_never_stopped_half_way(monkeypatch):
    modules = press_before(monkeypatch, llvm, "parse_assembly")
    with rl.settings.override(cache_dir=None), pytest.raises(KeyboardInterrupt):
        jit.compiled([runner.worker(host())], host())
    assert [each.closed for each in modules] == [True]


@pytest.mark.usefixtures("cpu_engine")
@pytest.mark.parametrize(("module", "name"), [("record", "number"), ("captured", "Replay")])
def test_a_step_that_has_been_recorded_is_carried_out(monkeypatch, module, name):
    w = rl.ones(2, requires_grad=True)
    optimizer = rl.optim.SGD([w], lr=0.25, momentum=0.5)

    @rl.capture
    def step():
        optimizer.zero_grad()
        w.sum().backward()
        optimizer.step()

    with monkeypatch.context() as patch:
        press_before(patch, import_module(f"rushlight.capture.{module}"), name)
        with pytest.raises(KeyboardInterrupt):
            step()
    step()
    assert w.tolist() == [0.375] * 2
