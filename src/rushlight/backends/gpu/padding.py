"""Lower padding to two launches, whatever the number of sides."""

from rushlight.compiler.emitter import Emitter
from rushlight.compiler.refs import Ref
from rushlight.graph.joining import Padding


def pad(out: Emitter, padding: Padding, source: Ref) -> Ref:
    """Fill all and overwrite the inside, since a launch for each side would cost more."""
    whole = out.allocate(source.dtype, padding.around(source.shape))
    result = inside = out.fill(whole, padding.fill)
    for axis, size in enumerate(source.shape):
        inside = inside.slice(axis, padding.before[axis], size)
    out.store(inside, source, overwrites=True)
    return result
