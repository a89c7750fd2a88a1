"""Fetch what a kernel will need next, while its register tiles keep the processor busy.

A tile computes and barely touches memory, and the copies around it do the opposite. So a kernel
lists the cache lines that come next, and each turn of a tile's loop asks for one of them.
"""

from collections.abc import Sequence

from rushlight.backends.cpu.abi import Kernel
from rushlight.ir.builder import Expr, Operand, Variable
from rushlight.ir.positions import dot
from rushlight.ir.types import I64, U8

_LINE, _LANES = 64, 4
_MOST_LINES = 8192
#: Entries past the end of the list, for the one tile that overruns it.
_SLACK = 128
LIST_BYTES = 8 * (_MOST_LINES + _SLACK)


class Lookahead:
    def __init__(self, k: Kernel, byte_offset: int) -> None:
        self._k, self._list = k, k.scratch(I64, byte_offset)
        self._length, self._taken = Variable(k.index(0)), Variable(k.index(0))

    def clear(self) -> None:
        self._length.value = self._taken.value = 0

    def add(self, start: Expr, runs: Expr, stride: Operand, nbytes: Expr) -> None:
        """List runs of bytes that start `stride` bytes apart, as many as there is room for.

        The addresses need not be valid, nor the counts positive, as after the last chunk.
        """
        k, start = self._k, start.reinterpret(I64)
        lines = ((start & (_LINE - 1)) + nbytes.at_least(0) + (_LINE - 1)) >> 6
        first = Variable(k.lane_numbers(_LANES) * _LINE + start)
        with k.loop(runs):
            k.leave_if(self._length.value + lines > _MOST_LINES)
            addresses = Variable(first.value)
            with k.loop(lines, step=_LANES) as i:
                (self._list + (self._length.value + i)).store(addresses.value)
                addresses.value += _LANES * _LINE
            self._length.value += lines
            first.value += stride

    def add_epilogue(self, words: Expr, corner: Sequence[Expr], rows: Expr, columns: Expr) -> None:
        """List a block of each operand in `Launch.upcoming`, whose description is at `words`."""
        rank = len(corner)
        with self._k.loop(words[0]) as n:
            own = words + (n * (rank + 1) + 1)
            strides = [own[1 + axis] for axis in range(rank)]
            self.add(own[0] + dot(corner, strides), rows, strides[-2], columns * strides[-1])

    def close(self) -> None:
        """End the list with an address that is in the cache anyway."""
        near = self._list.reinterpret(I64).splat(_LANES)
        with self._k.loop(_SLACK, step=_LANES) as i:
            (self._list + (self._length.value + i)).store(near)

    def take(self, count: Expr) -> Expr:
        """The next addresses, of which a tile may read no more than `_SLACK`."""
        taken = self._taken.value
        self._taken.value = (taken + count).at_most(self._length.value)
        return self._list + taken


def fetch(addresses: Expr, number: Expr) -> None:
    addresses[number].reinterpret(U8.pointer()).prefetch()
