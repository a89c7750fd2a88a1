"""What the transform classes share."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar

from rushlight.engine.node import local
from rushlight.nn import Module
from rushlight.vision.transforms.functional import InterpolationMode


class Plain:
    """A transform that is no module, as some of torchvision's are not."""

    forward: Callable[..., Any]
    #: The attributes that `repr` shows.
    _shown: ClassVar[tuple[str, ...]] = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.extra_repr()})"

    def extra_repr(self) -> str:
        return self._described(self._shown)

    def _described(self, names: Sequence[str]) -> str:
        values = (getattr(self, name) for name in names)
        plain = (each.value if isinstance(each, InterpolationMode) else each for each in values)
        return ", ".join(f"{name}={value}" for name, value in zip(names, plain, strict=True))


class Transform(Plain, Module):
    """A transform that is a module. The end of its call is no place to cut a training step."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recording = local.recording
        recording.module_depth += 1
        try:
            return Module.__call__(self, *args, **kwargs)
        finally:
            recording.module_depth -= 1


def probability(name: str, p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"{name}: p must be from 0 to 1, not {p}")
    return p


def interval(name: str, what: str, given: Any) -> tuple[float, float]:
    """(least, most), as given."""
    if not isinstance(given, Sequence):
        raise TypeError(f"{name}: {what} must be a pair (least, most), not {given!r}")
    if len(given) != 2 or not given[0] <= given[1]:
        raise ValueError(f"{name}: {what} must be a pair (least, most), not {given!r}")
    return given[0], given[1]


def spread(name: str, what: str, given: Any, centre: float = 0.0) -> list[float]:
    """[least, most], for which one number may give the distance from a centre."""
    if isinstance(given, Real):
        if (distance := float(given)) < 0:
            raise ValueError(f"{name}: {what} must not be negative, but is {given}")
        return [centre - distance, centre + distance]
    return [float(each) for each in interval(name, what, given)]
