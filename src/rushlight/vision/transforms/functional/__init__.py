"""Transforms as functions, with nothing left to chance.

An image is a PIL image or a tensor of shape (..., channels, height, width), and the result is of
the same kind. Sizes are (height, width).
"""

from rushlight import _lazy
from rushlight.vision.transforms.functional._colour import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    normalize,
    rgb_to_grayscale,
    to_grayscale,
)
from rushlight.vision.transforms.functional._conversion import (
    convert_image_dtype,
    pil_to_tensor,
    to_pil_image,
    to_tensor,
)
from rushlight.vision.transforms.functional._framing import (
    center_crop,
    crop,
    erase,
    hflip,
    pad,
    vflip,
)
from rushlight.vision.transforms.functional._images import (
    InterpolationMode,
    get_dimensions,
    get_image_num_channels,
    get_image_size,
)
from rushlight.vision.transforms.functional._resampling import gaussian_blur, resize, resized_crop
from rushlight.vision.transforms.functional._warping import affine, rotate

__all__ = [
    "InterpolationMode",
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "convert_image_dtype",
    "crop",
    "erase",
    "gaussian_blur",
    "get_dimensions",
    "get_image_num_channels",
    "get_image_size",
    "hflip",
    "normalize",
    "pad",
    "pil_to_tensor",
    "resize",
    "resized_crop",
    "rgb_to_grayscale",
    "rotate",
    "to_grayscale",
    "to_pil_image",
    "to_tensor",
    "vflip",
]
__getattr__ = _lazy.submodules(__name__)
