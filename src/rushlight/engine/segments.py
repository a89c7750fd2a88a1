"""Memory that several processes map.

A segment is a file without a name, so the system frees it with its last user, however that ends.
"""

from __future__ import annotations

import contextlib
import math
import mmap
import os
import weakref
from collections.abc import Iterator

import numpy as np

from rushlight.backends import memory
from rushlight.engine import execute
from rushlight.graph.primitive import Array
from rushlight.graph.program import Signature

#: Small arrays lie together in segments of this size, since each segment takes two descriptors.
_POOLED_BYTES = 4 << 20

_mapped: weakref.WeakValueDictionary[tuple[int, int], Segment] = weakref.WeakValueDictionary()


class Segment(mmap.mmap):
    descriptor: int
    address: int
    #: The process that may place more arrays in it, and how much it has used.
    maker = used = 0
    #: Where the arrays start that this process has locked.
    locked: set[int]


def unnamed_file() -> int:
    """The descriptor of an empty file, which is in memory if the system offers that."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("rushlight")
    if os.name != "posix":
        raise NotImplementedError("sharing memory between processes needs Linux or macOS")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def mapped(descriptor: int) -> Segment:
    """The segment on a file. It takes the descriptor over."""
    status = os.fstat(descriptor)
    with execute.lock:  # closing a descriptor would drop the locks that a thread has on its file
        if (segment := _mapped.get((status.st_dev, status.st_ino))) is not None:
            os.close(descriptor)
            return segment
        try:
            segment = _mapped[status.st_dev, status.st_ino] = Segment(descriptor, status.st_size)
        except OSError:
            os.close(descriptor)
            raise
    weakref.finalize(segment, os.close, descriptor).atexit = False
    os.set_inheritable(descriptor, False)
    segment.descriptor, segment.locked = descriptor, set()
    segment.address = _address(np.frombuffer(segment, np.uint8))
    return segment


def allocate(of: Signature) -> Array:
    """An array with a layout that has no gaps. The caller holds the engine's lock."""
    nbytes = max(math.prod(of.shape) * of.dtype.itemsize, 1)
    nbytes += -nbytes % memory.ALIGNMENT
    own = (each for each in _mapped.values() if each.maker == os.getpid())
    segment = next((each for each in own if each.used + nbytes <= len(each)), None)
    if segment is None:
        segment = _new(_POOLED_BYTES if nbytes <= _POOLED_BYTES // 4 else nbytes)
    segment.used += nbytes
    return memory.over(segment, of, segment.used - nbytes)  # type: ignore[arg-type]


def _new(nbytes: int) -> Segment:
    try:
        os.ftruncate(descriptor := unnamed_file(), nbytes)
        segment = mapped(descriptor)
    except OSError as error:
        raise RuntimeError(f"could not allocate {nbytes:,} bytes to share: {error}") from None
    segment.maker = os.getpid()
    return segment


def place_of(array: Array | None) -> tuple[Segment, int] | None:
    """The segment that an array lies in, if any, and at which byte."""
    if array is None or not isinstance(owner := memory.owner_of(array), Segment):
        return None
    return owner, _address(array) - owner.address


def _address(array: Array) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


@contextlib.contextmanager
def exclusive(segment: Segment, start: int) -> Iterator[None]:
    """Keep other writers from the array that starts here. A process that dies lets go."""
    import fcntl

    with execute.lock:
        if start in segment.locked:
            yield
            return
        try:
            segment.locked.add(start)
            fcntl.lockf(segment.descriptor, fcntl.LOCK_EX, 1, start)
            yield
        finally:
            fcntl.lockf(segment.descriptor, fcntl.LOCK_UN, 1, start)
            segment.locked.remove(start)
