"""The constant cache: what a plan derives from an input that does not change is derived once.

That is above all a weight packed into panels, which in inference on small batches costs as much
as the product itself. The result hangs on the input's block, and goes when the block goes or is
overwritten. It is kept only from the second use on, so changing values cost nothing.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar

from rushlight.backends import memory
from rushlight.backends.memory import Block
from rushlight.settings import settings

LIMIT_BYTES = 256 << 20
_MOST_PER_BLOCK = 16


class Constant:
    __slots__ = ("_memory", "address", "is_ready")

    bytes_in_use: ClassVar[int] = 0

    def __init__(self, nbytes: int) -> None:
        self._memory, self.address = memory.raw(nbytes)
        #: Set once a run has filled it.
        self.is_ready = False
        Constant.bytes_in_use += nbytes

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            type(self).bytes_in_use -= self._memory.size


def lookup(source: Block, recipe: Hashable, nbytes: int) -> Constant | None:
    """Lasting memory for what `recipe` makes of a block, if it has been asked for before."""
    recipe = recipe, settings.flush_denormals  # transforming filters is arithmetic
    if source.derived is None or (
        recipe not in source.derived and len(source.derived) >= _MOST_PER_BLOCK
    ):
        source.derived = {}
    if recipe not in source.derived:
        source.derived[recipe] = None
    elif source.derived[recipe] is None and Constant.bytes_in_use + nbytes <= LIMIT_BYTES:
        try:
            source.derived[recipe] = Constant(nbytes)
        except RuntimeError:  # out of memory, and the arena has a place for it anyway
            return None
    constant: Constant | None = source.derived[recipe]
    return constant
