"""Normalisation of each channel over the batch."""

from __future__ import annotations

from typing import ClassVar

from rushlight.autograd import no_grad
from rushlight.dtypes import dtype as DType, int64
from rushlight.nn import functional as F, init
from rushlight.nn._arguments import DeviceLike
from rushlight.nn.modules._ranks import require_rank
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, empty

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm"]


class _NormBase(Module):
    """A scale, a shift and running statistics for each channel."""

    weight: Parameter | None
    bias: Parameter | None
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    _input_ranks: ClassVar[tuple[int, ...]]
    # Many published checkpoints predate this counter.
    _optional_state = ("num_batches_tracked",)
    _version = 2

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats

        def per_channel() -> Tensor:
            return empty(num_features, device=device, dtype=dtype)

        self.register_parameter("weight", Parameter(per_channel()) if affine else None)
        self.register_parameter("bias", Parameter(per_channel()) if affine and bias else None)
        for name in ("running_mean", "running_var", "num_batches_tracked"):
            self.register_buffer(name, None)
        if track_running_stats:
            self.running_mean = per_channel()
            self.running_var = per_channel()
            self.num_batches_tracked = empty((), device=device, dtype=int64)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.track_running_stats and (statistics := self._running_statistics()):
            mean, variance, count = statistics
            init.zeros_(mean)
            init.ones_(variance)
            init.zeros_(count)

    def reset_parameters(self) -> None:
        """Return to the initial state, running statistics included."""
        self.reset_running_stats()
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        require_rank(self, input, self._input_ranks)

    def _running_statistics(self) -> tuple[Tensor, Tensor, Tensor] | None:
        mean, variance, count = self.running_mean, self.running_var, self.num_batches_tracked
        if mean is None or variance is None or count is None:
            return None
        return mean, variance, count

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance = self.running_mean, self.running_var
        if not self.training:
            has_no_history = mean is None and variance is None
            return F.batch_norm(
                input, mean, variance, self.weight, self.bias, has_no_history, 0.0, self.eps
            )
        if not self.track_running_stats:
            return self._normalise_batch(input, None, None, 0.0)
        if self.momentum is None and (statistics := self._running_statistics()):
            return self._normalise_and_average(input, *statistics)

        output = self._normalise_batch(input, mean, variance, self.momentum or 0.0)
        # Counted last, so that a batch that was refused leaves no trace.
        if self.num_batches_tracked is not None:
            self.num_batches_tracked.add_(1)
        return output

    def _normalise_batch(
        self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor:
        return F.batch_norm(input, mean, variance, self.weight, self.bias, True, momentum, self.eps)

    def _normalise_and_average(
        self, input: Tensor, mean: Tensor, variance: Tensor, count: Tensor
    ) -> Tensor:
        # A momentum of `1 / count` would do this, but reading `count` would split the step in
        # two and rule out `capture`. A momentum of 1 extracts the batch's statistics instead.
        batch_mean, batch_variance = mean.clone(), variance.clone()
        output = self._normalise_batch(input, batch_mean, batch_variance, 1.0)
        with no_grad():
            count.add_(1)
            mean.add_((batch_mean - mean) / count)
            variance.add_((batch_variance - variance) / count)
        return output


class BatchNorm1d(_BatchNorm):
    """`y = (x - mean) / sqrt(var + eps) * weight + bias` per channel of `(N, C)` or `(N, C, L)`.

    Training uses the batch's mean and biased variance, and moves the running statistics towards
    its mean and unbiased variance:

        running = (1 - momentum) * running + momentum * batch

    `momentum=None` weighs all batches equally. Evaluation uses the running statistics, or the
    batch's if `track_running_stats` is off.
    """

    _input_ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`y = (x - mean) / sqrt(var + eps) * weight + bias` per channel of `(N, C, H, W)`.

    Running statistics work as in `BatchNorm1d`.
    """

    _input_ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """`y = (x - mean) / sqrt(var + eps) * weight + bias` per channel of `(N, C, D, H, W)`.

    Running statistics work as in `BatchNorm1d`.
    """

    _input_ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch norm of `(N, C, *)`. Its statistics are those of this process's batch alone."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: object = None,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        if process_group is not None:
            raise NotImplementedError(
                "SyncBatchNorm: the option process_group is not supported yet"
            )
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"SyncBatchNorm: needs shape (N, C, ...), not {input._shape}")

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: object = None) -> Module:
        """`module` with a `SyncBatchNorm` in place of each batch norm, sharing its tensors."""
        converted = module
        if isinstance(module, _BatchNorm):
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            converted = SyncBatchNorm(module.num_features, *settings, process_group)
            converted.training = module.training
            for name in (*converted._parameters, *converted._buffers):
                setattr(converted, name, getattr(module, name))
        for name, child in module.named_children():
            converted.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return converted
