"""Ops that give another view of a tensor's storage, where its strides allow one."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rushlight import dtypes
from rushlight.graph import views
from rushlight.graph.primitive import Shape, Sizes
from rushlight.graph.shapes import broadcast, ceil_div, replaced
from rushlight.tensor import arguments, cursor, dispatch, promotion
from rushlight.tensor.arguments import Dims
from rushlight.tensor.cursor import Cursor
from rushlight.tensor.dispatch import View
from rushlight.tensor.metadata import Size
from rushlight.tensor.sparse import layouts as sparse_layouts

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def detach(input: Tensor) -> Tensor:
    """The same storage without the history."""
    if input._sparse is not None:
        return sparse_layouts.with_values(input, detach)
    dispatch.notice(input)
    view = input._view and View(input._view.path, input._view.offset)
    return cursor.alias(input, view, input._shape, input._strides)


def numel(input: Tensor) -> int:
    return math.prod(input._shape)


def is_same_size(input: Tensor, other: Tensor) -> bool:
    return input._shape == other._shape


def _completed(name: str, old: Shape, given: Sequence[Any]) -> Shape:
    """A shape for the same elements, with its -1 worked out."""
    return _worked_out(name, old, arguments.integers(name, given))


@functools.lru_cache(maxsize=4096)
def _worked_out(name: str, old: Shape, shape: Shape) -> Shape:
    full, count = shape, math.prod(old)
    if shape.count(-1) == 1 and (known := -math.prod(shape)) > 0:
        full = replaced(shape, shape.index(-1), count // known)
    if math.prod(full) != count or min(full, default=0) < 0:
        raise RuntimeError(f"{name}: shape {shape} is invalid for {old}, with {count} elements")
    return full


def view(input: Tensor, *shape: int | Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape, without a copy. One size may be -1."""
    if len(shape) == 1 and isinstance(shape[0], dtypes.dtype):
        arguments.not_built("view", dtype=True)
    if size is not None or not shape:
        shape = arguments.sizes("view", shape, size)
    result = Cursor(input).view(_completed("view", input._shape, shape))
    if result is None:
        raise RuntimeError(
            f"view: {input._shape} with strides {input.stride()} cannot be seen as "
            f"{arguments.integers('view', shape)} without a copy; use reshape"
        )
    return result


def reshape(input: Tensor, shape: Sequence[int]) -> Tensor:
    """The same elements in another shape: a view if possible, else a copy. One size may be -1."""
    full = _completed("reshape", input._shape, (shape,))
    result = Cursor(input).view(full)
    return in_shape(input, full) if result is None else result


def in_shape(input: Tensor, shape: Shape) -> Tensor:
    """The same values as a new row-major tensor, which is no view. It costs no copy."""
    return dispatch.apply(views.RESHAPE, (input,), Sizes(shape))


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    shape = input._shape
    start = arguments.axis("flatten", start_dim, len(shape))
    end = arguments.axis("flatten", end_dim, len(shape))
    if start > end:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    if start == end and shape:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))


def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector: a view if the tensor is contiguous, else a copy."""
    return view(input.contiguous(), input.numel())


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    axis = arguments.axis("unflatten", dim, input.ndim)
    if not sizes or not input._shape:
        raise RuntimeError("unflatten: needs a dimension to split, and sizes to split it into")
    # Completed alone, since the other dimensions may be empty.
    parts = _completed("unflatten", input._shape[axis : axis + 1], (sizes,))
    return view(input, replaced(input._shape, axis, *parts))


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    return Cursor(input).unsqueeze(arguments.axis("unsqueeze", dim, input.ndim + 1)).tensor()


def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    at = Cursor(input)
    chosen = () if arguments.is_empty(dim) else arguments.axes("squeeze", dim, input.ndim)
    kept = [i for i, size in enumerate(at.shape) if size != 1 or i not in chosen]
    return at.reshape(tuple(at.shape[i] for i in kept), tuple(at.strides[i] for i in kept)).tensor()


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    if not {int}.issuperset(map(type, dims)):
        dims = [arguments.integer("permute", "dim", each) for each in dims]
    return _permuted(input, _order(tuple(dims), len(input._shape)))


@functools.lru_cache(maxsize=1024)
def _order(dims: Shape, ndim: int) -> Shape:
    order = tuple(arguments.axis("permute", each, ndim) for each in dims)
    if sorted(order) != list(range(ndim)):
        raise RuntimeError(f"permute: {dims} is not an order of {ndim} dimensions")
    return order


def _permuted(input: Tensor, order: Shape) -> Tensor:
    if input._sparse is not None:
        return sparse_layouts.permuted(input, order)
    return Cursor(input).permute(order).tensor()


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    ndim = len(input._shape)
    a, b = arguments.axis("transpose", dim0, ndim), arguments.axis("transpose", dim1, ndim)
    order = list(range(ndim))
    if order:
        order[a], order[b] = b, a
    return _permuted(input, tuple(order))


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return transpose(input, axis0, axis1)


def conjugated(input: Tensor) -> Tensor:
    return input.conj() if input.dtype.is_complex else input


def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of each matrix in the last two dimensions."""
    return conjugated(input.mT)


def hermitian(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if input.ndim not in (0, 2):
        raise RuntimeError(f"H: needs a matrix, not shape {input._shape}; for a batch, use mH")
    return adjoint(input)


def t(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise RuntimeError(f"t: expected at most 2 dimensions, got {input._shape}; use transpose")
    return transpose(input, 0, -1)


def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    moved, places = (
        [arguments.axis("movedim", each, input.ndim) for each in arguments.integers("movedim", [x])]
        for x in (source, destination)
    )
    if not len(moved) == len(places) == len(set(moved)) == len(set(places)):
        raise RuntimeError(f"movedim: cannot move {source} to {destination}")
    rest = iter([i for i in range(input.ndim) if i not in moved])
    order = [moved[places.index(i)] if i in places else next(rest) for i in range(input.ndim)]
    return permute(input, order)


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """Repeat dimensions of size 1, and add leading ones, without a copy. -1 keeps a size."""
    wanted, at = arguments.integers("expand", (size,)), Cursor(input)
    shape, strides, extra = list(wanted), [0] * len(wanted), len(wanted) - len(at.shape)
    if extra < 0:
        raise _not_expandable(at.shape, wanted)
    for i in reversed(range(len(wanted))):
        if i >= extra:
            old, stride = at.shape[i - extra], at.strides[i - extra]
            shape[i] = old if wanted[i] == -1 else wanted[i]
        else:
            old, stride = 1, shape[i + 1] * strides[i + 1] if at.shape else 0
        if shape[i] < 0 or old not in (1, shape[i]):
            raise _not_expandable(at.shape, wanted)
        strides[i] = stride if old == shape[i] else 0
    return at.expand(arguments.new_shape("expand", shape), tuple(strides)).tensor()


def _not_expandable(shape: Shape, wanted: Shape) -> RuntimeError:
    return RuntimeError(f"expand: {shape} cannot be expanded to {wanted}")


def expanded(input: Tensor, shape: Shape) -> Tensor:
    return input if input._shape == shape else broadcast_to(input, shape)


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    promotion.require_tensors("broadcast_tensors", *tensors)
    shape = broadcast("broadcast_tensors", (), *(each._shape for each in tensors))
    return tuple(expanded(each, shape) for each in tensors)


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    listed = [arguments.integers("broadcast_shapes", (each,)) for each in shapes]
    if any(size < 0 for each in listed for size in each):
        raise ValueError(f"broadcast_shapes: {listed} holds a negative size")
    return Size(broadcast("broadcast_shapes", (), *listed))


def sum_to_size(
    input: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None
) -> Tensor:
    """Undo a broadcast from this shape by summing."""
    shape = arguments.sizes("sum_to_size", sizes, size)
    padded = (1,) * (input.ndim - len(shape)) + shape
    pairs = list(zip(padded, input._shape, strict=False))
    if len(shape) > input.ndim or any(own not in (1, full) for own, full in pairs):
        raise RuntimeError(f"sum_to_size: {shape} does not broadcast to {input._shape}")
    if shape and shape == input._shape:
        return input
    axes = [axis for axis, (own, _) in enumerate(pairs) if own == 1]
    return in_shape(input.sum(axes), shape)


def _along(name: str, input: Tensor, dim: int) -> tuple[int, int]:
    """An axis that must exist, and its size."""
    if not input._shape:
        error = IndexError if name in ("select", "unbind") else RuntimeError
        raise error(f"{name}: needs a tensor with at least one dimension")
    axis = arguments.axis(name, dim, input.ndim)
    return axis, input._shape[axis]


def position(name: str, index: Any, axis: int, size: int) -> int:
    """An index counted from the front."""
    at = operator.index(index)
    if not -size <= at < size:
        raise IndexError(
            f"{name}: index {at} is out of bounds for dimension {axis} with size {size}"
        )
    return at % size


def select(input: Tensor, dim: int, index: int) -> Tensor:
    axis, size = _along("select", input, dim)
    return Cursor(input).select(axis, position("select", index, axis, size)).tensor()


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    axis, size = _along("narrow", input, dim)
    start, length = operator.index(start), operator.index(length)
    if not -size <= start <= size:
        raise IndexError(f"narrow: start {start} is out of range for a dimension of size {size}")
    start += size if start < 0 else 0
    if length < 0 or start + length > size:
        raise RuntimeError(f"narrow: {length} elements from {start} do not fit in {size}")
    return Cursor(input).slice(axis, start, length).tensor()


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    axis, size = _along("unbind", input, dim)
    return tuple(Cursor(input).select(axis, i).tensor() for i in range(size))


def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Views of equal length, the last perhaps shorter, or of the lengths listed."""
    axis, size = _along("split", tensor, dim)
    if isinstance(split_size_or_sections, Sequence):
        lengths = arguments.integers("split", (split_size_or_sections,))
    else:
        most = operator.index(split_size_or_sections)
        lengths = tuple(min(most, size - i) for i in range(0, size, most)) if most > 0 else ()
        lengths = lengths or (min(most, 0),)
    if sum(lengths) != size or min(lengths, default=0) < 0:
        raise RuntimeError(f"split: cannot split a size of {size} by {split_size_or_sections}")
    parts, start = [], 0
    for length in lengths:
        parts.append(Cursor(tensor).slice(axis, start, length).tensor())
        start += length
    return tuple(parts)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    _, size = _along("chunk", input, dim)
    if arguments.integer("chunk", "chunks", chunks) <= 0:
        raise RuntimeError(f"chunk: chunks must be positive, not {chunks}")
    return split(input, ceil_div(size, chunks) if size else [0] * chunks, dim)
