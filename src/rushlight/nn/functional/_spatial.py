"""What the ops on (N, C, *size) inputs have in common. Their *rank* is the length of `size`."""

from rushlight.graph import views
from rushlight.graph.overlapping import OVERLAP_ADD, Overlap
from rushlight.graph.primitive import Shape, Sizes
from rushlight.nn._arguments import PerAxis
from rushlight.tensor import Tensor, arguments, dispatch, promotion, strides
from rushlight.tensor.viewing import in_shape

#: So many channels fill vectors: with them last, reading any position is a plain load.
MANY_CHANNELS = 8
_AXES = {1: "L", 2: "H, W", 3: "D, H, W"}


def per_axis(name: str, option: str, given: PerAxis, rank: int, least: int) -> Shape:
    values = arguments.integers(name, (given,))
    if len(values) not in (1, rank) or min(values) < least:
        wanted = "one integer" if rank == 1 else f"one or {rank} integers"
        raise RuntimeError(f"{name}: {option} must be {wanted} of at least {least}, not {given}")
    return values if len(values) == rank else values * rank


def batched(name: str, input: Tensor, rank: int) -> Tensor:
    """The input with a batch dimension. Only that one may be empty."""
    promotion.require_tensors(name, input)
    if input.ndim - rank not in (1, 2) or 0 in input._shape[-rank - 1 :]:
        axes = _AXES[rank]
        raise RuntimeError(f"{name}: expected (N, C, {axes}) or (C, {axes}), got {input._shape}")
    return input if input.ndim == rank + 2 else input.unsqueeze(0)


def as_given(result: Tensor, input: Tensor, *others: Tensor) -> Tensor:
    """A new result with the batch dimension and the memory format that the operands call for."""
    if input.ndim < result.ndim:
        return in_shape(result, result._shape[1:])
    last = any(strides.suggests_channels_last(x._shape, x._strides) for x in (input, *others))
    return dispatch.restrided(result, strides.channels_last(result._shape) if last else None)


def permuted(x: Tensor, *order: int) -> Tensor:
    """As a new row-major tensor, which is no view. It costs no copy."""
    return dispatch.apply(views.PERMUTE, (x,), order)


def channels_to_end(x: Tensor) -> Tensor:
    return permuted(x, 0, *range(2, x.ndim), 1)


def channels_to_front(x: Tensor) -> Tensor:
    return permuted(x, 0, x.ndim - 1, *range(1, x.ndim - 1))


def as_rows(x: Tensor) -> Tensor:
    """From (N, C, L) to images of one row."""
    return in_shape(x, (*x._shape[:2], 1, x._shape[2]))


def from_rows(x: Tensor) -> Tensor:
    return in_shape(x, (*x._shape[:2], x._shape[3]))


def as_slices(x: Tensor) -> Tensor:
    """From (N, C, D, H, W) to (N * D, C, H, W) images."""
    batch, channels, depth, *plane = x._shape
    return in_shape(permuted(x, 0, 2, 1, 3, 4), (batch * depth, channels, *plane))


def from_slices(x: Tensor, depth: int) -> Tensor:
    return permuted(in_shape(x, (x._shape[0] // depth, depth, *x._shape[1:])), 0, 2, 1, 3, 4)


def overlap_add(parts: Tensor, windows: views.Windows, length: int, margin: int) -> Tensor:
    """Sum windows into an axis of `length`, which they overhang by `margin` at both ends."""
    total = dispatch.apply(OVERLAP_ADD, (parts,), Overlap(windows, Sizes((length + 2 * margin,))))
    return total.narrow(windows.axis, margin, length) if margin else total
