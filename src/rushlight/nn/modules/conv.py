"""Convolution and transposed convolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rushlight.dtypes import dtype as DType
from rushlight.graph.convolution import Geometry
from rushlight.nn._arguments import DeviceLike, PerAxis, as_tuple, changed_settings
from rushlight.nn.functional.convolution import convolve, named_padding, spread
from rushlight.nn.modules.linear import init_affine
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, empty
from rushlight.tensor.padding import pad

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The settings and parameters of every convolution. Programs test for it and subclass it."""

    bias: Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: str | tuple[int, ...],
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.transposed = transposed
        self.output_padding = output_padding
        self.groups = groups
        self.padding_mode = padding_mode
        self._check_settings()
        # Programs read and set this, under PyTorch's name for it.
        self._reversed_padding_repeated_twice = self._padding_for_pad()

        whole, grouped = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        shape = (whole, grouped // groups, *kernel_size)
        self.weight = Parameter(empty(shape, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(empty(out_channels, device=device, dtype=dtype)) if bias else None
        )
        self.reset_parameters()

    def _check_settings(self) -> None:
        name = type(self).__name__
        if self.groups <= 0 or self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"{name}: groups={self.groups} must be positive and divide both "
                f"in_channels={self.in_channels} and out_channels={self.out_channels}"
            )
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ValueError(f"{name}: padding is a size, 'same' or 'valid', not {self.padding!r}")
        if self.padding == "same" and any(step != 1 for step in self.stride):
            raise ValueError(f"{name}: padding='same' needs a stride of 1, not {self.stride}")
        modes = _PADDING_MODES[:1] if self.transposed else _PADDING_MODES
        if self.padding_mode not in modes:
            known = " or ".join(map(repr, modes))
            raise ValueError(f"{name}: padding_mode is {known}, not {self.padding_mode!r}")

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        init_affine(self.weight, self.bias)

    def _padding_for_pad(self) -> list[int]:
        """The padding as `pad` takes it."""
        if isinstance(self.padding, str):
            before, after = named_padding(self.padding, self.kernel_size, self.dilation)
        else:
            before = after = self.padding
        return [width for pair in zip(before[::-1], after[::-1], strict=True) for width in pair]

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.stride), (1,) * len(self.stride)
        parts = [
            f"{self.in_channels}, {self.out_channels}",
            f"kernel_size={self.kernel_size}, stride={self.stride}",
            *changed_settings(self, padding=zeros, dilation=ones, output_padding=zeros, groups=1),
            *(["bias=False"] if self.bias is None else []),
            *changed_settings(self, padding_mode="zeros"),
        ]
        return ", ".join(parts)


class _Conv(_ConvNd):
    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: str | PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        rank = self._rank
        super().__init__(
            in_channels,
            out_channels,
            as_tuple(kernel_size, rank),
            as_tuple(stride, rank),
            padding if isinstance(padding, str) else as_tuple(padding, rank),
            as_tuple(dilation, rank),
            False,
            (0,) * rank,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """`forward` with other parameters, for subclasses that mask or normalise them."""
        padding: str | PerAxis = self.padding
        if self.padding_mode != "zeros":
            input, padding = pad(input, self._reversed_padding_repeated_twice, self.padding_mode), 0
        return convolve(
            self._rank, input, weight, bias, self.stride, padding, self.dilation, self.groups
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """`Conv2d` for `(N, C, L)`."""

    _rank = 1


class Conv2d(_Conv):
    """Cross-correlates images with learned filters: `y[o] = bias[o] + sum_c weight[o, c] ⋆ x[c]`.

    Maps `(N, in_channels, H, W)` to `(N, out_channels, H', W')`, with `N` optional and

        H' = (H + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `padding="same"` keeps the size, and `"valid"` adds nothing. `padding_mode` is "zeros" or a
    mode of `pad`. Channels are split into `groups` that do not mix, so `weight` is
    `(out_channels, in_channels // groups, *kernel_size)`. It and `bias` start uniform within
    `±1 / sqrt(fan_in)`.
    """

    _rank = 2


class Conv3d(_Conv):
    """`Conv2d` for `(N, C, D, H, W)`."""

    _rank = 3


class _ConvTransposeNd(_ConvNd):
    padding: tuple[int, ...]

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> tuple[int, ...]:
        """What gives a result of `output_size`. Subclasses call it with these arguments."""
        if output_size is None:
            return self.output_padding
        rank, given = num_spatial_dims, tuple(output_size)
        size = given[-rank:] if len(given) == input.ndim else given
        fields = kernel_size, stride, dilation or (1,) * rank, padding, padding
        least = Geometry(*map(tuple, fields)).least_input(input._shape[-rank:])
        extra = tuple(a - b for a, b in zip(size, least, strict=False))
        if len(size) != rank or not all(0 <= n < m for n, m in zip(extra, stride, strict=True)):
            raise ValueError(
                f"{type(self).__name__}: for an input of {input._shape}, output_size must be "
                f"{least} or exceed that by less than the stride {tuple(stride)}, not {given}"
            )
        return extra


class _ConvTranspose(_ConvTransposeNd):
    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        output_padding: PerAxis = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: PerAxis = 1,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        rank = self._rank
        super().__init__(
            in_channels,
            out_channels,
            as_tuple(kernel_size, rank),
            as_tuple(stride, rank),
            as_tuple(padding, rank),
            as_tuple(dilation, rank),
            True,
            as_tuple(output_padding, rank),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        rank, stride, padding, dilation = self._rank, self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, rank, dilation
        )
        return spread(
            rank, input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )


class ConvTranspose1d(_ConvTranspose):
    """`ConvTranspose2d` for `(N, C, L)`."""

    _rank = 1


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`: each input adds a scaled copy of its filters to the result.

    Maps `(N, in_channels, H, W)` to `(N, out_channels, H', W')`, with `N` optional and

        H' = (H - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1

    A call may give `output_size`, which then sets `output_padding`. `weight` is
    `(in_channels, out_channels // groups, *kernel_size)`.
    """

    _rank = 2


class ConvTranspose3d(_ConvTranspose):
    """`ConvTranspose2d` for `(N, C, D, H, W)`."""

    _rank = 3
