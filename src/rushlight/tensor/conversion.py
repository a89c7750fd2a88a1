"""Change a tensor's dtype, device or memory format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rushlight import dtypes
from rushlight.graph import elementwise
from rushlight.tensor import (
    assembling,
    core,
    dispatch,
    factories,
    placing,
    promotion,
    strides,
)
from rushlight.tensor.metadata import memory_format as Format
from rushlight.tensor.placing import DeviceLike
from rushlight.tensor.sparse import layouts as sparse_layouts

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor


def to(
    input: Tensor,
    *targets: Any,
    device: DeviceLike = None,
    dtype: dtypes.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Format | None = None,
) -> Tensor:
    """The tensor itself if nothing changes. `targets` are a device, a dtype or a tensor."""
    is_dtype_alone = len(targets) == 1 and targets[0].__class__ is dtypes.dtype and device is None
    if is_dtype_alone and not copy and memory_format is None:
        return promotion.as_dtype(input, targets[0])
    flags = [each for each in targets if isinstance(each, bool)]
    if flags and len(flags) == len(targets):
        raise TypeError(f"to: expected a device, a dtype or a tensor before {flags[0]}")
    copy = copy or flags[1:2] == [True]
    for target in targets[: len(targets) - len(flags)]:
        if isinstance(target, core.Tensor):
            dtype, device = target.dtype, target.device
        elif isinstance(target, dtypes.dtype | type):
            dtype = factories.resolved("to", target)
        elif target is not None:
            device = target
    chosen = factories.resolved("to", dtype, input.dtype)
    if device is not None and (place := placing.located(device)) != str(input.device):
        input, copy = changed(input, place, chosen), False
    wanted = memory_format or Format.preserve_format
    is_last = strides.suggests_channels_last(input._shape, input._strides)
    same_format = wanted is Format.preserve_format or (wanted is Format.channels_last) == is_last
    if chosen is input.dtype:
        unchanged = same_format and not copy
        return input if unchanged else assembling.clone(input, memory_format=wanted)
    if input._sparse is not None:
        return promotion.as_dtype(input, chosen)
    layout = assembling.strides_for("to", input, wanted)
    return dispatch.apply(elementwise.cast, (input,), chosen, layout)


def changed(input: Tensor, device: str | None, dtype: dtypes.dtype) -> Tensor:
    """On a device and in a dtype. It travels in the narrower type, which both devices have."""
    if input._sparse is not None:
        return sparse_layouts.moved(input, device, lambda values: changed(values, device, dtype))
    if dtype.itemsize < input.dtype.itemsize or input.dtype.computed_as is dtypes.float64:
        input = promotion.as_dtype(input, dtype)
    return promotion.as_dtype(dispatch.moved(input, device), dtype)


def cpu(input: Tensor, memory_format: Format | None = None) -> Tensor:
    return to(input, device="cpu", memory_format=memory_format)


def cuda(
    input: Tensor,
    device: DeviceLike = None,
    non_blocking: bool = False,
    memory_format: Format | None = None,
) -> Tensor:
    """`to` a CUDA device, by default this thread's current one."""
    chosen = placing.device("cuda" if device is None else device)
    if chosen.type != "cuda":
        raise RuntimeError(f"cuda: {chosen} is not a CUDA device; use to()")
    return to(input, device=chosen, memory_format=memory_format)


def pin_memory(input: Tensor) -> Tensor:
    """The tensor itself: transfers go through pinned memory in any case."""
    if not input.is_cpu:
        raise RuntimeError(
            f"pin_memory: only a tensor on the CPU can be pinned, not on {input.device}"
        )
    return input


def converted(input: Tensor, dtype: dtypes.dtype, memory_format: Format | None) -> Tensor:
    """`to` for `float()`, `long()` and the like, which skips its argument parsing if it can."""
    if memory_format is None:
        return promotion.as_dtype(input, dtype)
    return to(input, dtype=dtype, memory_format=memory_format)
