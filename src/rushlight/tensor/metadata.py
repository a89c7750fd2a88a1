"""The small objects that describe a tensor: its size, device, layout and default dtype."""

from __future__ import annotations

import enum
import math
from typing import Any, SupportsIndex

from rushlight import dtypes


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if isinstance(key, slice) else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __mul__(self, count: SupportsIndex) -> Size:
        return Size(tuple.__mul__(self, count))

    def __repr__(self) -> str:
        return f"rushlight.Size({list(self)})"


_PLANNED_DEVICES = ("cuda", "opencl", "mps", "xpu", "meta")


class device:
    """Where a tensor lives. Only `cpu` can hold tensors so far."""

    __slots__ = ("index", "type")

    def __init__(self, type: str | device, index: int | None = None) -> None:
        name, colon, number = str(type).partition(":")
        if name not in ("cpu", *_PLANNED_DEVICES) or (colon and not number.isdecimal()):
            raise RuntimeError(f"device: cannot understand {type!r}; try 'cpu'")
        self.type: str = name
        self.index: int | None = int(number) if colon else index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


CPU = device("cpu")
DeviceLike = device | str | int | None


def require_cpu(name: str, where: DeviceLike) -> None:
    if where is not None and (isinstance(where, int) or device(where).type != "cpu"):
        raise NotImplementedError(f"{name}: device={where!r} is not supported; use 'cpu'")


class _Named(enum.Enum):
    def __repr__(self) -> str:
        return f"rushlight.{self.name}"

    __str__ = __repr__


class memory_format(_Named):
    """The strides that a tensor reports. How it is really stored is up to the compiler."""

    contiguous_format = enum.auto()
    channels_last = enum.auto()
    preserve_format = enum.auto()


class layout(_Named):  # noqa: N801
    strided = enum.auto()
    sparse_coo = enum.auto()


_default_dtype = dtypes.float32


def get_default_dtype() -> dtypes.dtype:
    return _default_dtype


def set_default_dtype(d: dtypes.dtype, /) -> None:
    """Set the type that Python floats become."""
    global _default_dtype
    if not isinstance(d, dtypes.dtype) or not d.is_floating_point:
        raise TypeError(f"set_default_dtype: {d!r} is not a floating-point type")
    _default_dtype = d
