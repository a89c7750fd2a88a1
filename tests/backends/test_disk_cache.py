"""The disk cache gives back exactly what was put in, or nothing."""

import errno
import os
import random
import tempfile
from pathlib import Path

import pytest

from rushlight.backends import disk_cache
from rushlight.backends.cpu import assembler
from rushlight.backends.disk_cache import DiskCache
from rushlight.ir.builder import Builder
from rushlight.settings import settings
from support.native import compiled

PAYLOAD = bytes(range(40))
BLOCK = 4096


@pytest.fixture
def root(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def cache(root):
    return DiskCache(root)


@pytest.fixture
def entry(cache, root):
    """The file that holds `PAYLOAD` under "key"."""
    cache.put("key", PAYLOAD)
    (path,) = files(root)
    return path


@pytest.fixture
def two_blocks_a_folder(monkeypatch):
    monkeypatch.setattr(disk_cache, "LIMIT_BYTES", 256 * 2 * BLOCK)


def files(root):
    return sorted(path for path in root.rglob("*") if path.is_file())


def test_a_payload_larger_than_a_folder_comes_back_whole_or_not_at_all(cache, root):
    payload = random.Random(0).randbytes(3 * disk_cache.LIMIT_BYTES // 256 + 5)
    cache.put_large("key", payload)
    assert cache.get_large("key") == payload
    assert cache.get_large("other") is None
    max(files(root), key=lambda path: path.stat().st_size).unlink()
    assert cache.get_large("key") is None


def keys_of_one_folder(root):
    paths = {str(number): disk_cache._path(root, str(number)) for number in range(2000)}
    return [key for key, path in paths.items() if path.parent == paths["0"].parent]


@pytest.mark.parametrize("payload", [b"", PAYLOAD], ids=["empty", "bytes"])
@pytest.mark.parametrize("key", ["key", "", "a/b\n\0µ" * 1000], ids=["plain", "empty", "odd"])
def test_entry_outlives_the_cache_object(root, key, payload):
    DiskCache(root).put(key, payload)
    assert DiskCache(root).get(key) == payload
    assert DiskCache(root).get("another key") is None


def test_put_replaces_an_entry(cache, root, entry):
    cache.put("key", b"newer")
    assert cache.get("key") == b"newer"
    assert files(root) == [entry]


def test_without_a_root_nothing_is_kept():
    cache = DiskCache(None)
    cache.put("key", PAYLOAD)
    assert cache.get("key") is None


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_root_is_private(root, entry):
    assert root.stat().st_mode & 0o077 == 0


def test_entry_with_any_byte_damaged_is_missing(cache, entry):
    intact = entry.read_bytes()
    for position in range(len(intact)):
        damaged = bytearray(intact)
        damaged[position] ^= 1
        entry.write_bytes(damaged)
        assert cache.get("key") is None, position


def test_entry_of_any_other_length_is_missing(cache, entry):
    intact = entry.read_bytes()
    for content in [*(intact[:length] for length in range(len(intact))), intact + b"\0"]:
        entry.write_bytes(content)
        assert cache.get("key") is None, len(content)


def test_swapped_entries_are_missing(cache, root, entry):
    cache.put("other", b"other code")
    first, second = files(root)
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert cache.get("key") is None
    assert cache.get("other") is None


def test_folder_in_place_of_an_entry_is_missing(cache, root, entry):
    entry.unlink()
    entry.mkdir()
    cache.put("key", PAYLOAD)
    assert cache.get("key") is None
    assert files(root) == []


def test_root_that_cannot_be_created_is_ignored(tmp_path):
    (tmp_path / "file").touch()
    cache = DiskCache(tmp_path / "file" / "cache")
    cache.put("key", PAYLOAD)
    assert cache.get("key") is None


def test_unwritable_cache_still_serves_its_entries(cache, root, entry, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(errno.EACCES, "read-only")

    # Permission bits do not stop the superuser, so the refusals are simulated.
    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    monkeypatch.setattr(os, "utime", refuse)
    cache.put("other", b"other code")
    assert cache.get("key") == PAYLOAD
    assert files(root) == [entry]


def test_failed_write_keeps_the_old_entry_and_no_draft(cache, root, entry, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "disk full")

    monkeypatch.setattr(Path, "replace", fail)
    cache.put("key", b"newer")
    assert cache.get("key") == PAYLOAD
    assert files(root) == [entry]


@pytest.mark.usefixtures("two_blocks_a_folder")
def test_size_is_bounded(cache, root):
    for number in range(1000):
        cache.put(str(number), bytes(BLOCK - 100))
    size = sum(path.stat().st_size for path in files(root))
    assert disk_cache.LIMIT_BYTES / 2 < size <= disk_cache.LIMIT_BYTES


@pytest.mark.usefixtures("two_blocks_a_folder")
def test_least_recently_used_entry_goes_first(cache, root):
    used, idle, new, *_ = keys_of_one_folder(root)
    for seconds, key in enumerate([used, idle], start=1):
        cache.put(key, PAYLOAD)
        os.utime(disk_cache._path(root, key), (seconds, seconds))
    cache.get(used)
    cache.put(new, PAYLOAD)
    assert [cache.get(key) for key in (used, idle, new)] == [PAYLOAD, None, PAYLOAD]


@pytest.mark.usefixtures("two_blocks_a_folder")
def test_oversized_entry_is_not_kept(cache, root):
    cache.put("key", bytes(3 * BLOCK))
    assert cache.get("key") is None
    assert files(root) == []


def test_damaged_kernel_costs_one_compilation(root, monkeypatch):
    compilations, assemble = [], assembler.assemble

    def counting_assemble(source, target):
        compilations.append(source)
        return assemble(source, target)

    monkeypatch.setattr(assembler, "assemble", counting_assemble)
    k = Builder("answer")
    k.finish(42)
    with settings.override(cache_dir=root):
        assert [compiled(k)(), compiled(k)()] == [42, 42]
        assert len(compilations) == 1
        (entry,) = files(root)
        entry.write_bytes(entry.read_bytes()[:-10])
        assert [compiled(k)(), compiled(k)()] == [42, 42]
        assert len(compilations) == 2
