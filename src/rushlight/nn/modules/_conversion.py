"""The methods that give a module's tensors another dtype, device or memory format."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from typing import Self

from rushlight.dtypes import bfloat16, dtype as DType, float16, float32, float64
from rushlight.nn._arguments import DeviceLike, MemoryFormatLike
from rushlight.tensor import Tensor, factories


class Convertible:
    """A base of `Module`. All its methods go through `_apply`, which subclasses may override."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        raise NotImplementedError

    def to(
        self,
        device: DeviceLike | DType | Tensor = None,
        dtype: DType | None = None,
        non_blocking: bool = False,
        *,
        memory_format: MemoryFormatLike = None,
    ) -> Self:
        """Convert parameters, gradients and buffers in place.

        The first argument is a device, a dtype, or a tensor whose device and dtype to take.
        `dtype` applies only to floating-point tensors, and `memory_format` only to those of 4 or
        5 dimensions.
        """
        if isinstance(device, Tensor):
            dtype, device = device.dtype, device.device
        elif isinstance(device, DType):
            device, dtype = None, device
        if dtype is not None and not dtype.is_inexact:
            raise TypeError(f"to: a module takes only float and complex dtypes, not {dtype}")

        def convert(tensor: Tensor) -> Tensor:
            target = dtype if tensor.dtype.is_inexact else None
            tensor = tensor.to(device=device, dtype=target, non_blocking=non_blocking)
            if memory_format is not None and tensor.ndim in (4, 5):
                tensor = tensor.to(memory_format=memory_format)
            return tensor

        return self._apply(convert)

    def cpu(self) -> Self:
        """Move all tensors to the CPU."""
        return self.to("cpu")

    def cuda(self, device: DeviceLike = None) -> Self:
        """Move all tensors to a CUDA device, by default this thread's current one."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def to_empty(self, *, device: DeviceLike, recurse: bool = True) -> Self:
        """Put all tensors on a device without their values."""
        blank = functools.partial(factories.empty_like, device=device)
        # Many overrides of `_apply` take only the function.
        return self._apply(blank) if recurse else self._apply(blank, recurse=False)

    def type(self, dst_type: DType | builtins.type | str) -> Self:
        """Convert all tensors, integers included, to a dtype or a type such as `FloatTensor`."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def float(self) -> Self:
        """Convert floating-point tensors to float32."""
        return self._floats_to(float32)

    def half(self) -> Self:
        """Convert floating-point tensors to float16."""
        return self._floats_to(float16)

    def bfloat16(self) -> Self:
        """Convert floating-point tensors to bfloat16."""
        return self._floats_to(bfloat16)

    def double(self) -> Self:
        """Convert floating-point tensors to float64."""
        return self._floats_to(float64)

    def _floats_to(self, dtype: DType) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.dtype.is_floating_point else x)
