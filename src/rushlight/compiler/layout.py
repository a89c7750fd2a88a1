"""Choose the order in which a new value's axes lie in memory."""

from collections.abc import Sequence

from rushlight.compiler.refs import Ref, Space
from rushlight.graph.primitive import Shape


def inherited_order(shape: Shape, sources: Sequence[Ref]) -> Shape:
    """The order of an operand that spans the whole shape, or else row-major.

    An operand that this program computes goes before one that it is given. So channels-last
    spreads from a convolution to all around it, and weights settle in their gradients' order.
    """
    spanning = [
        ref
        for ref in (source.expand(shape) for source in sources)
        if ref.buffer.space is Space.MEMORY
        and all(size == 1 or stride > 0 for size, stride in zip(shape, ref.strides, strict=True))
    ]
    if not spanning:
        return tuple(range(len(shape)))
    return min(spanning, key=lambda ref: ref.buffer.input is not None).order
