"""Grow or crop a tensor at the ends of its dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rushlight import dtypes
from rushlight.engine.node import as_element
from rushlight.graph.joining import PAD, Padding
from rushlight.graph.primitive import Sizes
from rushlight.graph.shapes import replaced
from rushlight.tensor import arguments, assembling, dispatch, promotion, strides, viewing

if TYPE_CHECKING:
    from rushlight.dtypes import Number
    from rushlight.tensor.core import Tensor


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add (before, after) elements to each dimension, the last one first. Negative widths crop.

    They are `value` in the mode "constant". "reflect" mirrors about the end element, "replicate"
    repeats it, and "circular" continues from the other end.
    """
    promotion.require_tensors("pad", input)
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    widths = _widths(input, pad)
    if mode not in _MODES:
        raise NotImplementedError(
            f"pad: mode is 'constant', 'reflect', 'replicate' or 'circular', not {mode!r}"
        )
    if value:
        raise RuntimeError(f"pad: mode={mode!r} takes no value, got {value}")
    if not 1 <= len(widths) <= 3 or input.ndim - len(widths) not in (1, 2):
        raise NotImplementedError(
            f"pad: mode={mode!r} pads one to three dimensions after one or two others, "
            f"not {len(widths)} of {input._shape}"
        )
    if mode != "circular" and 0 in input._shape[input.ndim - len(widths) - 1 :]:
        raise RuntimeError(f"pad: with mode={mode!r} only the batch may be empty: {input._shape}")
    result = input
    for axis, (before, after) in widths.items():
        if input._shape[axis] + before + after < (0 if mode == "circular" else 1):
            raise RuntimeError(f"pad: {tuple(pad)} leaves nothing of {input._shape}")
        result = _MODES[mode](result, axis, before, after)
    keeps_format = mode != "circular" and len(widths) == 2
    layout = _format(result, input) if keeps_format else None
    return dispatch.restrided(viewing.in_shape(result, result._shape), layout)


def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Number = 0) -> Tensor:
    promotion.checked_number("pad", value, input.dtype)
    kept, before, after = input, [0] * input.ndim, [0] * input.ndim
    for axis, (a, b) in _widths(input, pad).items():
        kept, before[axis], after[axis] = _cropped(kept, axis, a, b), max(a, 0), max(b, 0)
    result = padded(kept, before, after, value)
    return kept.clone() if result is kept else dispatch.restrided(result, _format(result, input))


def padded(input: Tensor, before: Sequence[int], after: Sequence[int], fill: Number) -> Tensor:
    """With a width that is not negative for both ends of every axis."""
    if not any(before) and not any(after):
        return input
    arguments.new_shape("pad", [sum(n) for n in zip(before, input._shape, after, strict=True)])
    fill = as_element(fill, input.dtype)
    if _has_negative_zero(fill):  # in the keys of caches, it would be taken for the other zero
        is_inside = padded(input.new_ones(input._shape, dtype=dtypes.bool), before, after, False)
        return padded(input, before, after, 0).where(is_inside, fill)
    return dispatch.apply(PAD, (input,), Padding(Sizes(before), Sizes(after), fill))


def _has_negative_zero(number: Number) -> bool:
    return any(part == 0 and math.copysign(1, part) < 0 for part in (number.real, number.imag))


def _widths(input: Tensor, pad: Sequence[int]) -> dict[int, tuple[int, int]]:
    widths = arguments.integers("pad", (pad,))
    if len(widths) % 2 or len(widths) > 2 * input.ndim:
        raise RuntimeError(
            f"pad: {widths} is not a pair of widths for each of some of {input._shape}"
        )
    pairs = zip(widths[::2], widths[1::2], strict=True)
    return dict(zip(reversed(range(input.ndim)), pairs, strict=False))


def _format(result: Tensor, model: Tensor) -> strides.Strides:
    is_last = strides.suggests_channels_last(model._shape, model._strides)
    return strides.channels_last(result._shape) if is_last else None


def _cropped(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    if before >= 0 and after >= 0:
        return x
    return x.narrow(axis, max(-before, 0), x._shape[axis] + min(before, 0) + min(after, 0))


def _joined(axis: int, *parts: Tensor) -> Tensor:
    return assembling.cat([each for each in parts if each._shape[axis]] or parts, axis)


def _reflected(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    size, left, right = x._shape[axis], max(before, 0), max(after, 0)
    if max(left, right) >= size:
        raise RuntimeError(
            f"pad: reflecting ({before}, {after}) needs more elements than that, "
            f"but dimension {axis} has {size}"
        )
    head, tail = x.narrow(axis, 1, left), x.narrow(axis, size - 1 - right, right)
    return _cropped(_joined(axis, head.flip(axis), x, tail.flip(axis)), axis, before, after)


def _replicated(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    head, tail = (
        x.narrow(axis, end, 1).expand(replaced(x._shape, axis, max(width, 0)))
        for end, width in ((0, before), (-1, after))
    )
    return _cropped(_joined(axis, head, x, tail), axis, before, after)


def _wrapped(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    x = _cropped(x, axis, before, after)
    size, left, right = x._shape[axis], max(before, 0), max(after, 0)
    if max(left, right) > size:
        raise RuntimeError(
            f"pad: ({before}, {after}) would wrap around the {size} elements of dimension {axis} "
            "more than once"
        )
    return _joined(axis, x.narrow(axis, size - left, left), x, x.narrow(axis, 0, right))


_MODES: dict[str, Callable[[Tensor, int, int, int], Tensor]] = {
    "reflect": _reflected,
    "replicate": _replicated,
    "circular": _wrapped,
}
