"""PyTorch's older spellings, in which a dtype and a kind of device make a type: `LongTensor`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rushlight import dtypes
from rushlight.graph.placement import HOST
from rushlight.settings import settings
from rushlight.tensor import core, factories, metadata, placing
from rushlight.tensor.placing import DeviceLike
from rushlight.tensor.sparse import construction

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor

_DTYPES = {
    "BoolTensor": dtypes.bool,
    "ByteTensor": dtypes.uint8,
    "CharTensor": dtypes.int8,
    "ShortTensor": dtypes.int16,
    "IntTensor": dtypes.int32,
    "LongTensor": dtypes.int64,
    "HalfTensor": dtypes.float16,
    "BFloat16Tensor": dtypes.bfloat16,
    "FloatTensor": dtypes.float32,
    "DoubleTensor": dtypes.float64,
    "ComplexFloatTensor": dtypes.complex64,
    "ComplexDoubleTensor": dtypes.complex128,
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
#: Where `Tensor(...)` makes tensors. Only `set_default_tensor_type` moves it.
_default_backend = HOST


class TensorType(type):
    """Calling such a type gives a plain `Tensor`, which `isinstance` then recognises."""

    dtype: dtypes.dtype
    _backend: str
    layout: metadata.layout

    def __call__(
        cls, *data: Any, size: Sequence[int] | None = None, device: DeviceLike = None
    ) -> Tensor:
        if cls.is_sparse:
            return _sparse(cls, *data, *([] if size is None else [size]), device=device)
        return _constructed(cls.dtype, placing.device(cls._backend), data, size, device)

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, core.Tensor)
            and instance.dtype is cls.dtype
            and instance.layout is cls.layout
            and instance.device.type == cls._backend
        )

    @property
    def is_cuda(cls) -> bool:
        return cls._backend == "cuda"

    @property
    def is_sparse(cls) -> bool:
        return cls.layout is metadata.layout.sparse_coo


@functools.cache
def tensor_type(name: str) -> TensorType:
    """The type of a name such as `LongTensor`, `cuda.LongTensor` or `sparse.LongTensor`."""
    path, _, own = name.rpartition(".")
    is_sparse = path == "sparse"
    members = {
        "dtype": _DTYPES[own],
        "layout": metadata.layout.sparse_coo if is_sparse else metadata.layout.strided,
        "_backend": HOST if is_sparse else path or HOST,
        "__module__": f"rushlight.{path}".removesuffix("."),
    }
    return TensorType(own, (), members)


def _sparse(kind: TensorType, *data: Any, device: DeviceLike) -> Tensor:
    """From indices, values and perhaps a shape, or of zeros. The values keep their own dtype."""
    if data and isinstance(data[0], core.Tensor):
        return construction.sparse_coo_tensor(*data, device=device)
    size = factories.shape_of(kind.__name__, data or (0,), None)
    return construction.sparse_coo_tensor(size=size, dtype=kind.dtype, device=device)


def _constructed(
    dtype: dtypes.dtype,
    home: placing.device,
    data: Sequence[Any],
    size: Sequence[int] | None,
    device: DeviceLike,
) -> Tensor:
    """Integers are a shape, a sequence holds values, and a tensor or an array is shared."""
    place = home if device is None else placing.device(device)
    if place.type != home.type:
        raise RuntimeError(f"this constructor makes tensors on {home.type}, not {place}; use to()")
    if len(data) != 1 or size is not None or isinstance(data[0], int | np.integer | metadata.Size):
        if any(isinstance(each, bool) for each in data):
            raise TypeError("a size must be an integer, not a truth value")
        sizes = data if data or size is not None else (0,)
        return factories.empty(*sizes, size=size, dtype=dtype, device=place)
    (source,) = data
    if isinstance(source, core.Tensor):
        if (source.dtype, source.device.type) != (dtype, home.type):
            raise TypeError(
                f"expected a tensor of {dtype} on {home.type}, not of {source.dtype} on "
                f"{source.device}; convert it with to()"
            )
        return source.view(source._shape)
    if not isinstance(source, Sequence) and not factories.is_like_array(source):
        raise TypeError(f"the data must be a sequence, not a {type(source).__name__}; use tensor()")
    return factories.as_tensor(source, dtype, place)


def of_default_type(data: Sequence[Any], size: Sequence[int] | None, device: DeviceLike) -> Tensor:
    """What `Tensor(...)` makes. It alone takes a tensor of any type."""
    if len(data) == 1 and isinstance(data[0], core.Tensor):
        return new(data[0], *data, size=size, device=device)
    home = placing.device(_default_backend)
    return _constructed(metadata.get_default_dtype(), home, data, size, device)


def new(
    input: Tensor, *data: Any, size: Sequence[int] | None = None, device: DeviceLike = None
) -> Tensor:
    """`Tensor(...)` with this tensor's dtype and device."""
    return _constructed(input.dtype, input.device, data, size, device)


def type_(
    input: Tensor, dtype: dtypes.dtype | type | str | None = None, non_blocking: bool = False
) -> Any:
    """The tensor converted to a type or dtype, or without one the name of its type.

    That name starts with `torch.`, since it is what scripts compare it with.
    """
    if dtype is None:
        backend = "" if input.is_cpu else f"{input.device.type}."
        return f"torch.{backend}{'sparse.' if input.is_sparse else ''}{_NAMES[input.dtype]}"
    if isinstance(dtype, dtypes.dtype):
        return input.to(dtype)
    wanted = _meant(dtype)
    if wanted.is_sparse and not input.is_sparse:
        raise RuntimeError("type: cannot make a dense tensor sparse; use to_sparse()")
    stays = input.device.type == wanted._backend
    return input.to(input.device if stays else wanted._backend, wanted.dtype)


def typename(obj: object, /) -> str:
    """A tensor's `type()`, or the full name of a class, a function or any other object's class."""
    if isinstance(obj, core.Tensor):
        return str(type_(obj))
    name = getattr(obj, "__qualname__", type(obj).__qualname__)
    module = getattr(obj, "__module__", None)
    return name if module in (None, "builtins") else f"{module}.{name}"


def _meant(given: object) -> TensorType:
    if isinstance(given, TensorType):
        return given
    if not isinstance(given, str | type):
        raise TypeError(f"expected a tensor type such as FloatTensor, or its name, not {given!r}")
    package, _, name = str(given).partition(".")
    if given is core.Tensor or (package in ("torch", "rushlight") and name == "Tensor"):
        return tensor_type(f"{_default_backend}.{_NAMES[metadata.get_default_dtype()]}")
    if package not in ("torch", "rushlight") or name.rpartition(".")[2] not in _DTYPES:
        raise ValueError(f"{given!r} is no tensor type; one is 'torch.FloatTensor'")
    return tensor_type(name)


def set_default_tensor_type(t: type | str, /) -> None:
    """Set the default dtype and the default device, for all threads."""
    global _default_backend
    wanted = _meant(t)
    placing.located(wanted._backend)
    metadata.set_default_dtype(wanted.dtype)
    settings.default_device = _default_backend = wanted._backend
