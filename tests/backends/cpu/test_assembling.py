"""Other processes compile the same code as this one, and their failures lose nothing."""

import sys

import psutil
import pytest

from rushlight.backends.cpu import assembler, assembling
from rushlight.backends.cpu.target import host
from rushlight.settings import settings

SOURCES = [f"define i64 @kernel() {{ ret i64 {n} }}" for n in range(9)]


@pytest.fixture
def here(monkeypatch):
    """Makes three processes worth their start. Gives the sources that this one has compiled."""
    compiled, assemble = [], assembler.assemble
    monkeypatch.setattr(assembler, "assemble", lambda *x: compiled.append(x[0]) or assemble(*x))
    monkeypatch.setattr(assembling, "_START_COST", 1)
    with settings.override(threads=3):
        yield compiled


def assembled():
    return dict(assembling.assemble_all(SOURCES, host().processor))


def alone():
    with settings.override(threads=1):
        return assembled()


def test_the_work_is_shared_and_gives_the_same_code(here):
    shared = assembled()
    assert len(here) == 3
    assert shared == alone()
    assert len(here) == 3 + len(SOURCES)


def test_little_work_starts_no_process():
    with settings.override(threads=8):
        assert len(assembling._shares(SOURCES)) == 1


@pytest.mark.parametrize("script", ["raise SystemExit(1)", "print('hello')", "pass"])
def test_the_share_of_a_process_that_fails_is_compiled_here(here, monkeypatch, tmp_path, script):
    (path := tmp_path / "broken.py").write_text(script)
    monkeypatch.setattr(assembler, "__file__", str(path))
    assert assembled() == alone()
    assert len(here) == 2 * len(SOURCES)


@pytest.mark.parametrize("executable", ["/nowhere/python", "/bin/sh", None])
def test_without_an_interpreter_all_is_compiled_here(here, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    assert sorted(assembled()) == sorted(here) == SOURCES


@pytest.mark.usefixtures("here")
def test_an_error_leaves_no_process_behind():
    before = set(psutil.Process().children())
    with pytest.raises(RuntimeError, match="LLVM IR parsing error"):
        list(assembling.assemble_all([*SOURCES, "nonsense " * 9], host().processor))
    assert set(psutil.Process().children()) <= before
