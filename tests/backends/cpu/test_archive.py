"""A schedule from disk is the one that compiling would give, or is not used."""

import dataclasses
import sys
from pathlib import Path

import pytest

import rushlight as rl
from rushlight import caching
from rushlight.backends import disk_cache
from rushlight.backends.cpu import archive, backend
from rushlight.backends.cpu.target import host
from rushlight.compiler import schedule_cache
from rushlight.engine import execute
from rushlight.graph import elementwise, primitive


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a function as a new process would. Gives its bits, and how much had to be compiled."""
    compiled, passes, generate = [], schedule_cache.schedule, backend.generate
    monkeypatch.setattr(schedule_cache, "schedule", lambda *x: compiled.append(1) or passes(*x))
    monkeypatch.setattr(backend, "generate", lambda *x: compiled.append(1) or generate(*x))

    def anew(function, *arguments, target=None):
        rl.manual_seed(0)
        rl.synchronize()
        compiled.clear()
        fresh = backend.CpuBackend(target or host())
        with monkeypatch.context() as patch, rl.settings.override(cache_dir=tmp_path):
            patch.setattr(execute, "backend", lambda *_, **__: fresh)
            return function(*arguments).detach().numpy().tobytes(), len(compiled)

    return anew


def step(rows, power=2):
    weight = rl.randn(20, 9, requires_grad=True)
    (rl.randn(rows, 20) @ weight).sort(1).values.cumsum(0).pow(power).sum().backward()
    return weight.grad


def test_a_new_process_compiles_nothing(run):
    first = [run(step, rows) for rows in (7, 1, 3000)]
    assert all(count > 0 for _, count in first)
    assert [run(step, rows) for rows in (7, 1, 3000)] == [(bits, 0) for bits, _ in first]


def test_a_schedule_need_not_fit_in_one_entry(run, monkeypatch):
    monkeypatch.setattr(disk_cache, "_PART_BYTES", 512)
    bits, _ = run(step, 7)
    assert run(step, 7) == (bits, 0)


def test_a_stored_schedule_serves_other_sizes(run):
    with rl.settings.override(engine="compiled"):
        rl.manual_seed(0)
        expected = step(13).numpy().tobytes()
    run(step, 11)
    assert run(step, 13) == (expected, 0)


def test_attributes_and_the_processor_are_in_the_key(run):
    squared, _ = run(step, 7)
    cubed, count = run(step, 7, 3)
    assert count > 0
    assert cubed != squared
    assert run(step, 7, target=dataclasses.replace(host(), vector_bytes=16))[1] > 0


def test_sources_that_changed_after_the_import_turn_it_off(run, monkeypatch):
    bits, count = run(step, 7)
    monkeypatch.setattr(caching, "IMPORTED_AT", 0)
    monkeypatch.setattr(archive, "_fingerprint", archive._fingerprint.__wrapped__)
    assert run(step, 7) == (bits, count)


def test_every_decomposition_is_in_the_digest_of_the_sources():
    root = Path(rl.__file__).parent
    digested = {path for pattern in archive._SOURCES for path in root.glob(pattern)}
    rules = [op.decomposition for op in primitive._by_name.values() if op.decomposition]
    modules = {getattr(rule, "func", rule).__module__ for rule in rules}
    own = {Path(sys.modules[name].__file__) for name in modules if name.startswith("rushlight.")}
    assert len(own) > 5
    assert own - digested == set()


def test_the_body_of_a_scan_is_never_taken_for_another(run):
    def scanned(function):
        x = rl.randn(5, 4).tanh().exp().sin().cos().abs().sqrt()
        return rl.scan(lambda h, row: (function(h + row), h), rl.zeros(4), x)[0]

    assert run(scanned, rl.sin)[0] != run(scanned, rl.cos)[0]


def test_a_primitive_with_a_taken_name_has_no_key():
    assert archive.Archive()._key((elementwise.add,)) is not None
    assert archive.Archive()._key((dataclasses.replace(elementwise.sub, name="add"),)) is None
