"""Transforms that move pixels. Sizes are (height, width), or one number for a square."""

import math
from collections.abc import Sequence

from PIL.Image import Image

from rushlight.tensor import Tensor
from rushlight.vision.transforms import _draws, functional as F
from rushlight.vision.transforms._base import Transform, interval, probability, spread
from rushlight.vision.transforms.functional._framing import margins
from rushlight.vision.transforms.functional._images import (
    AnyImage,
    Fill,
    Interpolation,
    InterpolationMode,
    Size,
    dimensions,
    extent,
    interpolation_mode,
)

Range = Sequence[float]


class Resize(Transform):
    """Scale to a size, or with one number, so that the shorter side has that length."""

    _shown = ("size", "interpolation", "max_size", "antialias")

    def __init__(
        self,
        size: Size | None,
        interpolation: Interpolation = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        if size is not None:
            extent("Resize", size)
        self.size, self.max_size, self.antialias = size, max_size, antialias
        self.interpolation = interpolation_mode("Resize", interpolation)

    def forward(self, img: AnyImage) -> AnyImage:
        return F.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class CenterCrop(Transform):
    """Take the middle, with zeros around an image that is too small."""

    _shown = ("size",)

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = extent("CenterCrop", size)

    def forward(self, img: AnyImage) -> AnyImage:
        return F.center_crop(img, self.size)


class Pad(Transform):
    """Add a border: one width, (sides, top and bottom), or (left, top, right, bottom)."""

    _shown = ("padding", "fill", "padding_mode")

    def __init__(self, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        margins("Pad", padding, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def forward(self, img: AnyImage) -> AnyImage:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class RandomCrop(Transform):
    """Pad, then take a rectangle from anywhere. `pad_if_needed` pads a small image further."""

    _shown = ("size", "padding")

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        margins("RandomCrop", padding or 0, padding_mode)
        self.size, self.padding = extent("RandomCrop", size), padding
        self.pad_if_needed, self.fill, self.padding_mode = pad_if_needed, fill, padding_mode

    @staticmethod
    def get_params(img: Tensor | Image, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        """Draw (top, left, height, width)."""
        _, rows, columns = dimensions("RandomCrop", img)
        height, width = output_size
        if rows < height or columns < width:
            raise ValueError(
                f"RandomCrop: cannot take {height}×{width} pixels from {rows}×{columns}; resize "
                "first, or pass pad_if_needed=True"
            )
        return _placed(rows, columns, height, width)

    def forward(self, img: AnyImage) -> AnyImage:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            _, rows, columns = dimensions("RandomCrop", img)
            lacking = max(self.size[1] - columns, 0), max(self.size[0] - rows, 0)
            img = F.pad(img, lacking, self.fill, self.padding_mode) if any(lacking) else img
        return F.crop(img, *self.get_params(img, self.size))


def _placed(rows: int, columns: int, height: int, width: int) -> tuple[int, int, int, int]:
    return _draws.below(rows - height + 1), _draws.below(columns - width + 1), height, width


def random_rectangle(
    rows: int, columns: int, scale: Range, ratio: Range, margin: int = 0
) -> tuple[int, int, int, int] | None:
    """(top, left, height, width), unless ten draws in a row leave less than `margin` spare.

    `scale` bounds its share of the area, and `ratio` its width over its height.
    """
    for _ in range(10):
        area = rows * columns * _draws.uniform(*scale)
        aspect = math.exp(_draws.uniform(math.log(ratio[0]), math.log(ratio[1])))
        height, width = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < height <= rows - margin and 0 < width <= columns - margin:
            return _placed(rows, columns, height, width)
    return None


def rectangle_ranges(name: str, scale: Range, ratio: Range) -> tuple[Range, Range]:
    if interval(name, "scale", scale)[0] < 0 or interval(name, "ratio", ratio)[0] <= 0:
        raise ValueError(f"{name}: scale {scale} and ratio {ratio} must be positive")
    return scale, ratio


class RandomResizedCrop(Transform):
    """Take a rectangle and resize it. `scale` bounds its share of the area, `ratio` its shape."""

    def __init__(
        self,
        size: Size,
        scale: Range = (0.08, 1.0),
        ratio: Range = (3 / 4, 4 / 3),
        interpolation: Interpolation = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.antialias = extent("RandomResizedCrop", size), antialias
        self.scale, self.ratio = rectangle_ranges("RandomResizedCrop", scale, ratio)
        self.interpolation = interpolation_mode("RandomResizedCrop", interpolation)

    @staticmethod
    def get_params(img: Tensor | Image, scale: Range, ratio: Range) -> tuple[int, int, int, int]:
        """Draw (top, left, height, width). The last resort is the largest central rectangle."""
        _, rows, columns = dimensions("RandomResizedCrop", img)
        if drawn := random_rectangle(rows, columns, scale, ratio):
            return drawn
        height, width = min(rows, round(columns / ratio[0])), min(columns, round(rows * ratio[1]))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def forward(self, img: AnyImage) -> AnyImage:
        rectangle = self.get_params(img, self.scale, self.ratio)
        return F.resized_crop(img, *rectangle, self.size, self.interpolation, self.antialias)

    def extra_repr(self) -> str:
        scale, ratio = (tuple(round(x, 4) for x in each) for each in (self.scale, self.ratio))
        rest = self._described(("interpolation", "antialias"))
        return f"size={self.size}, scale={scale}, ratio={ratio}, {rest}"


class _RandomFlip(Transform):
    _shown = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = probability(type(self).__name__, p)


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `p`."""

    def forward(self, img: AnyImage) -> AnyImage:
        return F.hflip(img) if _draws.uniform() < self.p else img


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `p`."""

    def forward(self, img: AnyImage) -> AnyImage:
        return F.vflip(img) if _draws.uniform() < self.p else img


class RandomRotation(Transform):
    """Turn by an angle from a range of degrees, or within so many degrees either way."""

    def __init__(
        self,
        degrees: float | Range,
        interpolation: Interpolation = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
    ) -> None:
        super().__init__()
        self.degrees = spread("RandomRotation", "degrees", degrees)
        self.interpolation = interpolation_mode("RandomRotation", interpolation)
        self.expand, self.center, self.fill = expand, center, fill or 0

    @staticmethod
    def get_params(degrees: Range) -> float:
        """Draw an angle."""
        return _draws.uniform(*degrees)

    def forward(self, img: AnyImage) -> AnyImage:
        angle = self.get_params(self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)

    def extra_repr(self) -> str:
        names = ("degrees", "interpolation", "expand", "center", "fill")
        return self._described([name for name in names if getattr(self, name) is not None])


class RandomAffine(Transform):
    """Turn, move, scale and shear.

    `translate` is the most that it moves, as fractions of the width and the height. `shear` is in
    degrees: one number or a range for x, or a range for x and then one for y.
    """

    def __init__(
        self,
        degrees: float | Range,
        translate: Sequence[float] | None = None,
        scale: Range | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Interpolation = InterpolationMode.NEAREST,
        fill: Fill = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        name = "RandomAffine"
        if translate is not None and (
            len(translate) != 2 or not 0 <= min(translate) <= max(translate) <= 1
        ):
            raise ValueError(f"{name}: translate must be two fractions, not {translate}")
        if scale is not None and interval(name, "scale", scale)[0] <= 0:
            raise ValueError(f"{name}: scale must be positive, not {scale}")
        if isinstance(shear, Sequence) and len(shear) == 4:
            shear = spread(name, "shear", shear[:2]) + spread(name, "shear", shear[2:])
        elif shear is not None:
            shear = spread(name, "shear", shear)
        self.degrees, self.shear = spread(name, "degrees", degrees), shear
        self.translate, self.scale, self.fill, self.center = translate, scale, fill or 0, center
        self.interpolation = interpolation_mode(name, interpolation)

    @staticmethod
    def get_params(
        degrees: Range,
        translate: Sequence[float] | None,
        scale_ranges: Range | None,
        shears: Sequence[float] | None,
        img_size: Sequence[int],
    ) -> tuple[float, tuple[int, int], float, tuple[float, float]]:
        """Draw an angle, a shift, a scale and a shear. `img_size` is (width, height)."""
        across, down = (a * b for a, b in zip(translate or (0, 0), img_size, strict=True))
        shift = round(_draws.uniform(-across, across)), round(_draws.uniform(-down, down))
        slants = [*(shears or ()), 0, 0, 0, 0]
        shear = _draws.uniform(*slants[:2]), _draws.uniform(*slants[2:4])
        return _draws.uniform(*degrees), shift, _draws.uniform(*(scale_ranges or (1, 1))), shear

    def forward(self, img: AnyImage) -> AnyImage:
        size = F.get_image_size(img)
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return F.affine(img, *drawn, self.interpolation, self.fill, self.center)

    def extra_repr(self) -> str:
        names = ("degrees", "translate", "scale", "shear", "interpolation", "fill", "center")
        unset = (None, 0, InterpolationMode.NEAREST)
        return self._described([name for name in names if getattr(self, name) not in unset])
