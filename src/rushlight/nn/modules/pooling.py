"""Pooling. Each layer maps `(N, C, *size)` to `(N, C, *size')`, with `N` optional."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from rushlight.nn._arguments import PerAxis, as_tuple, listed_settings
from rushlight.nn.functional._pooling import avg_pool, lp_pool, max_pool, max_unpool
from rushlight.nn.modules.adaptive_pooling import *  # noqa: F403  # PyTorch has them here
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor

__all__ = [
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class _MaxPoolNd(Module):
    _rank: ClassVar[int]

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return max_pool(self._rank, input, *window, self.ceil_mode, self.return_indices)

    def extra_repr(self) -> str:
        return listed_settings(self, "kernel_size", "stride", "padding", "dilation", "ceil_mode")


class MaxPool1d(_MaxPoolNd):
    """`MaxPool2d` for `(N, C, L)`."""

    _rank = 1


class MaxPool2d(_MaxPoolNd):
    """The largest value in each window, with padding counted as minus infinity.

        H' = (H + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `stride` defaults to `kernel_size`, and `ceil_mode` rounds the division up. `return_indices`
    also returns where each maximum lies in its flattened `H * W` plane.
    """

    _rank = 2


class MaxPool3d(_MaxPoolNd):
    """`MaxPool2d` for `(N, C, D, H, W)`."""

    _rank = 3


class _MaxUnpoolNd(Module):
    _rank: ClassVar[int]

    def __init__(
        self, kernel_size: PerAxis, stride: PerAxis | None = None, padding: PerAxis = 0
    ) -> None:
        super().__init__()
        self.kernel_size = as_tuple(kernel_size, self._rank)
        self.stride = as_tuple(kernel_size if stride is None else stride, self._rank)
        self.padding = as_tuple(padding, self._rank)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return max_unpool(self._rank, input, indices, *window, output_size)

    def extra_repr(self) -> str:
        return listed_settings(self, "kernel_size", "stride", "padding")


class MaxUnpool1d(_MaxUnpoolNd):
    """`MaxUnpool2d` for `(N, C, L)`."""

    _rank = 1


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts maxima back at the indices that `MaxPool2d` returned, with zeros between them.

        H' = (H - 1) * stride - 2 * padding + kernel_size

    Several sizes pool to the same one, so a call may give the original as `output_size`.
    """

    _rank = 2


class MaxUnpool3d(_MaxUnpoolNd):
    """`MaxUnpool2d` for `(N, C, D, H, W)`."""

    _rank = 3


class _AvgPoolNd(Module):
    _rank: ClassVar[int]

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return avg_pool(self._rank, input, *window, self.count_include_pad, self.divisor_override)

    def extra_repr(self) -> str:
        return listed_settings(self, "kernel_size", "stride", "padding")


class AvgPool1d(_AvgPoolNd):
    """`AvgPool2d` for `(N, C, L)`."""

    _rank = 1

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        kernel = as_tuple(kernel_size, 1)
        steps = kernel if stride is None else as_tuple(stride, 1)
        super().__init__(kernel, steps, as_tuple(padding, 1), ceil_mode, count_include_pad)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window.

        H' = (H + 2 * padding - kernel_size) // stride + 1

    `stride` defaults to `kernel_size`, and `ceil_mode` rounds the division up. Padding counts
    towards a window's size if `count_include_pad`; `divisor_override` replaces that size.
    """

    _rank = 2


class AvgPool3d(_AvgPoolNd):
    """`AvgPool2d` for `(N, C, D, H, W)`."""

    _rank = 3


class _LPPoolNd(Module):
    _rank: ClassVar[int]

    def __init__(
        self,
        norm_type: float,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type = norm_type
        self.kernel_size = kernel_size
        self.stride = stride
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.ceil_mode
        return lp_pool(self._rank, input, float(self.norm_type), *window)

    def extra_repr(self) -> str:
        return listed_settings(self, "norm_type", "kernel_size", "stride", "ceil_mode")


class LPPool1d(_LPPoolNd):
    """`LPPool2d` for `(N, C, L)`."""

    _rank = 1


class LPPool2d(_LPPoolNd):
    """`sum(x ** p) ** (1 / p)` over each window, for `p = norm_type`. Sizes are `AvgPool2d`'s."""

    _rank = 2


class LPPool3d(_LPPoolNd):
    """`LPPool2d` for `(N, C, D, H, W)`."""

    _rank = 3
