"""Run one formula either on NumPy arrays or on tensors.

A sample in a data loader is small, at hand and needs no gradient. Recording ops for it would cost
more than the arithmetic, and would lengthen the graph of the training step. So formulas are written
for *pixels*, which are an array in that case and a tensor otherwise.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

import rushlight as rl
from rushlight import dtypes
from rushlight.graph.primitive import Array, Shape
from rushlight.tensor import Tensor, dispatch, exchange

#: An array or a tensor. Formulas use the operators and methods that both have, and those below.
Pixels: TypeAlias = Any

_NATIVE = frozenset({dtypes.uint8, dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64})


def is_at_hand(image: Tensor) -> bool:
    """Whether NumPy can work on the values with no flush, transfer or loss of history."""
    if image._sparse is not None or image.dtype not in _NATIVE or dispatch.is_tracing():
        return False
    value = image._storage.value
    is_computed = value is None or value.owner is None
    return is_computed and image._storage.is_on_host and dispatch.edge(image) is None


def computed(formula: Callable[..., Pixels], image: Tensor, *arguments: Any) -> Tensor:
    """`formula(pixels, *arguments)` as a contiguous tensor. It must not write to the pixels."""
    if is_at_hand(image):
        return exchange.adopted(_on_array(formula, image, arguments))
    recorded: Tensor = formula(image, *arguments)
    return recorded.contiguous()


def pointwise(formula: Callable[..., Pixels], image: Tensor, *arguments: Any) -> Tensor:
    """The same for a formula that keeps the shape. The result's strides follow the image's."""
    if is_at_hand(image):
        return exchange.adopted(_on_array(formula, image, arguments), dispatch.strides_like(image))
    recorded: Tensor = formula(image, *arguments)
    return recorded


@np.errstate(all="ignore")
def _on_array(formula: Callable[..., Array], image: Tensor, arguments: tuple[Any, ...]) -> Array:
    result = formula(source := dispatch.peek(image), *arguments)
    is_own = result is not source and result.base is None and result.flags.c_contiguous
    return result if is_own else result.copy()


def dtype_of(pixels: Pixels) -> dtypes.dtype:
    return pixels.dtype if isinstance(pixels, Tensor) else dtypes.from_numpy(pixels.dtype)


def cast(pixels: Pixels, dtype: dtypes.dtype) -> Pixels:
    return (
        pixels.to(dtype) if isinstance(pixels, Tensor) else pixels.astype(dtype.numpy, copy=False)
    )


def as_floats(pixels: Pixels) -> Pixels:
    return pixels if dtype_of(pixels) is dtypes.float64 else cast(pixels, dtypes.float32)


def rounded(floats: Pixels, dtype: dtypes.dtype) -> Pixels:
    """Back in the type that `as_floats` was given."""
    if dtype is dtypes.uint8:
        floats = floats.clip(0, 255)
    return cast(floats if dtype.is_floating_point else floats.round(), dtype)


def beside(pixels: Pixels, array: Array) -> Pixels:
    """An array as an operand for these pixels. Floats take their type."""
    if array.dtype.kind == "f":
        array = array.astype(dtype_of(pixels).numpy, copy=False)
    return rl.tensor(array, device=pixels.device) if isinstance(pixels, Tensor) else array


def taken(pixels: Pixels, index: Array, axis: int) -> Pixels:
    """The elements at some positions along an axis, which is counted from the end."""
    if isinstance(pixels, Tensor):
        return pixels[(..., beside(pixels, index), *[slice(None)] * (-1 - axis))]
    return pixels.take(index, axis)


def blank(pixels: Pixels, shape: Shape) -> Pixels:
    return pixels.new_zeros(shape) if isinstance(pixels, Tensor) else np.zeros(shape, pixels.dtype)


def copied(pixels: Pixels) -> Pixels:
    return pixels.clone() if isinstance(pixels, Tensor) else pixels.copy()


def library(pixels: Pixels) -> Any:
    """For the functions that NumPy and Rushlight spell alike, such as `where` and `flip`."""
    return rl if isinstance(pixels, Tensor) else np


def per_channel(name: str, what: str, values: float | Sequence[float], image: Tensor) -> Array:
    """One number, or one for each channel, in a shape that broadcasts over the image."""
    column = np.array(values, np.float64).reshape(-1, 1, 1)
    channels = image._shape[-3] if image.ndim > 2 else 1
    if len(column) not in (1, channels):
        raise ValueError(f"{name}: {what} has {len(column)} values for {channels} channels")
    return column if image.ndim > 2 else column[0]
