"""Ops that change a tensor. Each computes a new value and stores it, so operands may overlap."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from rushlight.graph import views
from rushlight.graph.placement import HOST, PLACE, Move
from rushlight.graph.primitive import Sizes
from rushlight.graph.shapes import broadcast
from rushlight.tensor import conversion, core, dispatch, factories
from rushlight.tensor.cursor import Cursor
from rushlight.tensor.promotion import TensorOrNumber
from rushlight.tensor.sparse import changes as sparse_changes

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

_Rest = ParamSpec("_Rest")


def variant(
    function: Callable[Concatenate[Tensor, _Rest], Tensor],
) -> Callable[Concatenate[Tensor, _Rest], Tensor]:
    """The in-place form of an op, with the same signature."""
    name = f"{function.__name__}_"

    def finish(input: Tensor, result: Tensor) -> Tensor:
        if input._sparse is not None:
            return sparse_changes.assign(name, input, result)
        if result._sparse is not None:
            result = result.to_dense()
        return dispatch.assign(name, input, result)

    @functools.wraps(function)
    def in_place(input: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        if not isinstance(input, core.Tensor) or input._storage.shared is None:
            return finish(input, function(input, *args, **kwargs))
        with input._storage.updating():
            return finish(input, function(input, *args, **kwargs))

    in_place.__name__ = name
    return in_place


def copy_(input: Tensor, src: TensorOrNumber, non_blocking: bool = False) -> Tensor:
    """Take the values of `src`, broadcast, converted and moved as needed."""
    if not isinstance(src, core.Tensor):
        return fill_(input, src)
    if input._sparse is not None:
        return sparse_changes.assign("copy_", input, src.to(input, copy=True))
    if src._shape != input._shape and broadcast("copy_", input._shape, src._shape) != input._shape:
        raise RuntimeError(f"copy_: {src._shape} does not broadcast to {input._shape}")
    return _take("copy_", input, conversion.changed(src, input._storage.device, input.dtype))


def fill_(input: Tensor, value: TensorOrNumber) -> Tensor:
    target = input
    if input._strides is not None and 0 in input._strides and 0 not in input._shape:
        at = Cursor(input)  # elements that share memory are filled once
        for axis in (axis for axis, stride in enumerate(input._strides) if stride == 0):
            at.slice(axis, 0, 1)
        target = at.tensor()
    _take("fill_", target, factories.filler("fill_", value, input.dtype))
    return input


def fill(input: Tensor, value: TensorOrNumber) -> Tensor:
    """A copy that is filled."""
    return fill_(input.clone(), value)


def zero_(input: Tensor) -> Tensor:
    if input._sparse is not None:
        return sparse_changes.assign("zero_", input, factories.zeros_like(input))
    return fill_(input, 0)


def _take(name: str, input: Tensor, source: dispatch.Operand) -> Tensor:
    device, origin = input._storage.device, None
    if isinstance(source, core.Tensor):
        source, origin = dispatch.moved(source, device), device
    if tuple(source.shape) != input._shape:
        source = dispatch.apply(views.EXPAND, (source,), Sizes(input._shape))
    return dispatch.assign(
        name, input, dispatch.apply(PLACE, (source,), Move(origin, device or HOST))
    )
