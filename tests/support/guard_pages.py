"""Memory with an unreadable page on each side, so that a stray access kills the process."""

import ctypes
import mmap

import numpy as np

import rushlight as rl
from rushlight.backends.memory import Block
from rushlight.engine.node import leaf
from rushlight.tensor import dispatch

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def raw(nbytes, side):
    """Dirty bytes that touch the guard page on one side, and their address."""
    inside = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * mmap.PAGESIZE), np.uint8)
    memory[:] = 0xFF  # NaN as a float, so that using what was never written shows
    for guard in (0, mmap.PAGESIZE + inside):
        assert _protect(memory.ctypes.data + guard, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (inside - nbytes if side == "end" else 0)
    return memory[start : start + nbytes], memory.ctypes.data + start


def tensor(array, side) -> rl.Tensor:
    """A copy of an array that kernels will read where it lies, against a guard page."""
    guarded = raw(array.nbytes, side)[0].view(array.dtype).reshape(array.shape)
    guarded[...] = array
    return dispatch.wrap(leaf(Block(guarded)))
