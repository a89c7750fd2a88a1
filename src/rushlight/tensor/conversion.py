"""Change a tensor's dtype, device or memory format."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rushlight import dtypes
from rushlight.graph import elementwise
from rushlight.tensor import assembling, core, dispatch, factories, metadata, promotion, strides
from rushlight.tensor.metadata import DeviceLike
from rushlight.tensor.metadata import memory_format as Format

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
    flags = [each for each in targets if isinstance(each, bool)]
    if flags and len(flags) == len(targets):
        raise TypeError(f"to: expected a device, a dtype or a tensor before {flags[0]}")
    copy = copy or flags[1:2] == [True]
    for target in targets[: len(targets) - len(flags)]:
        if isinstance(target, core.Tensor):
            dtype = target.dtype
        elif isinstance(target, dtypes.dtype | type):
            dtype = factories.resolved("to", target)
        elif target is not None:
            device = target
    metadata.require_cpu("to", device)
    chosen = factories.resolved("to", dtype, input.dtype)
    wanted = memory_format or Format.preserve_format
    is_last = strides.suggests_channels_last(input._shape, input._strides)
    same_format = wanted is Format.preserve_format or (wanted is Format.channels_last) == is_last
    if chosen is input.dtype:
        unchanged = same_format and not copy
        return input if unchanged else assembling.clone(input, memory_format=wanted)
    layout = assembling.strides_for("to", input, wanted)
    return dispatch.apply(elementwise.cast, (input,), chosen, layout)


def converted(input: Tensor, dtype: dtypes.dtype, memory_format: Format | None) -> Tensor:
    """`to` for `float()`, `long()` and the like, which skips its argument parsing if it can."""
    if memory_format is None:
        return promotion.as_dtype(input, dtype)
    return to(input, dtype=dtype, memory_format=memory_format)
