"""Functions that make new tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.engine.node import Node, constant, placed
from rushlight.graph import elementwise
from rushlight.graph.primitive import Array, Shape
from rushlight.graph.shapes import dense_strides, memory_order
from rushlight.graph.value import Value
from rushlight.settings import settings
from rushlight.tensor import (
    arguments,
    assembling,
    core,
    dispatch,
    exchange,
    metadata,
    placing,
    promotion,
)
from rushlight.tensor.metadata import memory_format as Format
from rushlight.tensor.placing import DeviceLike
from rushlight.tensor.sparse import layouts as sparse_layouts
from rushlight.tensor.strides import Strides, abridged

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

DType = dtypes.dtype | None

_PYTHON_TYPES = {
    bool: dtypes.bool,
    int: dtypes.int64,
    float: dtypes.float64,
    complex: dtypes.complex128,
}


def made(value: Value, device: DeviceLike, requires_grad: bool, layout: Strides = None) -> Tensor:
    result = dispatch.finished(placed(value, placing.located(device)), layout)
    return result.requires_grad_() if requires_grad else result


def fresh(value: Value, device: DeviceLike, requires_grad: bool) -> Tensor:
    """A tensor that is modelled on no other, and so has the strides that the settings ask for."""
    layout = None
    if settings.memory_order == "F":
        layout = abridged(value.shape, dense_strides(value.shape, range(len(value.shape))[::-1]))
    return made(value, device, requires_grad, layout)


def beside(input: Tensor, device: DeviceLike) -> DeviceLike:
    """A `device` argument that defaults to a tensor's own."""
    return input.device if device is None else device


def resolved(name: str, dtype: object, default: DType = None) -> dtypes.dtype:
    """A `dtype` argument, for which Python's own number types may stand."""
    if isinstance(dtype, dtypes.dtype):
        return dtype
    if dtype is None:
        return default or metadata.get_default_dtype()
    if isinstance(dtype, type) and dtype in _PYTHON_TYPES:
        return _PYTHON_TYPES[dtype]
    raise TypeError(f"{name}: dtype must be one of rushlight's, not {dtype!r}")


def shape_of(name: str, sizes: Sequence[Any], size: Sequence[int] | None) -> Shape:
    """A shape that was given by position or by keyword."""
    return arguments.new_shape(name, arguments.sizes(name, sizes, size))


def filler(name: str, value: Any, dtype: dtypes.dtype) -> dispatch.Operand:
    """One number or a tensor without dimensions, in a dtype that can hold it."""
    if not isinstance(value, core.Tensor):
        return promotion.checked_number(name, value, dtype)
    if value._shape:
        raise RuntimeError(f"{name}: the value must have no dimensions, not shape {value._shape}")
    return promotion.as_dtype(value, dtype)


def as_operand_tensor(value: Any, dtype: dtypes.dtype) -> Tensor:
    if isinstance(value, core.Tensor):
        return promotion.as_dtype(value, dtype)
    return dispatch.wrap(promotion.checked_number("tensor", value, dtype))


def _filled(name: str, shape: Shape, value: Any, dtype: dtypes.dtype) -> Value:
    source = filler(name, value, dtype)
    number = dispatch.read(source) if isinstance(source, core.Tensor) else source
    return number.expand(shape)


def tensor(
    data: Any,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A copy of a number, nested sequences, an array or a tensor."""
    if isinstance(data, core.Tensor):
        device, chosen = beside(data, device), resolved("tensor", dtype, data.dtype)
        copy = elementwise.copy(dispatch.read(data.detach().to(device, chosen)))
        return made(copy, device, requires_grad, dispatch.strides_like(data))
    if promotion.is_operand(data) and not isinstance(data, np.ndarray | np.generic):
        chosen = resolved("tensor", dtype, promotion.number_dtype(data))
        if chosen.is_inexact:  # a number that is too large becomes infinity
            number = promotion.number_node(data, chosen)
        else:
            number = promotion.checked_number("tensor", data, chosen)
        return made(number, device, requires_grad)
    array = _array(data, None if dtype is None else resolved("tensor", dtype))
    if not isinstance(data, np.ndarray):
        return fresh(constant(array), device, requires_grad)
    layout = None
    if not data.flags.c_contiguous:
        order = memory_order(data.shape, tuple(map(abs, data.strides)))
        layout = abridged(data.shape, dense_strides(data.shape, order))
    return made(constant(array), device, requires_grad, layout)


def is_like_array(data: object) -> bool:
    """Whether it is a sequence that NumPy can read at once, such as a column of a table."""
    return hasattr(data, "__array__") and hasattr(data, "__len__")


def _array(data: Any, dtype: DType) -> Array:
    found: set[dtypes.dtype] = set()

    def plain(item: Any) -> Any:
        """Nested lists of numbers and arrays, noting the dtype that each one asks for."""
        if isinstance(item, core.Tensor):
            found.add(item.dtype)
            return only_element(item, "number")
        if isinstance(item, np.ndarray | np.generic):
            if item.dtype.kind not in "biufc" or dtype is None:
                found.add(dtypes.from_numpy(item.dtype))
            return item
        if is_like_array(item):
            return plain(np.asarray(item))
        if isinstance(item, str | bytes) or not isinstance(item, Sequence):
            found.add(promotion.number_dtype(item))
            return item if isinstance(item, int | complex) else float(item)
        kinds = set(map(type, item))
        if kinds <= {bool, int, float}:
            found.update(promotion.number_dtype(kind()) for kind in kinds)
            return item
        return [plain(each) for each in item]

    nested = plain(data)
    widest = functools.reduce(dtypes.promote_types, found) if found else None
    try:
        with np.errstate(all="ignore"):
            return np.asarray(nested, resolved("tensor", dtype, widest).numpy)
    except OverflowError as error:
        raise RuntimeError(
            f"tensor: a value cannot be converted without overflow: {error}"
        ) from None
    except ValueError as error:
        raise ValueError(f"tensor: the data is not a regular array of numbers: {error}") from None


def only_element(input: Tensor, kind: str) -> Any:
    if input.numel() != 1:
        raise ValueError(f"a tensor of shape {input._shape} cannot be converted to one {kind}")
    return input.item()


def as_tensor(data: Any, dtype: DType = None, device: DeviceLike = None) -> Tensor:
    """The data as a tensor, sharing its memory and history where that is possible."""
    if isinstance(data, np.ndarray) and (
        dtype is None or resolved("as_tensor", dtype).numpy == data.dtype
    ):
        return dispatch.moved(exchange.from_numpy(data), placing.located(device))
    if isinstance(data, core.Tensor):
        return data.to(device=device, dtype=resolved("as_tensor", dtype, data.dtype))
    return tensor(data, dtype=dtype, device=device)


def full(
    size: Sequence[int],
    fill_value: Number | Tensor,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    chosen = resolved("full", dtype, promotion.result_type(fill_value))
    value = _filled("full", arguments.new_shape("full", (size,)), fill_value, chosen)
    return fresh(value, device, requires_grad)


def scalar_tensor(
    s: Number | Tensor,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor without dimensions, of the default float type whatever the number is."""
    value = _filled("scalar_tensor", (), s, resolved("scalar_tensor", dtype))
    return made(value, device, requires_grad)


def zeros(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    value = _filled("zeros", shape_of("zeros", sizes, size), 0, resolved("zeros", dtype))
    return fresh(value, device, requires_grad)


def ones(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    value = _filled("ones", shape_of("ones", sizes, size), 1, resolved("ones", dtype))
    return fresh(value, device, requires_grad)


#: Zeros cost nothing when they are overwritten unread, and keep a careless program repeatable.
empty = zeros


def full_like(
    input: Tensor,
    fill_value: Number | Tensor,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: Format = Format.preserve_format,
) -> Tensor:
    chosen = resolved("full_like", dtype, input.dtype)
    value = _filled("full_like", input._shape, fill_value, chosen)
    layout = assembling.strides_for("full_like", input, memory_format)
    return made(value, beside(input, device), requires_grad, layout)


def zeros_like(
    input: Tensor,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: Format = Format.preserve_format,
) -> Tensor:
    if input._sparse is not None:
        nothing = sparse_layouts.zeros_like(input).to(device=device, dtype=dtype)
        return nothing.requires_grad_(requires_grad)
    return full_like(
        input,
        0,
        dtype=dtype,
        device=device,
        requires_grad=requires_grad,
        memory_format=memory_format,
    )


def ones_like(
    input: Tensor,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: Format = Format.preserve_format,
) -> Tensor:
    return full_like(
        input,
        1,
        dtype=dtype,
        device=device,
        requires_grad=requires_grad,
        memory_format=memory_format,
    )


empty_like = zeros_like


def new_full(
    input: Tensor,
    size: Sequence[int],
    fill_value: Number | Tensor,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """`full`, by default with this tensor's dtype and device."""
    if input._sparse is not None:
        dispatch.notice(input)  # which refuses it
    chosen, device = dtype or input.dtype, beside(input, device)
    return full(size, fill_value, dtype=chosen, device=device, requires_grad=requires_grad)


def new_zeros(
    input: Tensor,
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    shape = shape_of("new_zeros", sizes, size)
    return new_full(input, shape, 0, dtype=dtype, device=device, requires_grad=requires_grad)


new_empty = new_zeros


def new_tensor(
    input: Tensor,
    data: Any,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    chosen, device = dtype or input.dtype, beside(input, device)
    return tensor(data, dtype=chosen, device=device, requires_grad=requires_grad)


def new_ones(
    input: Tensor,
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    shape = shape_of("new_ones", sizes, size)
    return new_full(input, shape, 1, dtype=dtype, device=device, requires_grad=requires_grad)


def counting(name: str, dtype: DType, default: DType = None) -> dtypes.dtype:
    chosen = resolved(name, dtype, default)
    if chosen is dtypes.bool:
        raise NotImplementedError(f"{name}: cannot count in truth values")
    return chosen


def bound(name: str, value: Number | Tensor) -> Number:
    """One end of a range, as a Python number."""
    if not isinstance(value, core.Tensor):
        promotion.number_dtype(value)
        return value.item() if isinstance(value, np.generic) else value
    if value._shape:
        raise RuntimeError(f"{name}: a bound must have no dimensions, not shape {value._shape}")
    number: Number = value.item()
    return number


def arange(
    start: Number | Tensor = 0,
    end: Number | Tensor | None = None,
    step: Number | Tensor = 1,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """`start`, `start + step`, ... up to but without `end`. A lone argument is `end`."""
    given = (0, start, step) if end is None else (start, end, step)
    first, last, stride = [bound("arange", each) for each in given]
    natural = promotion.result_type(first, last, stride, 0)
    chosen = counting("arange", dtype, natural)
    if stride == 0 or not math.isfinite(last - first) or (last - first) * stride < 0:
        raise RuntimeError(f"arange: cannot go from {first} to {last} in steps of {stride}")
    exact = not natural.is_floating_point or chosen is dtypes.int64
    if exact and int(stride) == 0:
        raise ValueError(f"arange: a step of {stride} is zero as an integer")
    if exact:
        first, last, stride = int(first), int(last), int(stride)
    count = -((first - last) // stride) if exact else math.ceil(float((last - first) / stride))
    # Integers count from a whole start in whole steps.
    wide = dtypes.float64 if chosen.is_floating_point and not exact else dtypes.int64
    steps = Node().iota(arguments.count("arange", count)).cast(wide)
    steps = steps if exact and stride == 1 else steps * promotion.number_node(stride, wide)
    value = steps + promotion.number_node(first, wide)
    return fresh(value.cast(chosen), device, requires_grad)


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    rows, columns = arguments.new_shape("eye", (n, n if m is None else m))
    diagonal = Node().iota(rows, 1).equals(Node().iota(columns))
    return fresh(diagonal.cast(resolved("eye", dtype)), device, requires_grad)
