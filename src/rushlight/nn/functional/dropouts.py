"""The dropouts."""

import warnings

from rushlight import dtypes
from rushlight.errors import user_stack_level
from rushlight.graph.primitive import Shape
from rushlight.nn.functional._shared import SELU_ALPHA, SELU_SCALE
from rushlight.tensor import Tensor, dispatch, promotion, random

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]


def _kept(shape: Shape, p: float, like: Tensor) -> Tensor:
    """Zero with probability `p`, else one."""
    draws = dispatch.wrap(random.Draw("dropout", shape, like.device, None).uniform(dtypes.float32))
    return (draws >= p).to(like.dtype)


def dropout_mask(shape: Shape, p: float, like: Tensor) -> Tensor:
    """Zero with probability `p`, else `1 / (1 - p)`."""
    return _kept(shape, p, like) * (1 / (1 - p) if p < 1 else 0.0)


def _drops(name: str, input: Tensor, p: float, training: bool) -> bool:
    """Whether there is anything to do."""
    promotion.require_tensors(name, input)
    if not 0 <= p <= 1:
        raise ValueError(f"{name}: the probability must lie in [0, 1], not {p}")
    if not training or p == 0:
        return False
    if not input.dtype.is_floating_point:
        raise RuntimeError(f"{name}: needs a floating-point tensor, not {input.dtype}")
    return True


def _zeroed(input: Tensor, shape: Shape, p: float, inplace: bool) -> Tensor:
    mask = dropout_mask(shape, p, input)
    return input.mul_(mask) if inplace else input * mask


def _per_channel(name: str, input: Tensor, *, batched: bool = True) -> Shape:
    """The shape of a mask with one draw for each channel of each example."""
    leading = 2 if batched else 1
    if input.ndim < leading:
        raise RuntimeError(f"{name}: input {input._shape} has no dimension of channels")
    return input._shape[:leading] + (1,) * (input.ndim - leading)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest to keep the mean."""
    if not _drops("dropout", input, p, training):
        return input
    return _zeroed(input, input._shape, p, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of `(N, C, L)` or `(C, L)`."""
    name = "dropout1d"
    drops = _drops(name, input, p, training)
    if input.ndim not in (2, 3):
        raise RuntimeError(f"{name}: needs shape (N, C, L) or (C, L), not {input._shape}")
    if not drops:
        return input
    return _zeroed(input, _per_channel(name, input, batched=input.ndim == 3), p, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of `(N, C, H, W)`. Any other shape also starts with `N, C`."""
    name = "dropout2d"
    drops = _drops(name, input, p, training)
    if input.ndim != 4:
        _warn(f"{name}: input {input._shape} is not (N, C, H, W); its channels are dimension 1")
    return _zeroed(input, _per_channel(name, input), p, inplace) if drops else input


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of `(N, C, D, H, W)` or `(C, D, H, W)`."""
    name = "dropout3d"
    drops = _drops(name, input, p, training)
    if input.ndim not in (4, 5):
        _warn(f"{name}: input {input._shape} is not (N, C, D, H, W); its channels are dimension 0")
    if not drops:
        return input
    return _zeroed(input, _per_channel(name, input, batched=input.ndim == 5), p, inplace)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=user_stack_level())


def _saturated(input: Tensor, shape: Shape, p: float, inplace: bool) -> Tensor:
    if p == 1:
        return _zeroed(input, shape, p, inplace)
    kept, floor = _kept(shape, p, input), -SELU_ALPHA * SELU_SCALE
    # For standard normal input, the mixture has mean p * floor and this variance.
    gain = ((1 - p) * (1 + p * floor**2)) ** -0.5
    slope, offset = kept * gain, ((1 - p) - kept) * (floor * gain)
    return input.mul_(slope).add_(offset) if inplace else input * slope + offset


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Set each element to `selu`'s lower limit with probability `p`.

    All are then scaled and shifted, so that a mean of 0 and a variance of 1 stay so.
    """
    if not _drops("alpha_dropout", input, p, training):
        return input
    return _saturated(input, input._shape, p, inplace)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels of `(N, C, ...)`."""
    name = "feature_alpha_dropout"
    if not _drops(name, input, p, training):
        return input
    return _saturated(input, _per_channel(name, input), p, inplace)
