"""Layers that take their sizes from their first input, and then become the ordinary layer."""

from __future__ import annotations

from typing import Any, ClassVar

from rushlight.autograd import no_grad
from rushlight.dtypes import dtype as DType
from rushlight.nn._arguments import DeviceLike, PerAxis
from rushlight.nn.modules import batchnorm, conv, instancenorm
from rushlight.nn.modules._ranks import require_rank
from rushlight.nn.modules.linear import Linear
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy
from rushlight.tensor import Tensor

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
    "LazyLinear",
]


class LazyModuleMixin(Module):
    """Calls `initialize_parameters` with the first call's arguments, and becomes `cls_to_become`.

    Loading a `state_dict` gives the tensors their shapes too.
    """

    cls_to_become: ClassVar[type[Module] | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._initialize_hook = self.register_forward_pre_hook(_initialize, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Materialise and fill every tensor that is still uninitialised."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize_parameters")

    def has_uninitialized_params(self) -> bool:
        """Whether any of the module's own parameters or buffers is waiting for its shape."""
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))


def _initialize(module: LazyModuleMixin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(
            f"{type(module).__name__}: initialize_parameters has left a tensor uninitialised"
        )
    module._initialize_hook.remove()
    del module._initialize_hook
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become  # type: ignore[assignment]


class _BuiltIn(LazyModuleMixin):
    """Is built as the ordinary layer for inputs of size 0, whose tensors it then replaces."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, tensor in list(self.named_parameters()):
            setattr(self, name, UninitializedParameter(True, tensor.device, tensor.dtype))
        for name, buffer in list(self.named_buffers()):
            if buffer.ndim:
                setattr(self, name, UninitializedBuffer(False, buffer.device, buffer.dtype))

    def reset_parameters(self) -> None:
        """Draw new initial values, once there are shapes for them."""
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def _materialize(self, weight: tuple[int, ...], channels: int) -> None:
        """Fill what is still uninitialised, and leave alone what a `state_dict` has given."""
        tensors = dict[str, Tensor]([*self.named_parameters(), *self.named_buffers()])
        loaded = [(x, x.detach().clone()) for x in tensors.values() if not is_lazy(x)]
        if len(loaded) == len(tensors):
            return
        for name, tensor in tensors.items():
            if is_lazy(tensor):
                tensor.materialize(weight if name == "weight" else channels)
        self.reset_parameters()
        with no_grad():
            for tensor, values in loaded:
                tensor.copy_(values)


class LazyLinear(_BuiltIn, Linear):
    """A `Linear` that finds its `in_features`."""

    cls_to_become = Linear

    def __init__(
        self,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(0, out_features, bias, device, dtype)

    def initialize_parameters(self, input: Tensor) -> None:
        self._materialize((self.out_features, input.size(-1)), self.out_features)
        self.in_features = self.weight.size(1)


class _LazyConvNd(_BuiltIn, conv._ConvNd):
    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        rank = len(self.kernel_size)
        if input.ndim - rank not in (1, 2):
            raise RuntimeError(
                f"{type(self).__name__}: expected {rank + 1}D or {rank + 2}D input, "
                f"but the shape is {input._shape}"
            )
        self.in_channels = input.size(-1 - rank)
        self._check_settings()
        channels = self.out_channels, self.in_channels
        whole, grouped = channels[::-1] if self.transposed else channels
        self._materialize((whole, grouped // self.groups, *self.kernel_size), self.out_channels)
        self.in_channels = (
            self.weight.size(0) if self.transposed else self.weight.size(1) * self.groups
        )


class _LazyConv(_LazyConvNd, conv._Conv):
    def __init__(
        self,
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
        window = kernel_size, stride, padding
        super().__init__(
            0, out_channels, *window, dilation, groups, bias, padding_mode, device, dtype
        )


class _LazyConvTranspose(_LazyConvNd, conv._ConvTranspose):
    def __init__(
        self,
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
        window = kernel_size, stride, padding, output_padding
        super().__init__(
            0, out_channels, *window, groups, bias, dilation, padding_mode, device, dtype
        )


class _LazyNorm(_BuiltIn, batchnorm._NormBase):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def initialize_parameters(self, input: Tensor) -> None:
        assert self.cls_to_become is not None
        require_rank(self, input, ranks := vars(self.cls_to_become)["_input_ranks"])
        lacks_batch = isinstance(self, instancenorm._InstanceNorm) and input.ndim < ranks[-1]
        self.num_features = input.size(0 if lacks_batch else 1)
        self._materialize((self.num_features,), self.num_features)


class LazyConv1d(_LazyConv, conv.Conv1d):
    """A `Conv1d` that finds its `in_channels`."""

    cls_to_become = conv.Conv1d


class LazyConv2d(_LazyConv, conv.Conv2d):
    """A `Conv2d` that finds its `in_channels`."""

    cls_to_become = conv.Conv2d


class LazyConv3d(_LazyConv, conv.Conv3d):
    """A `Conv3d` that finds its `in_channels`."""

    cls_to_become = conv.Conv3d


class LazyConvTranspose1d(_LazyConvTranspose, conv.ConvTranspose1d):
    """A `ConvTranspose1d` that finds its `in_channels`."""

    cls_to_become = conv.ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTranspose, conv.ConvTranspose2d):
    """A `ConvTranspose2d` that finds its `in_channels`."""

    cls_to_become = conv.ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTranspose, conv.ConvTranspose3d):
    """A `ConvTranspose3d` that finds its `in_channels`."""

    cls_to_become = conv.ConvTranspose3d


class LazyBatchNorm1d(_LazyNorm, batchnorm._BatchNorm):
    """A `BatchNorm1d` that finds its `num_features`."""

    cls_to_become = batchnorm.BatchNorm1d


class LazyBatchNorm2d(_LazyNorm, batchnorm._BatchNorm):
    """A `BatchNorm2d` that finds its `num_features`."""

    cls_to_become = batchnorm.BatchNorm2d


class LazyBatchNorm3d(_LazyNorm, batchnorm._BatchNorm):
    """A `BatchNorm3d` that finds its `num_features`."""

    cls_to_become = batchnorm.BatchNorm3d


class LazyInstanceNorm1d(_LazyNorm, instancenorm._InstanceNorm):
    """An `InstanceNorm1d` that finds its `num_features`."""

    cls_to_become = instancenorm.InstanceNorm1d


class LazyInstanceNorm2d(_LazyNorm, instancenorm._InstanceNorm):
    """An `InstanceNorm2d` that finds its `num_features`."""

    cls_to_become = instancenorm.InstanceNorm2d


class LazyInstanceNorm3d(_LazyNorm, instancenorm._InstanceNorm):
    """An `InstanceNorm3d` that finds its `num_features`."""

    cls_to_become = instancenorm.InstanceNorm3d
