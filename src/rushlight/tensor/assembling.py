"""Ops that copy elements into a new arrangement."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rushlight import dtypes
from rushlight.engine.node import Node
from rushlight.graph import elementwise, views
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.primitive import Shape, Sizes
from rushlight.graph.shapes import replaced
from rushlight.tensor import arguments, dispatch, factories, promotion, strides, viewing
from rushlight.tensor.metadata import memory_format as Format
from rushlight.tensor.sparse import layouts as sparse_layouts

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def strides_for(name: str, input: Tensor, memory_format: Format) -> strides.Strides:
    if input._sparse is not None:
        dispatch.notice(input)  # which refuses it
    if memory_format is Format.preserve_format:
        return dispatch.strides_like(input)
    return strides_in(name, input._shape, memory_format)


def strides_in(name: str, shape: Shape, memory_format: Format) -> strides.Strides:
    if memory_format is Format.contiguous_format:
        return None
    if memory_format is not Format.channels_last:
        raise TypeError(f"{name}: {memory_format!r} is not a memory format")
    if len(shape) != 4:
        raise RuntimeError(f"{name}: channels_last needs 4 dimensions, not {shape}")
    return strides.channels_last(shape)


def clone(input: Tensor, *, memory_format: Format = Format.preserve_format) -> Tensor:
    if input._sparse is not None:
        return sparse_layouts.with_values(input, clone)
    layout = strides_for("clone", input, memory_format)
    return dispatch.apply(elementwise.copy, (input,), None, layout)


def contiguous(input: Tensor, memory_format: Format = Format.contiguous_format) -> Tensor:
    """The tensor itself if it has these strides, else a copy that does."""
    if input.is_contiguous(memory_format=memory_format):
        return input
    return clone(input, memory_format=memory_format)


def joinable(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    """One or more tensors, brought to one dtype."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(
            f"{name}: expected a list or tuple of tensors, got {type(tensors).__name__}"
        )
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: got no tensors")
    promotion.require_tensors(name, *tensors)
    if len(found := dict.fromkeys([each.dtype for each in tensors])) == 1:
        return list(tensors)
    dtype = functools.reduce(dtypes.promote_types, found)
    return [promotion.as_dtype(each, dtype) for each in tensors]


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have. One of shape (0,) fits anywhere."""
    parts = joinable("cat", tensors)
    shapes = [each._shape for each in parts]
    if () in shapes:
        raise RuntimeError("cat: a tensor without dimensions cannot be joined; use stack")
    keeps_format = parts[0]._strides is not None and all(
        strides.suggests_channels_last(each._shape, each._strides) for each in parts
    )
    if (0,) not in shapes:
        axis = arguments.axis("cat", dim, len(shapes[0]))
    else:
        model = next((each for each in shapes if each != (0,)), None)
        axis = 0 if model is None else arguments.axis("cat", dim, len(model))
        nothing = replaced(model or (0,), axis, 0)
        parts = [viewing.in_shape(x, nothing) if x._shape == (0,) else x for x in parts]
    result = dispatch.apply(CONCATENATE, parts, axis)
    if keeps_format:
        dispatch.restrided(result, strides.channels_last(result._shape))
    return result


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    parts = joinable("stack", tensors)
    for number, each in enumerate(parts):
        if each._shape != parts[0]._shape:
            raise RuntimeError(
                f"stack: tensor {number} has shape {each._shape} and tensor 0 has {parts[0]._shape}"
            )
    axis = arguments.axis("stack", dim, parts[0].ndim + 1)
    return cat([viewing.unsqueeze(each, axis) for each in parts], axis)


def repeat(
    input: Tensor, *counts: int | Sequence[int], repeats: Sequence[int] | None = None
) -> Tensor:
    """Tile the whole tensor so many times along each dimension."""
    times = factories.shape_of("repeat", counts, repeats)
    if len(times) < input.ndim:
        raise RuntimeError(f"repeat: {times} has fewer entries than {input._shape} has dimensions")
    pairs = list(zip(times, (1,) * (len(times) - input.ndim) + input._shape, strict=True))
    spaced = viewing.in_shape(input, tuple(n for _, size in pairs for n in (1, size)))
    tiled = viewing.broadcast_to(spaced, [n for pair in pairs for n in pair])
    return viewing.in_shape(tiled, tuple(count * size for count, size in pairs))


def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    result = input
    dims = arguments.integers("flip", (dims,))
    for axis in arguments.axes("flip", dims, input.ndim) if dims else ():
        if (size := input._shape[axis]) > 1:
            backward = views.Slice(axis, -1, Sizes((size - 1, size)))
            result = dispatch.apply(views.SLICE, (result,), backward)
    return dispatch.apply(elementwise.copy, (result,), None, dispatch.strides_like(input))


def _triangle(name: str, input: Tensor, diagonal: int) -> Tensor:
    if input.ndim < 2:
        raise RuntimeError(f"{name}: needs at least 2 dimensions, got {input._shape}")
    source = Node()
    rows, columns = source.iota(input._shape[-2], 1), source.iota(input._shape[-1])
    # Clipped, so that the sum cannot wrap around.
    offset = min(max(arguments.integer(name, "diagonal", diagonal), -(1 << 61)), 1 << 61)
    boundary = rows + promotion.number_node(offset, rows.dtype)
    kept = columns <= boundary if name == "tril" else columns >= boundary
    return dispatch.apply(elementwise.where, (kept, input, source.literal(0, input.dtype)))


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    return _triangle("tril", input, diagonal)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    return _triangle("triu", input, diagonal)
