"""Pooling to a given size. Each layer takes `(N, C, *size)`, with `N` optional."""

from __future__ import annotations

from typing import Any, ClassVar

from rushlight.nn._arguments import PerAxis, as_tuple, listed_settings
from rushlight.nn.functional.adaptive_pooling import (
    OutputSize,
    Ratios,
    adaptive_maxima,
    adaptive_means,
    fractional_maxima,
)
from rushlight.nn.modules.module import Module
from rushlight.tensor import Tensor

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "FractionalMaxPool2d",
    "FractionalMaxPool3d",
]


class _AdaptiveAvgPoolNd(Module):
    _rank: ClassVar[int]

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_means(
            f"adaptive_avg_pool{self._rank}d", input, self.output_size, self._rank
        )

    def extra_repr(self) -> str:
        return listed_settings(self, "output_size")


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """`AdaptiveAvgPool2d` for `(N, C, L)`."""

    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """The means of windows chosen to give `(H', W') = output_size`, where None keeps a size.

    Output row `i` covers input rows `floor(i * H / H')` up to `ceil((i + 1) * H / H')`.
    """

    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """`AdaptiveAvgPool2d` for `(N, C, D, H, W)`."""

    _rank = 3


class _AdaptiveMaxPoolNd(Module):
    _rank: ClassVar[int]

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        return adaptive_maxima(self._rank, input, self.output_size, self.return_indices)

    def extra_repr(self) -> str:
        return listed_settings(self, "output_size")


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """`AdaptiveMaxPool2d` for `(N, C, L)`."""

    _rank = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """The maxima of `AdaptiveAvgPool2d`'s windows, and with `return_indices` their positions."""

    _rank = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """`AdaptiveMaxPool2d` for `(N, C, D, H, W)`."""

    _rank = 3


class _FractionalMaxPoolNd(Module):
    _rank: ClassVar[int]
    _random_samples: Tensor | None

    def __init__(
        self,
        kernel_size: PerAxis,
        output_size: PerAxis | None = None,
        output_ratio: Ratios | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size = as_tuple(kernel_size, self._rank)
        self.output_size = None if output_size is None else as_tuple(output_size, self._rank)
        self.output_ratio = None if output_ratio is None else as_tuple(output_ratio, self._rank)
        self.return_indices = return_indices
        self.register_buffer("_random_samples", _random_samples)
        name = type(self).__name__
        if (output_size is None) == (output_ratio is None):
            raise ValueError(f"{name}: give either output_size or output_ratio")
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"{name}: output_ratio must lie between 0 and 1, not {output_ratio}")

    def forward(self, input: Tensor) -> Any:
        sizes = self.kernel_size, self.output_size, self.output_ratio
        return fractional_maxima(
            self._rank, input, *sizes, self.return_indices, self._random_samples
        )


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """Max pooling that shrinks by any ratio, after Graham's "Fractional Max-Pooling".

    The result has `output_size`, or `output_ratio` times the input's size. Windows start at even
    steps from a random shift, which each call draws for each channel of each image.
    """

    _rank = 2


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """`FractionalMaxPool2d` for `(N, C, D, H, W)`."""

    _rank = 3
