"""Ops that read or change the positions that an index tensor names along one dimension."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from rushlight import dtypes
from rushlight.engine.checks import require_range
from rushlight.graph.control import Complaint
from rushlight.graph.indexing import (
    GATHER,
    SCATTER,
    SCATTER_ADD,
    SCATTER_MAX,
    SCATTER_MIN,
    SCATTER_PROD,
)
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.shapes import broadcast, replaced
from rushlight.tensor import arguments, assembling, core, dispatch, factories, promotion, viewing
from rushlight.tensor.cursor import Cursor
from rushlight.tensor.promotion import TensorOrNumber

if TYPE_CHECKING:
    from rushlight.dtypes import Number
    from rushlight.tensor.core import Tensor

#: From a base, positions, new values and an axis to the base with those values in it.
_Writer = Callable[["Tensor", "Tensor", "Tensor", int], "Tensor"]

_REDUCTIONS = {
    "sum": SCATTER_ADD,
    "mean": SCATTER_ADD,
    "prod": SCATTER_PROD,
    "amax": SCATTER_MAX,
    "amin": SCATTER_MIN,
}
_OLDER_NAMES = {"add": "sum", "multiply": "prod", "max": "amax", "min": "amin"}


def checked(
    name: str, index: Tensor, axis: int, size: int, error: type[Exception], low: int = 0
) -> Tensor:
    """An index tensor as int64, once it is known to lie in range."""
    promotion.require_tensors(name, index)
    if index.dtype not in (dtypes.int64, dtypes.int32) and index.numel():
        raise RuntimeError(f"{name}: indices must be int64 or int32, not {index.dtype}")
    message = f"{name}: index {{}} is out of bounds for dimension {axis} with size {size}"
    require_range(node := dispatch.read(index), low, size, Complaint(error, message))
    # Reading it again would record a view again, or copy shared memory that may have changed.
    return dispatch.wrap(node.cast(dtypes.int64), dispatch.strides_like(index))


def wrapped(name: str, index: Tensor, axis: int, size: int) -> Tensor:
    """`checked` for an index whose negative values count from the end."""
    index = checked(name, index, axis, size, IndexError, low=-size)
    return index.where(index >= 0, index + size)


def require_long(name: str, index: Tensor, error: type[Exception] = RuntimeError) -> None:
    promotion.require_tensors(name, index)
    if index.dtype is not dtypes.int64:
        raise error(f"{name}: indices must be int64, not {index.dtype}")


def _vector(tensor: Tensor) -> Tensor:
    return tensor if tensor._shape else tensor.unsqueeze(0)


def _corner(name: str, tensor: Tensor, index: Tensor, whole: int | None) -> Tensor:
    """The part of a tensor that an index covers, and all of it along the axis `whole`."""
    at = Cursor(tensor)
    for axis, size in enumerate(index._shape):
        if tensor.ndim != index.ndim or (axis != whole and size > at.shape[axis]):
            raise RuntimeError(
                f"{name}: an index of shape {index._shape} does not fit {tensor._shape}"
            )
        at.slice(axis, 0, at.shape[axis] if axis == whole else size)
    return tensor if at.shape == tensor._shape else at.tensor()


def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """`out[i][j] = input[index[i][j]][j]` for `dim=0`, and likewise for the others."""
    arguments.not_built("gather", sparse_grad=sparse_grad)
    promotion.require_tensors("gather", index)
    axis = arguments.axis("gather", dim, input.ndim)
    if index.numel() == 0:
        nothing = viewing.in_shape(input, (input.numel(),)).narrow(0, 0, 0)
        return viewing.in_shape(nothing, index._shape)
    source = _corner("gather", _vector(input), _vector(index), axis)
    positions = checked("gather", _vector(index), axis, source._shape[axis], RuntimeError)
    result = dispatch.apply(GATHER, (source, positions), axis)
    return result if index._shape else viewing.in_shape(result, ())


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, where the other dimensions broadcast. Without `dim`, both are flattened."""
    require_long("take_along_dim", indices)
    if dim is None:
        return gather(input.flatten(), 0, indices.flatten())
    axis = arguments.axis("take_along_dim", dim, input.ndim)
    if input.ndim != indices.ndim:
        raise RuntimeError(
            f"take_along_dim: {input._shape} and indices {indices._shape} differ in dimensions"
        )
    source, index = _vector(input), _vector(indices)
    shape = broadcast("take_along_dim", replaced(source._shape, axis, 1), index._shape)
    size = source._shape[axis]
    positions = (index % size if size else index).expand(shape)
    result = gather(source.expand(replaced(shape, axis, size)), axis, positions)
    return result if input._shape else viewing.in_shape(result, ())


def _along(name: str, input: Tensor, dim: int, index: Tensor) -> tuple[int, Tensor]:
    """An axis, and a checked vector of positions shaped to lie along it."""
    axis, shape = arguments.axis(name, dim, input.ndim), _vector(input)._shape
    positions = checked(name, index, axis, shape[axis], IndexError)
    if index.ndim > 1:
        raise IndexError(f"{name}: the index must be a vector, not of shape {index._shape}")
    return axis, positions.reshape(replaced((1,) * len(shape), axis, index.numel()))


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    axis, positions = _along("index_select", input, dim, index)
    result = dispatch.apply(GATHER, (_vector(input), positions), axis)
    return result if input._shape else result.reshape(())


def _by_slices(
    name: str, write: _Writer, input: Tensor, dim: int, index: Tensor, source: Tensor
) -> Tensor:
    promotion.require_same_dtype(name, input, source)
    axis, positions = _along(name, input, dim, index)
    if _vector(source)._shape != replaced(_vector(input)._shape, axis, index.numel()):
        raise RuntimeError(
            f"{name}: source {source._shape} does not fit {input._shape} "
            f"with {index.numel()} indices along dimension {axis}"
        )
    return viewing.in_shape(write(_vector(input), positions, _vector(source), axis), input._shape)


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    """A copy in which `alpha` times slice `i` of `source` is added to slice `index[i]`."""
    promotion.require_same_dtype("index_add", input, source)
    new = source if alpha == 1 else source * factories.as_operand_tensor(alpha, input.dtype)
    return _by_slices("index_add", _writer(SCATTER_ADD), input, dim, index, new)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy in which slice `index[i]` is slice `i` of `source`."""
    require_long("index_copy", index)
    promotion.require_tensors("index_copy", source)
    axis, shape = arguments.axis("index_copy", dim, input.ndim), _vector(source)._shape
    if len(shape) != _vector(input).ndim or shape[axis] != index.numel():
        raise IndexError(
            f"index_copy: source {source._shape} is not {index.numel()} slices of {input._shape} "
            f"along dimension {axis}"
        )
    return _by_slices("index_copy", _writer(SCATTER), input, dim, index, source)


def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """`index_add` with "prod", "mean", "amax" or "amin" for the sum. See `scatter_reduce`."""
    write = _reducer("index_reduce", reduce, ("prod", "mean", "amax", "amin"), include_self)
    return _by_slices("index_reduce", write, input, dim, index, source)


def index_fill(input: Tensor, dim: int, index: Tensor, value: TensorOrNumber) -> Tensor:
    """A copy in which the slices that `index` names are filled."""
    require_long("index_fill", index, IndexError)
    axis, shape = arguments.axis("index_fill", dim, input.ndim), _vector(input)._shape
    if index.ndim > 1:
        raise RuntimeError(f"index_fill: the index must be a vector, not of shape {index._shape}")
    positions = wrapped("index_fill", _vector(index), axis, shape[axis])
    # By a mask, so that a slice that is named twice counts once in the value's gradient.
    unnamed = input.new_zeros(shape[axis], dtype=dtypes.bool)
    named = dispatch.apply(SCATTER, (unnamed, positions, unnamed.new_ones(index.numel())), 0)
    mask = named.view(replaced((1,) * len(shape), axis, shape[axis])[: input.ndim])
    return dispatch.restrided(input.masked_fill(mask, value), dispatch.strides_like(input))


def _written(op: Primitive, base: Tensor, positions: Tensor, new: Tensor, axis: int) -> Tensor:
    if op is not SCATTER and base.dtype is dtypes.bool:
        return _written(op, base.long(), positions, new.long(), axis).bool()
    return dispatch.apply(op, (base, positions, new), axis)


def _writer(op: Primitive) -> _Writer:
    return functools.partial(_written, op)


def _reducer(name: str, given: str, allowed: tuple[str, ...], include_self: bool) -> _Writer:
    if given not in allowed:
        raise RuntimeError(f"{name}: reduce is one of {', '.join(allowed)}; not {given!r}")
    kind = _OLDER_NAMES.get(given, given)

    def write(base: Tensor, positions: Tensor, new: Tensor, axis: int) -> Tensor:
        if base.dtype.is_complex and kind in ("amax", "amin"):
            raise NotImplementedError(f"{name}: reduce={given!r} does not take {base.dtype}")
        if base.dtype is dtypes.bool and kind == "mean":
            raise NotImplementedError(f"{name}: truth values have no mean")
        if not include_self:
            least, greatest = dtypes.bounds(base.dtype)
            neutral = {"prod": 1, "amax": least, "amin": greatest}.get(kind, 0)
            base = _written(SCATTER, base, positions, new.new_full(new._shape, neutral), axis)
        result = _written(_REDUCTIONS[kind], base, positions, new, axis)
        if kind != "mean":
            return result
        own = positions.new_full(replaced(positions._shape, axis, base._shape[axis]), include_self)
        counts = _written(SCATTER_ADD, own, positions, positions.new_ones(positions._shape), axis)
        rounding: Literal["floor"] | None = None if base.dtype.is_inexact else "floor"
        return result.div(counts.clamp(min=1), rounding_mode=rounding).to(base.dtype)

    return write


def _scattered(
    name: str, write: _Writer, input: Tensor, dim: int, index: Tensor, src: TensorOrNumber
) -> Tensor:
    promotion.require_tensors(name, index)
    axis, index = arguments.axis(name, dim, input.ndim), _vector(index)
    if index.numel() == 0:
        return input.clone()
    if not isinstance(src, core.Tensor):
        src = input.new_full(index._shape, src)
    promotion.require_same_dtype(name, input, src)
    region = _corner(name, _vector(input), index, axis)
    new = _corner(name, _vector(src), index, None)
    changed = write(
        region, checked(name, index, axis, region._shape[axis], RuntimeError), new, axis
    )
    if changed._shape == input._shape:
        return dispatch.restrided(changed, dispatch.strides_like(input))
    result = input.clone()
    _corner(name, _vector(result), index, axis).copy_(changed)
    return result


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: TensorOrNumber | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    """`out[index[i][j]][j] = src[i][j]` for `dim=0`.

    Where indices repeat, the last one wins, unless `reduce` is "add" or "multiply".
    """
    new = value if src is None else src
    if new is None:
        raise TypeError("scatter: give src or value")
    if reduce is None:
        return _scattered("scatter", _writer(SCATTER), input, dim, index, new)
    write = _reducer("scatter", reduce, ("add", "multiply"), include_self=True)
    return _scattered("scatter", write, input, dim, index, new)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    promotion.require_tensors("scatter_add", src)
    return _scattered("scatter_add", _writer(SCATTER_ADD), input, dim, index, src)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter`, taking the "sum", "prod", "mean", "amax" or "amin" of what meets in one place.

    Without `include_self`, an element of `input` counts only where nothing is sent.
    """
    promotion.require_tensors("scatter_reduce", src)
    write = _reducer("scatter_reduce", reduce, (*_REDUCTIONS, "max", "min"), include_self)
    return _scattered("scatter_reduce", write, input, dim, index, src)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The positions of the elements that are not zero. Their number is data, so this flushes."""
    if not input.is_cpu:
        columns = _nonzero_by_sorting(_vector(input))
        return columns if as_tuple else assembling.stack(columns).T[:, : input.ndim]
    array = dispatch.peek(input)
    if as_tuple:
        found = np.nonzero(np.atleast_1d(array))
        return tuple(factories.tensor(each, device="cpu") for each in found)
    return factories.tensor(np.argwhere(array), device="cpu")


def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """`nonzero`, cut or filled to `size` rows. Its shape is known, so it needs no flush."""
    rows, chosen = arguments.count("nonzero_static", size), (input != 0).flatten()
    first = chosen.argsort(descending=True)[:rows]
    result = first.new_full((rows, input.ndim), fill_value)
    if input._shape and len(first):
        found = assembling.stack(_coordinates(first, input._shape), 1)
        result[: len(first)] = found.where(chosen.gather(0, first).unsqueeze(1), fill_value)
    return result


def argwhere(input: Tensor) -> Tensor:
    return nonzero(input)


def _nonzero_by_sorting(input: Tensor) -> tuple[Tensor, ...]:
    """Only the count leaves the device."""
    chosen = (input != 0).flatten()
    return _coordinates(chosen.argsort(descending=True)[: int(chosen.sum())], input._shape)


def _coordinates(positions: Tensor, shape: Shape) -> tuple[Tensor, ...]:
    rest, columns = positions, []
    for size in reversed(shape):
        columns.append(rest % max(size, 1))
        rest = rest // max(size, 1)
    return tuple(reversed(columns))


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    promotion.require_tensors("masked_select", mask)
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"masked_select: the mask must hold truth values, not {mask.dtype}")
    input, mask = viewing.broadcast_tensors(input, mask)
    return input[mask]
