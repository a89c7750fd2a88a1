"""Layers that cut images into windows and put them together again."""

from __future__ import annotations

from rushlight.nn import functional as F
from rushlight.nn._arguments import PerAxis, listed_settings
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor

__all__ = ["Fold", "Unfold"]


class _Windowed(Module):
    def __init__(
        self, kernel_size: PerAxis, dilation: PerAxis = 1, padding: PerAxis = 0, stride: PerAxis = 1
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.dilation = dilation
        self.padding = padding
        self.stride = stride

    def extra_repr(self) -> str:
        return listed_settings(self, "kernel_size", "dilation", "padding", "stride")


class Unfold(_Windowed):
    """Maps `(N, C, H, W)` to `(N, C * KH * KW, L)`: a column for each of `Conv2d`'s L windows."""

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(_Windowed):
    """Adds `Unfold`'s columns back into images of `(N, C, *output_size)`."""

    def __init__(
        self,
        output_size: PerAxis,
        kernel_size: PerAxis,
        dilation: PerAxis = 1,
        padding: PerAxis = 0,
        stride: PerAxis = 1,
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return F.fold(input, self.output_size, *window)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}, {super().extra_repr()}"
