"""The two kinds of image, and the arguments that transforms have in common."""

import enum
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias, TypeVar

from PIL.Image import Image, Resampling

from rushlight.tensor import Tensor

AnyImage = TypeVar("AnyImage", Tensor, Image)
Size: TypeAlias = int | Sequence[int]
Fill: TypeAlias = float | Sequence[float] | None


class InterpolationMode(enum.Enum):
    """How values between pixels are found. The last three are for resizing PIL images."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


#: Pillow's constants serve too.
Interpolation: TypeAlias = InterpolationMode | str | int

FILTERS = {mode: Resampling[mode.name.removesuffix("_EXACT")] for mode in InterpolationMode}


def interpolation_mode(name: str, given: Interpolation) -> InterpolationMode:
    if isinstance(given, InterpolationMode):
        return given
    for mode, constant in FILTERS.items():
        if given in (mode.value, constant):
            return mode
    raise TypeError(f"{name}: interpolation must be an InterpolationMode, not {given!r}")


def dimensions(name: str, img: object) -> tuple[int, int, int]:
    """Channels, height and width. Anything but an image is refused."""
    if isinstance(img, Image):
        return len(img.getbands()), img.height, img.width
    if not isinstance(img, Tensor):
        raise TypeError(f"{name}: needs a PIL image or a tensor, not {type(img).__name__}")
    if len(shape := img._shape) < 2:
        raise TypeError(f"{name}: needs shape (..., height, width), not {shape}")
    return shape[-3] if len(shape) > 2 else 1, shape[-2], shape[-1]


def get_dimensions(img: Tensor | Image) -> list[int]:
    """[channels, height, width]."""
    return list(dimensions("get_dimensions", img))


def get_image_size(img: Tensor | Image) -> list[int]:
    """[width, height], in Pillow's order."""
    _, height, width = dimensions("get_image_size", img)
    return [width, height]


def get_image_num_channels(img: Tensor | Image) -> int:
    return dimensions("get_image_num_channels", img)[0]


def pair(name: str, what: str, given: Any) -> tuple[Any, Any]:
    """Two numbers, for which one may stand."""
    values = (given,) if isinstance(given, int | Real) else tuple(given)
    if len(values) not in (1, 2):
        raise ValueError(f"{name}: {what} must be one number or two, not {given!r}")
    return values[0], values[-1]


def extent(name: str, size: Size) -> tuple[int, int]:
    height, width = pair(name, "size", size)
    if height < 1 or width < 1:
        raise ValueError(f"{name}: size must be positive, not {size!r}")
    return int(height), int(width)


def pil_colour(name: str, fill: Fill, img: Image) -> Any:
    """A fill as Pillow wants it for this image's mode."""
    channels = len(img.getbands())
    values = list(fill) if isinstance(fill, Sequence) else [fill or 0]
    if len(values) not in (1, channels):
        raise ValueError(f"{name}: fill has {len(values)} values for {channels} channels")
    if channels == 1:
        return values[0] if img.mode == "F" else int(values[0])
    return tuple(map(int, values * (channels // len(values))))
