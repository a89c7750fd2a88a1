"""What several families of functions have in common."""

import warnings
from typing import Any

from rushlight.errors import user_stack_level
from rushlight.tensor import Tensor, promotion

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def widened(name: str, input: Tensor) -> Tensor:
    """Floats, with a narrow type made float32 so that a formula's result is rounded only once."""
    promotion.require_floats(name, input)
    return promotion.as_dtype(input, input.dtype.computed_as)


def floored(input: Tensor, least: float) -> Tensor:
    """`clamp(min=least)`, with a gradient that passes everywhere."""
    return (input - input.detach() + least).where(input < least, input)


def reduction_mode(
    reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> Any:
    """The reduction, which the two older flags override."""
    if size_average is not None or reduce is not None:
        reduction = "mean" if size_average is None or size_average else "sum"
        reduction = reduction if reduce is None or reduce else "none"
        message = f"size_average and reduce are deprecated; pass reduction={reduction!r}"
        warnings.warn(message, stacklevel=user_stack_level())
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"reduction is 'none', 'sum' or 'mean', not {reduction!r}")
    return reduction


def reduced(losses: Tensor, mode: str) -> Tensor:
    return losses if mode == "none" else losses.sum() if mode == "sum" else losses.mean()
