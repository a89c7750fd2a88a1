"""How a kernel is called: `kernel(arguments, chunk, scratch)`.

`arguments` points to 64-bit words, `chunk` says which part of the work to do, and `scratch` is
memory that the calling thread has to itself.
"""

from collections.abc import Callable, Sequence

from rushlight.ir.builder import Builder, Expr
from rushlight.ir.positions import digits, divide
from rushlight.ir.types import I64, U8, Type

SYMBOL = "kernel"
SCRATCH_BYTES = 1536 << 10


class Kernel(Builder):
    """A builder for a kernel, which reads its arguments in the order of the launch."""

    def __init__(self) -> None:
        super().__init__(SYMBOL, I64.pointer(), I64, U8.pointer())
        self._arguments, self.chunk, self._scratch = self.parameters
        self._taken = 0

    def word(self) -> Expr:
        self._taken += 1
        return self._arguments[self._taken - 1]

    def words(self, count: int) -> list[Expr]:
        return [self.word() for _ in range(count)]

    def remaining_words(self) -> Expr:
        return self._arguments + self._taken

    def pointer(self, element: Type) -> Expr:
        return self.word().reinterpret(element.pointer())

    def scratch(self, element: Type, byte_offset: int = 0) -> Expr:
        return (self._scratch + byte_offset).reinterpret(element.pointer())

    def box(
        self, sizes: Sequence[Expr], blocks: Sequence[Expr], chunk: Expr | None = None
    ) -> list[tuple[Expr, Expr]]:
        """The start and stop of this chunk along each axis. Chunks count in row-major order."""
        counts = [
            divide(size + block - 1, block) for size, block in zip(sizes, blocks, strict=True)
        ]
        position = digits(self.chunk if chunk is None else chunk, counts)
        starts = [at * block for at, block in zip(position, blocks, strict=True)]
        return [
            (start, (start + block).at_most(size))
            for start, block, size in zip(starts, blocks, sizes, strict=True)
        ]

    def sweep(
        self, start: Expr, stop: Expr, lanes: int, visit: Callable[[Expr, Expr | None], None]
    ) -> None:
        """Call `visit(position, mask)` for each whole vector, and with a mask for a partial one."""
        whole = stop - ((stop - start) & (lanes - 1))
        with self.loop(whole, start=start, step=lanes) as at:
            visit(at, None)
        with self.when(whole < stop):
            visit(whole, self.first_lanes(stop - whole, lanes))

    def first_lanes(self, count: Expr, lanes: int) -> Expr:
        """A mask of the first `count` lanes."""
        narrow = Type("signed", 32)
        return self.lane_numbers(lanes, narrow) < count.at_most(lanes).to(narrow)
