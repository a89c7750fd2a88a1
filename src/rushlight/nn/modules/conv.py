"""Convolution."""

from __future__ import annotations

from rushlight.dtypes import dtype as DType
from rushlight.nn import functional as F
from rushlight.nn._arguments import DeviceLike, Size2d, as_tuple
from rushlight.nn.modules.linear import init_affine
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, empty

__all__ = ["Conv2d"]


class Conv2d(Module):
    """Cross-correlates images with learned filters: `y[o] = bias[o] + sum_c weight[o, c] ⋆ x[c]`.

    Maps `(N, in_channels, H, W)` to `(N, out_channels, H', W')`, with `N` optional and

        H' = (H + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    `padding="same"` keeps the size, and `"valid"` adds nothing. Channels are split into `groups`
    that do not mix, so `weight` is `(out_channels, in_channels // groups, *kernel_size)`. It and
    `bias` start uniform within `±1 / sqrt(fan_in)`.
    """

    bias: Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size2d,
        stride: Size2d = 1,
        padding: str | Size2d = 0,
        dilation: Size2d = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = as_tuple(kernel_size, 2)
        self.stride = as_tuple(stride, 2)
        self.padding = padding if isinstance(padding, str) else as_tuple(padding, 2)
        self.dilation = as_tuple(dilation, 2)
        self.groups = groups
        self.padding_mode = padding_mode
        self.transposed = False
        self.output_padding = (0, 0)
        self._check_settings()

        shape = (out_channels, in_channels // groups, *self.kernel_size)
        self.weight = Parameter(empty(shape, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(empty(out_channels, device=device, dtype=dtype)) if bias else None
        )
        self.reset_parameters()

    def _check_settings(self) -> None:
        if self.groups <= 0 or self.in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"Conv2d: groups={self.groups} must be positive and divide both "
                f"in_channels={self.in_channels} and out_channels={self.out_channels}"
            )
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ValueError(f"Conv2d: padding is a size, 'same' or 'valid', not {self.padding!r}")
        if self.padding == "same" and any(step != 1 for step in self.stride):
            raise ValueError(f"Conv2d: padding='same' needs a stride of 1, not {self.stride}")
        if self.padding_mode in ("reflect", "replicate", "circular"):
            raise NotImplementedError(
                f"Conv2d: padding_mode={self.padding_mode!r} is not implemented, only 'zeros'"
            )
        if self.padding_mode != "zeros":
            raise ValueError(f"Conv2d: unknown padding_mode {self.padding_mode!r}")

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        init_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(
            input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )

    def extra_repr(self) -> str:
        text = f"{self.in_channels}, {self.out_channels}, "
        text += f"kernel_size={self.kernel_size}, stride={self.stride}"
        if any(self.padding):
            text += f", padding={self.padding}"
        if any(step != 1 for step in self.dilation):
            text += f", dilation={self.dilation}"
        if self.groups != 1:
            text += f", groups={self.groups}"
        if self.bias is None:
            text += ", bias=False"
        return text
