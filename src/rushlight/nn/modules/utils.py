"""Helpers that programs import from PyTorch's module of this name, private though most look."""

from collections.abc import Callable, Iterable, MutableMapping, Sequence
from typing import Any

from rushlight.nn._arguments import as_tuple

__all__ = ["consume_prefix_in_state_dict_if_present"]


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    """A function that repeats a lone value `n` times, and makes a tuple of several."""

    def spelt_out(x: Any | Iterable[Any]) -> tuple[Any, ...]:
        return as_tuple(x, n)

    spelt_out.__name__ = name
    return spelt_out


_single = _ntuple(1, "_single")
_pair = _ntuple(2, "_pair")
_triple = _ntuple(3, "_triple")
_quadruple = _ntuple(4, "_quadruple")


def _reverse_repeat_tuple(t: Sequence[int], n: int) -> tuple[int, ...]:
    """Each element `n` times, the last first: a convolution's padding as `pad` takes it."""
    return sum(((each,) * n for each in t[::-1]), ())


def consume_prefix_in_state_dict_if_present(
    state_dict: MutableMapping[str, Any], prefix: str
) -> None:
    """Take a prefix, such as a wrapper's "module.", off the keys that have it, in place."""
    _take_off(prefix, state_dict)
    if (metadata := getattr(state_dict, "_metadata", None)) is not None:
        # Its keys are the modules' paths, which do not end in a dot.
        if (wrapped := prefix.removesuffix(".")) in metadata:
            metadata[""] = metadata.pop(wrapped)
        _take_off(prefix, metadata)


def _take_off(prefix: str, entries: MutableMapping[str, Any]) -> None:
    keys = [key for key in entries if key.startswith(prefix)]
    entries.update({key.removeprefix(prefix): entries.pop(key) for key in keys})
