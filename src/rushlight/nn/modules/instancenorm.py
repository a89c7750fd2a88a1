"""Normalisation of each channel of each example."""

from __future__ import annotations

import warnings

from rushlight.dtypes import dtype as DType
from rushlight.errors import user_stack_level
from rushlight.nn import functional as F
from rushlight.nn._arguments import DeviceLike
from rushlight.nn.modules.batchnorm import _NormBase
from rushlight.tensor import Tensor

__all__ = ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batch = input.ndim == self._input_ranks[-1]
        batch = input if is_batch else input.unsqueeze(0)
        if batch.size(1) != self.num_features:
            message = (
                f"{type(self).__name__}: input {input._shape} has {batch.size(1)} channels, "
                f"but num_features is {self.num_features}"
            )
            if self.affine:
                raise ValueError(message)
            warnings.warn(message, stacklevel=user_stack_level())
        output = F.instance_norm(
            batch,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            self.training or not self.track_running_stats,
            self.momentum or 0.0,
            self.eps,
        )
        return output if is_batch else output.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """`y = (x - mean) / sqrt(var + eps) * weight + bias` along `L` of `(N, C, L)` or `(C, L)`.

    With `track_running_stats`, training moves the running statistics toward the mean of the
    examples' own, and evaluation uses them. `momentum=None` leaves them as they are.
    """

    _input_ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """`InstanceNorm1d` over each plane of `(N, C, H, W)` or `(C, H, W)`."""

    _input_ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """`InstanceNorm1d` over each volume of `(N, C, D, H, W)` or `(C, D, H, W)`."""

    _input_ranks = (4, 5)
