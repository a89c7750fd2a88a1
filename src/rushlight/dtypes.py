"""Element types, and the rule by which two of them meet."""

from __future__ import annotations

import builtins
import functools
from typing import Any, Literal

import numpy as np

Kind = Literal["bool", "unsigned", "signed", "float", "complex"]
Number = builtins.bool | int | float

_BY_NAME: dict[str, dtype] = {}


class dtype:
    """The type of a tensor's elements. There is one object for each, so compare with `is`."""

    itemsize: int
    is_floating_point: builtins.bool
    is_complex: builtins.bool
    is_signed: builtins.bool

    def __init__(
        self, name: str, kind: Kind, itemsize: int, computed_as: dtype | None = None
    ) -> None:
        self.name, self.kind, self.itemsize = name, kind, itemsize
        #: What kernels compute in: a wider float for a narrow one, or a complex one's parts.
        self.computed_as: dtype = computed_as or self
        self.is_floating_point, self.is_complex = kind == "float", kind == "complex"
        #: Whether it can have a gradient.
        self.is_inexact = kind in ("float", "complex")
        self.is_signed = kind not in ("bool", "unsigned")
        #: Truth values, integers, floats and complex numbers are the ranks of type promotion.
        self.rank = {"bool": 0, "unsigned": 1, "signed": 1, "float": 2, "complex": 3}[kind]
        if hasattr(np, name):
            self.numpy = np.dtype(name)
        _BY_NAME[name] = self

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """NumPy lacks some types. The package that adds them is loaded when one is first used."""
        import ml_dtypes

        added: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name))
        return added

    def __repr__(self) -> str:
        return f"rushlight.{self.name}"

    def __reduce__(self) -> str:
        return self.name

    def to_real(self) -> dtype:
        return self.computed_as if self.is_complex else self

    def to_complex(self) -> dtype:
        if not self.is_inexact:
            raise RuntimeError(f"to_complex: {self} has no complex counterpart")
        return promote_types(self, complex64)


bool = dtype("bool", "bool", 1)
uint8 = dtype("uint8", "unsigned", 1)
int8 = dtype("int8", "signed", 1)
int16 = dtype("int16", "signed", 2)
int32 = dtype("int32", "signed", 4)
int64 = dtype("int64", "signed", 8)
float32 = dtype("float32", "float", 4)
float64 = dtype("float64", "float", 8)
float16 = dtype("float16", "float", 2, computed_as=float32)
bfloat16 = dtype("bfloat16", "float", 2, computed_as=float32)
complex64 = dtype("complex64", "complex", 8, computed_as=float32)
complex128 = dtype("complex128", "complex", 16, computed_as=float64)


def named(name: str) -> dtype:
    return _BY_NAME[name]


@functools.cache
def from_numpy(numpy_dtype: np.dtype[Any]) -> dtype:
    """Our name for a NumPy element type."""
    if numpy_dtype.name not in _BY_NAME or not numpy_dtype.isnative:
        raise TypeError(
            f"cannot convert an array of type {numpy_dtype}: the supported types are "
            f"{', '.join(_BY_NAME)}, in native byte order; convert it with astype() first"
        )
    return _BY_NAME[numpy_dtype.name]


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The narrowest type that can stand for both."""
    if not isinstance(type1, dtype) or not isinstance(type2, dtype):
        raise TypeError(f"promote_types: expected two dtypes, got {type1!r} and {type2!r}")
    return _promoted(type1, type2)


@functools.cache
def _promoted(type1: dtype, type2: dtype) -> dtype:
    low, high = sorted((type1, type2), key=lambda each: (each.rank, each.itemsize))
    if high is complex64 and low is float64:
        return complex128
    if low is not high and (low.rank, low.itemsize) == (high.rank, high.itemsize):
        # Neither holds the other, as with uint8 and int8.
        wider = (x for x in _BY_NAME.values() if x.rank == high.rank and x.is_signed)
        return next(each for each in wider if each.itemsize == 2 * high.itemsize)
    return high


@functools.cache
def bounds(of: dtype) -> tuple[Number, Number]:
    """The least and the greatest value of a type, infinities included."""
    if of.is_inexact:
        return -np.inf, np.inf
    if of is bool:
        return False, True
    limits = np.iinfo(of.numpy)
    return int(limits.min), int(limits.max)


@functools.cache
def float_limits(of: dtype) -> Any:
    """NumPy's `finfo` of a float type, or of a complex type's parts."""
    if hasattr(np, of.name):
        return np.finfo(of.numpy)
    import ml_dtypes

    return ml_dtypes.finfo(of.numpy)  # type: ignore[no-untyped-call]
