"""Layers that pad the last one to three axes.

`padding` is one width for every side, or `(before, after)` for each axis, the last one first.
"""

from __future__ import annotations

from typing import ClassVar

from rushlight.nn._arguments import PerAxis, as_tuple, listed_settings
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor
from rushlight.tensor.padding import pad

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _PadNd(Module):
    _rank: ClassVar[int]
    _mode: ClassVar[str]

    def __init__(self, padding: PerAxis) -> None:
        super().__init__()
        self.padding = as_tuple(padding, 2 * self._rank)

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    def __init__(self, padding: PerAxis, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, value=self.value)

    def extra_repr(self) -> str:
        return listed_settings(self, "padding", "value")


class _ZeroPadNd(_ConstantPadNd):
    def __init__(self, padding: PerAxis) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


class _ReflectionPadNd(_PadNd):
    _mode = "reflect"


class _ReplicationPadNd(_PadNd):
    _mode = "replicate"


class _CircularPadNd(_PadNd):
    _mode = "circular"

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim - self._rank not in (1, 2):
            raise ValueError(
                f"{type(self).__name__}: expected {self._rank + 1} or {self._rank + 2} "
                f"dimensions, got {input._shape}"
            )
        return super().forward(input)


class ConstantPad1d(_ConstantPadNd):
    """Pads the last axis with `value`."""

    _rank = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads the last two axes with `value`."""

    _rank = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads the last three axes with `value`."""

    _rank = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pads the last axis with zeros."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pads the last two axes with zeros."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pads the last three axes with zeros."""


class ReflectionPad1d(_ReflectionPadNd):
    """Pads the last axis by mirroring about the end elements."""

    _rank = 1


class ReflectionPad2d(_ReflectionPadNd):
    """Pads the last two axes by mirroring about the end elements."""

    _rank = 2


class ReflectionPad3d(_ReflectionPadNd):
    """Pads the last three axes by mirroring about the end elements."""

    _rank = 3


class ReplicationPad1d(_ReplicationPadNd):
    """Pads the last axis by repeating the end elements."""

    _rank = 1


class ReplicationPad2d(_ReplicationPadNd):
    """Pads the last two axes by repeating the end elements."""

    _rank = 2


class ReplicationPad3d(_ReplicationPadNd):
    """Pads the last three axes by repeating the end elements."""

    _rank = 3


class CircularPad1d(_CircularPadNd):
    """Pads the last axis by continuing from the other end."""

    _rank = 1


class CircularPad2d(_CircularPadNd):
    """Pads the last two axes by continuing from the other end."""

    _rank = 2


class CircularPad3d(_CircularPadNd):
    """Pads the last three axes by continuing from the other end."""

    _rank = 3
