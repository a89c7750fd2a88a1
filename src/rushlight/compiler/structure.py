"""Separate a program's structure from its sizes, so that one schedule can serve many shapes.

Each distinct size becomes one symbol. 0 and 1 stay as they are, since they change what code is
needed.
"""

import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

from rushlight.graph.primitive import Sizes
from rushlight.graph.program import Program, Signature


def map_sizes(attrs: Any, change: Callable[[Sizes], Any]) -> Any:
    """Attributes with each `Sizes` inside them replaced."""
    if isinstance(attrs, Sizes):
        return change(attrs)
    if not isinstance(attrs, tuple):
        return attrs
    return tuple.__new__(type(attrs), [map_sizes(each, change) for each in attrs])


def split(program: Program) -> tuple[Hashable, list[int]]:
    """A key that is equal for programs that differ only in sizes, and this one's distinct sizes."""
    parts = list(map(_split_signature, (*program.inputs, *(each for each, _ in program.steps))))
    sizes = list(itertools.chain.from_iterable(sizes for _, sizes in parts))
    numbers = {size: number for number, size in enumerate(dict.fromkeys((0, 1, *sizes)))}
    key = (
        tuple([skeleton for skeleton, _ in parts]),
        tuple([operands for _, operands in program.steps]),
        tuple(map(numbers.__getitem__, sizes)),
        program.outputs,
        program.donated,
    )
    return key, list(numbers)[2:]


@functools.lru_cache(maxsize=1 << 14)
def _split_signature(signature: Signature) -> tuple[Hashable, list[int]]:
    sizes: list[int] = []

    def take(found: Sizes) -> int:
        sizes.extend(found)
        return len(found)

    return (signature.op, map_sizes(signature.attrs, take)), sizes
