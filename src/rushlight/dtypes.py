"""Element types, and the rule by which two of them meet."""

import builtins
from typing import Any, Literal

import numpy as np

Kind = Literal["bool", "unsigned", "signed", "float"]
Number = builtins.bool | int | float

_BY_NUMPY: dict[np.dtype[Any], "dtype"] = {}


class dtype:
    """The type of a tensor's elements. There is one object for each, so compare with `is`."""

    __slots__ = ("is_floating_point", "is_signed", "itemsize", "kind", "name", "numpy", "rank")

    is_complex = False

    def __init__(self, name: str, kind: Kind) -> None:
        self.name = name
        self.kind = kind
        self.numpy: np.dtype[Any] = np.dtype(name)
        self.itemsize = self.numpy.itemsize
        self.is_floating_point = kind == "float"
        self.is_signed = kind in ("signed", "float")
        #: Truth values, integers and floats are ranks 0, 1 and 2 of type promotion.
        self.rank = {"bool": 0, "unsigned": 1, "signed": 1, "float": 2}[kind]
        _BY_NUMPY[self.numpy] = self

    def __repr__(self) -> str:
        return f"rushlight.{self.name}"

    def __reduce__(self) -> str:
        return self.name


bool = dtype("bool", "bool")
uint8 = dtype("uint8", "unsigned")
int32 = dtype("int32", "signed")
int64 = dtype("int64", "signed")
float32 = dtype("float32", "float")
float64 = dtype("float64", "float")


def from_numpy(numpy_dtype: np.dtype[Any]) -> dtype:
    """Our name for a NumPy element type."""
    try:
        return _BY_NUMPY[numpy_dtype]
    except KeyError:
        known = ", ".join(each.name for each in _BY_NUMPY.values())
        raise TypeError(
            f"cannot convert an array of type {numpy_dtype}: the supported types are {known}, "
            "in native byte order; convert it with astype() first"
        ) from None


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The narrowest type that can stand for both."""
    if not isinstance(type1, dtype) or not isinstance(type2, dtype):
        raise TypeError(f"promote_types: expected two dtypes, got {type1!r} and {type2!r}")
    return max(type1, type2, key=lambda each: (each.rank, each.itemsize))


def bounds(of: dtype) -> tuple[Number, Number]:
    """The least and the greatest value of a type, infinities included."""
    if of.is_floating_point:
        return -np.inf, np.inf
    if of is bool:
        return False, True
    limits = np.iinfo(of.numpy)
    return int(limits.min), int(limits.max)
