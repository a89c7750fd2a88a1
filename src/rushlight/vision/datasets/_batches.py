"""Read CIFAR's pickles, which hold plain data and arrays of bytes, without running code."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np

from rushlight.io._errors import shown
from rushlight.serialization._restricted import Unpickler


class _Draft:
    """Stands for a NumPy object, which a pickle first makes and then gives its state."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def array(self) -> Any:
        _, shape, element, is_fortran, content = self.state
        if element.arguments[0] != "u1":
            raise ValueError(f"an array holds {shown(element.arguments[0])}, not bytes")
        raw = content.encode("latin-1") if isinstance(content, str) else content
        return np.frombuffer(raw, np.uint8).reshape(shape, order="F" if is_fortran else "C")


_NUMPY = ("ndarray", "dtype", "core.multiarray._reconstruct", "_core.multiarray._reconstruct")


class _Reader(Unpickler):
    def _find(self, name: str) -> object:
        if name.startswith("numpy.") and name.removeprefix("numpy.") in _NUMPY:
            return _Draft
        if name == "_codecs.encode":  # how protocol 2 spells bytes
            return super()._find(name)
        raise UnpicklingError(f"it uses {shown(name)}, which no CIFAR file does")

    def _call(self, function: Any, arguments: Any) -> object:
        return _Draft(*arguments) if function is _Draft else super()._call(function, arguments)

    def _build(self, target: Any, state: Any) -> None:
        if not isinstance(target, _Draft):
            raise TypeError(f"the attributes of a {type(target).__name__} may not be set")
        target.state = state


def read_batch(path: Path) -> dict[str, Any]:
    """The dictionary in a file. Its arrays are read-only."""
    try:
        with path.open("rb") as file:
            batch = _Reader(lambda _: None, "latin-1").load(file)
        return {
            key: value.array() if isinstance(value, _Draft) else value
            for key, value in batch.items()
        }
    except (UnpicklingError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise RuntimeError(f"{path} is not a CIFAR file: {error}") from None
