"""The functional transforms, with the names that the second version adds."""

import numpy as np
from PIL.Image import Image

from rushlight import _lazy, dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor, exchange
from rushlight.vision import _pixels
from rushlight.vision.transforms import functional as _first
from rushlight.vision.transforms.functional import *  # noqa: F403
from rushlight.vision.transforms.functional._conversion import planes

__all__ = [
    "get_num_channels",
    "get_size",
    "horizontal_flip",
    "to_dtype",
    "to_image",
    "vertical_flip",
]
__all__ += _first.__all__

__getattr__ = _lazy.submodules(__name__)

horizontal_flip, vertical_flip = _first.hflip, _first.vflip
get_num_channels = _first.get_image_num_channels


def get_size(inpt: Tensor | Image) -> list[int]:
    """[height, width]."""
    return _first.get_dimensions(inpt)[1:]


def to_image(inpt: Tensor | Image | Array) -> Tensor:
    """A tensor with channels first, in the input's own type."""
    if isinstance(inpt, Image):
        return _first.pil_to_tensor(inpt)
    if not isinstance(inpt, Tensor):
        return exchange.adopted(np.array(planes("to_image", inpt), order="C"))
    if inpt.ndim < 2:
        raise ValueError(f"to_image: needs shape (..., height, width), not {inpt._shape}")
    return inpt[None] if inpt.ndim == 2 else inpt


def to_dtype(inpt: Tensor, dtype: dtypes.dtype = dtypes.float32, scale: bool = False) -> Tensor:
    """Change the type. With `scale`, the values move to that type's range."""
    if not isinstance(inpt, Tensor):
        raise TypeError(f"to_dtype: needs a tensor, not {type(inpt).__name__}")
    if scale or inpt.dtype is dtype:
        return _first.convert_image_dtype(inpt, dtype)
    return _pixels.pointwise(_pixels.cast, inpt, dtype)
