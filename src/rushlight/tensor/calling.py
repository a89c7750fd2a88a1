"""What PyTorch's argument parser does for every op: aliases, `out` and its like, type checks.

Ops are plain functions that declare only their own parameters. The public name adds the rest, so
calls between ops, and most methods, pay nothing for it.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Container
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from rushlight.tensor import core, metadata, outputs

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

#: Importing a submodule binds its name in the package, and these are not for users.
_INTERNAL = (
    "caching",
    "compiler",
    "dtypes",
    "engine",
    "errors",
    "graph",
    "ir",
    "scanning",
    "trees",
)
#: NumPy's keywords, and those of PyTorch's overloads where one parameter serves them all.
_SYNONYMS = {
    "axis": "dim",
    "keepdims": "keepdim",
    **dict.fromkeys(("sections", "indices", "tensor_indices_or_sections"), "indices_or_sections"),
}
#: Keywords that are not built, each with the one value besides None that asks for nothing.
_UNBUILT = {
    "names": None,
    "layout": metadata.layout.strided,
    "memory_format": metadata.memory_format.contiguous_format,
}


def _translated(name: str, keywords: dict[str, Any], known: Container[str]) -> dict[str, Any]:
    """The keywords as the op declares them. What remains unknown is Python's to refuse."""
    result = {}
    for key, value in keywords.items():
        if key in known:
            result[key] = value
        elif key in _UNBUILT:
            if value is not None and value is not _UNBUILT[key]:
                raise NotImplementedError(f"{name}: the option {key} is not supported yet")
        elif key != "pin_memory" or "device" not in known:
            ours = _SYNONYMS.get(key, key)
            result[ours if ours in known and ours not in keywords else key] = value
    return result


def _not_a_tensor(name: str, parameter: str, value: object) -> TypeError:
    return TypeError(f"{name}: {parameter} must be a tensor, not {type(value).__name__}")


def public(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """The op as users call it. It shows the op's own signature."""
    # From the code, since `inspect.signature` for every op would add a tenth to the import.
    declared = inspect.unwrap(function)
    code, annotations = declared.__code__, declared.__annotations__
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    known = frozenset(parameters)
    tensors = {key for key in parameters if annotations.get(key) == "Tensor"}
    places = [(key, n) for n, key in enumerate(parameters[: code.co_argcount]) if key in tensors]

    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> _Result:
        for key, position in places:
            if position < len(args) and not isinstance(args[position], core.Tensor):
                raise _not_a_tensor(checked.__name__, key, args[position])
        if keywords:
            out = None
            if not known.issuperset(keywords):
                out = None if "out" in known else keywords.pop("out", None)
                keywords = _translated(checked.__name__, keywords, known)
            for key, value in keywords.items():
                if key in tensors and not isinstance(value, core.Tensor):
                    raise _not_a_tensor(checked.__name__, key, value)
            if out is not None:
                keywords = outputs.implied(checked.__name__, out, keywords, known)
                return outputs.deliver(checked.__name__, function(*args, **keywords), out)
        return function(*args, **keywords)

    return checked


def publish(namespace: dict[str, Any]) -> None:
    """Replace the tensor ops that a module exports with their public forms.

    A module without `__all__` gets one with all its names that have no underscore in front.
    """
    names = (name for name in namespace if not name.startswith("_") and name not in _INTERNAL)
    for name in namespace.setdefault("__all__", sorted(names)):
        op = namespace[name]
        if isinstance(op, FunctionType) and op.__module__.startswith(f"{__package__}."):
            exported = namespace[name] = public(op)
            # Pickle finds a function by these.
            exported.__module__ = namespace["__name__"]
            exported.__name__ = exported.__qualname__ = name
