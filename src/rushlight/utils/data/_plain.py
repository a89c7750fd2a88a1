"""Write a state in JSON's values alone, so that it comes back with the same types.

What JSON lacks becomes `{"$": [kind, ...]}`.
"""

from __future__ import annotations

import base64
import math
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, dispatch, exchange

_TAG = "$"
_AS_THEY_ARE = frozenset([type(None), bool, int, str])
_COLLECTIONS = {each.__name__: each for each in (tuple, set, frozenset)}


def encode(value: Any) -> Any:
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, list):
        return value[:] if _AS_THEY_ARE.issuperset(map(type, value)) else list(map(encode, value))
    if isinstance(value, dict) and _TAG not in value and all(type(key) is str for key in value):
        return {key: encode(each) for key, each in value.items()}
    if type(value) is float and math.isfinite(value):
        return value
    return {_TAG: _tagged(value)}


def _tagged(value: Any) -> list[Any]:
    if type(value) in _COLLECTIONS.values():
        return [type(value).__name__, encode(list(value))]
    if type(value) is float:
        return ["float", repr(value)]
    if type(value) is bytes:
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, dict):
        return ["dict", [[encode(key), encode(each)] for key, each in value.items()]]
    if isinstance(value, Tensor):
        return ["tensor", value.dtype.name, *_elements(dispatch.peek(value))]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcSU":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return [kind, value.dtype.str, *_elements(np.asarray(value))]
    raise TypeError(
        f"a {type(value).__name__} cannot be saved; a state may hold numbers, strings, bytes, "
        "arrays and tensors, in lists, tuples, sets and dicts"
    )


def _elements(array: Array) -> list[Any]:
    return [list(array.shape), base64.b64encode(array.tobytes()).decode()]


def decode(plain: Any) -> Any:
    if isinstance(plain, list):
        return list(map(decode, plain))
    if not isinstance(plain, dict):
        return plain
    if _TAG not in plain:
        return {key: decode(each) for key, each in plain.items()}
    match plain[_TAG]:
        case [str(kind), list(items)] if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](decode(items))
        case ["float", text]:
            return float(text)
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["dict", pairs]:
            return {decode(key): decode(each) for key, each in pairs}
        case ["tensor", str(name), shape, text]:
            if isinstance(dtype := getattr(dtypes, name, None), dtypes.dtype):
                return exchange.adopted(_array(dtype.numpy, shape, text))
        case ["array", *parts]:
            return _array(*parts)
        case ["scalar", *parts]:
            return _array(*parts)[()]
    raise ValueError(f"{str(plain)[:80]} stands for no value")


def _array(dtype: Any, shape: list[int], text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy()
