"""Types and helpers for the arguments that layers take."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias, TypeVar

from rushlight.tensor import metadata, placing, random

DeviceLike: TypeAlias = placing.DeviceLike
GeneratorLike: TypeAlias = random.Generator | None
MemoryFormatLike: TypeAlias = metadata.memory_format | None

PerAxis: TypeAlias = int | Sequence[int]
"""A number for each spatial axis, or one for all."""

_Number = TypeVar("_Number", bound=float)


def as_tuple(size: _Number | Iterable[_Number], rank: int) -> tuple[_Number, ...]:
    """Spell out a size, repeating a lone number `rank` times."""
    return tuple(size) if isinstance(size, Iterable) else (size,) * rank


def changed_settings(layer: object, **defaults: object) -> list[str]:
    """Return `name=value` for each attribute of `layer` that differs from its default."""
    return [
        f"{name}={value}"
        for name, default in defaults.items()
        if (value := getattr(layer, name)) != default
    ]


def listed_settings(layer: object, *names: str) -> str:
    """Return `name=value` for each of some attributes of `layer`, with commas between."""
    return ", ".join(f"{name}={getattr(layer, name)}" for name in names)
