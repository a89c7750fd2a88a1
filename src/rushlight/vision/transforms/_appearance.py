"""Transforms that change the values of pixels."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from rushlight.tensor import Tensor, exchange
from rushlight.vision import _pixels
from rushlight.vision.transforms import _draws, functional as F
from rushlight.vision.transforms._base import Transform, interval, probability, spread
from rushlight.vision.transforms._geometry import Range, random_rectangle, rectangle_ranges
from rushlight.vision.transforms.functional._colour import Statistic
from rushlight.vision.transforms.functional._images import AnyImage, Size, dimensions, pair
from rushlight.vision.transforms.functional._resampling import window

_ADJUSTMENTS = (F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue)


class Normalize(Transform):
    """`(tensor - mean) / std`, with one number or one for each channel."""

    _shown = ("mean", "std")

    def __init__(self, mean: Statistic, std: Statistic, inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def forward(self, tensor: Tensor) -> Tensor:
        return F.normalize(tensor, self.mean, self.std, self.inplace)


class Grayscale(Transform):
    """Drop the colours, leaving one channel or three that are equal."""

    _shown = ("num_output_channels",)

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def forward(self, img: AnyImage) -> AnyImage:
        return F.rgb_to_grayscale(img, self.num_output_channels)


class RandomGrayscale(Transform):
    """Drop the colours with probability `p`, keeping the number of channels."""

    _shown = ("p",)

    def __init__(self, p: float = 0.1) -> None:
        super().__init__()
        self.p = probability("RandomGrayscale", p)

    def forward(self, img: AnyImage) -> AnyImage:
        channels, _, _ = dimensions("RandomGrayscale", img)
        return F.rgb_to_grayscale(img, channels) if _draws.uniform() < self.p else img


class ColorJitter(Transform):
    """Adjust four things, in any order, by factors from ranges.

    One number gives a range around no change, which is 1 for the first three and 0 for `hue`.
    """

    _shown = ("brightness", "contrast", "saturation", "hue")

    def __init__(
        self,
        brightness: float | Range | None = 0,
        contrast: float | Range | None = 0,
        saturation: float | Range | None = 0,
        hue: float | Range | None = 0,
    ) -> None:
        super().__init__()
        self.brightness = _factors("brightness", brightness, 1, 0, math.inf)
        self.contrast = _factors("contrast", contrast, 1, 0, math.inf)
        self.saturation = _factors("saturation", saturation, 1, 0, math.inf)
        self.hue = _factors("hue", hue, 0, -0.5, 0.5)

    @staticmethod
    def get_params(
        brightness: Range | None,
        contrast: Range | None,
        saturation: Range | None,
        hue: Range | None,
    ) -> tuple[Tensor, *tuple[float | None, ...]]:
        """Draw the order of the adjustments, and a factor for each."""
        ranges = brightness, contrast, saturation, hue
        order = exchange.adopted(np.array(_draws.permutation(4)))
        return order, *(None if each is None else _draws.uniform(*each) for each in ranges)

    def forward(self, img: AnyImage) -> AnyImage:
        order, *factors = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        for index in order.tolist():
            if (factor := factors[index]) is not None:
                img = _ADJUSTMENTS[index](img, factor)
        return img


def _factors(
    what: str, given: float | Range | None, neutral: float, least: float, most: float
) -> tuple[float, float] | None:
    low, high = spread("ColorJitter", what, given or 0, neutral)
    if isinstance(given, Real) and neutral:
        low = max(low, 0.0)
    if low < least or high > most:
        raise ValueError(f"ColorJitter: {what} must stay from {least} to {most}, but is {given}")
    return None if low == high == neutral else (low, high)


class GaussianBlur(Transform):
    """Blur, with a standard deviation that is fixed or drawn from a range."""

    _shown = ("kernel_size", "sigma")

    def __init__(self, kernel_size: Size, sigma: float | Range = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size = window("GaussianBlur", kernel_size)
        self.sigma = interval("GaussianBlur", "sigma", pair("GaussianBlur", "sigma", sigma))
        if self.sigma[0] <= 0:
            raise ValueError(f"GaussianBlur: sigma must be positive, not {sigma}")

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        """Draw a standard deviation."""
        return _draws.uniform(sigma_min, sigma_max)

    def forward(self, img: AnyImage) -> AnyImage:
        return F.gaussian_blur(img, self.kernel_size, self.get_params(*self.sigma))


class RandomErasing(Transform):
    """With probability `p`, cover a rectangle of a tensor with `value`.

    That is one number, one for each channel, or "random" for normal noise. `scale` bounds the
    rectangle's share of the area, and `ratio` its height over its width.
    """

    _shown = ("p", "scale", "ratio", "value", "inplace")

    def __init__(
        self,
        p: float = 0.5,
        scale: Range = (0.02, 0.33),
        ratio: Range = (0.3, 3.3),
        value: float | Sequence[float] | str = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__()
        if isinstance(value, str) and value != "random":
            raise ValueError(f"RandomErasing: value must be numbers or 'random', not {value!r}")
        self.scale, self.ratio = rectangle_ranges("RandomErasing", scale, ratio)
        if scale[1] > 1:
            raise ValueError(f"RandomErasing: scale must stay from 0 to 1, but is {scale}")
        self.p, self.value, self.inplace = probability("RandomErasing", p), value, inplace

    @staticmethod
    def get_params(
        img: Tensor, scale: Range, ratio: Range, value: float | Sequence[float] | None = None
    ) -> tuple[int, int, int, int, Tensor]:
        """Draw (top, left, height, width, what goes there). If none fits, that is the image."""
        channels, rows, columns = dimensions("RandomErasing", img)
        drawn = random_rectangle(rows, columns, scale, (1 / ratio[1], 1 / ratio[0]), margin=1)
        if drawn is None:
            return 0, 0, rows, columns, img
        if value is None:
            patch = _draws.normal((channels, *drawn[2:])[-img.ndim :])
        else:
            patch = _pixels.per_channel("RandomErasing", "value", value, img)
        return *drawn, exchange.adopted(patch.astype(np.float32))

    def forward(self, img: Tensor) -> Tensor:
        if not isinstance(img, Tensor):
            raise TypeError(
                f"RandomErasing: needs a tensor, not {type(img).__name__}; put it after ToTensor"
            )
        if _draws.uniform() >= self.p:
            return img
        value = None if isinstance(self.value, str) else self.value
        return F.erase(img, *self.get_params(img, self.scale, self.ratio, value), self.inplace)
