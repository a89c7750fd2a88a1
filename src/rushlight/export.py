"""The description of a dynamic axis, for `onnx.export(dynamic_shapes=...)`."""

from __future__ import annotations

from typing import ClassVar

__all__ = ["Dim", "dims"]


class Dim:
    """An axis whose size may vary, between inclusive bounds. Axes of one name have one size.

    `Dim.DYNAMIC` varies without a name, `Dim.AUTO` varies if the model allows it, and `Dim.STATIC`
    keeps the example's size. The first two can be called with bounds.
    """

    AUTO: ClassVar[Hint]
    DYNAMIC: ClassVar[Hint]
    STATIC: ClassVar[Hint]

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        if not name.isidentifier():
            raise AssertionError(f"Dim: the name must be an identifier, not {name!r}")
        if max is not None and max <= (min or 0):
            raise AssertionError(f"Dim: max={max} must be greater than min={min or 0}")
        self.__name__, self.min, self.max = name, min or 0, max

    def __repr__(self) -> str:
        return f"Dim({self.__name__!r}, min={self.min}, max={self.max})"


class Hint(Dim):
    """One of `Dim`'s three constants."""

    def __call__(self, min: int | None = None, max: int | None = None) -> Hint:
        return Hint(self.__name__, min=min, max=max)

    def __repr__(self) -> str:
        return f"Dim.{self.__name__}"


Dim.AUTO, Dim.DYNAMIC, Dim.STATIC = Hint("AUTO"), Hint("DYNAMIC"), Hint("STATIC")


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    return tuple(Dim(name, min=min, max=max) for name in names)
