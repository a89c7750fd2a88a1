"""Whatever state the disk cache is in, a fresh process computes the same bits."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import sys
import rushlight as rl
from rushlight.backends.cpu import jit

compiled = []
assemble_all = jit.assemble_all
jit.assemble_all = lambda sources, *rest: compiled.extend(sources) or assemble_all(sources, *rest)
if "read-only" in sys.argv:
    # Permissions do not bind root, so refuse as the system would.
    def refuse(event, args):
        writes = event == "open" and isinstance(args[2], int) and args[2] & 3
        if writes or event in ("os.mkdir", "os.rename", "os.remove", "os.utime"):
            raise PermissionError(13, "Permission denied")
    sys.addaudithook(refuse)
rl.manual_seed(0)
x = rl.randn(70, 90)
print((x @ x.T).tanh().sum(0).numpy().tobytes().hex(), len(compiled))
"""


def start(cache, *arguments):
    variables = {"RUSHLIGHT_CACHE_DIR": str(cache), "RUSHLIGHT_ENGINE": "compiled"}
    command = [sys.executable, "-B", "-c", SCRIPT, *arguments]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def finish(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    bits, compilations = output.split()
    return bits, int(compilations)


@pytest.fixture(scope="module")
def uncached():
    bits, compilations = finish(start("off"))
    assert compilations > 3
    return bits, compilations


def entries(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


def test_two_processes_fill_it_at_once(tmp_path, uncached):
    racers = [start(tmp_path) for _ in range(2)]
    assert [finish(each)[0] for each in racers] == [uncached[0]] * 2
    assert finish(start(tmp_path)) == (uncached[0], 0)


def test_damaged_entries_are_compiled_again(tmp_path, uncached):
    finish(start(tmp_path))
    for number, path in enumerate(entries(tmp_path)):
        content = path.read_bytes()
        half = len(content) // 2
        path.write_bytes([b"", content[:half], content[:half] + bytes(half)][number % 3])
    assert finish(start(tmp_path)) == uncached
    assert finish(start(tmp_path)) == (uncached[0], 0)


def test_read_only(tmp_path, uncached):
    assert finish(start(tmp_path, "read-only")) == uncached
    assert not entries(tmp_path)
    finish(start(tmp_path))
    assert finish(start(tmp_path, "read-only")) == (uncached[0], 0)


SCATTERED = """
import ctypes, mmap
import numpy as np
from rushlight.backends.cpu import jit
from rushlight.backends.cpu.target import host
from rushlight.ir.builder import Builder
from rushlight.ir.types import F64, I64

address = lambda memory: np.frombuffer(memory, np.uint8).ctypes.data
k = Builder("scaled", I64)
k.finish((k.parameters[0].to(F64) * 2.5).to(I64))
(image,) = jit.compiled([k.function], host())
first = jit.Code(image, "scaled")
# Take every free page above a wide mapping, and give one back.
wall = mmap.mmap(-1, 3 << 30, prot=mmap.PROT_READ, flags=mmap.MAP_PRIVATE)
pages = [mmap.mmap(-1, mmap.PAGESIZE)]
while address(pages[-1]) > address(wall):
    pages.append(mmap.mmap(-1, mmap.PAGESIZE))
pages[0].close()
second = jit.Code(image, "scaled")
assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(second.address)(4) == 10
"""


def test_a_kernel_loads_where_free_pages_lie_gigabytes_apart():
    """Its code reaches its constants by 32-bit offsets."""
    subprocess.run([sys.executable, "-c", SCATTERED], check=True, timeout=120)
