"""The second version's spellings of the transforms, for one plain image or batch.

Boxes, masks and samples of several parts are refused. Where the first version refuses an image of
the wrong kind, the conversions here pass it on.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from PIL.Image import Image

from rushlight import _lazy, dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor
from rushlight.vision import transforms as _first
from rushlight.vision.transforms import InterpolationMode
from rushlight.vision.transforms._base import Plain, Transform
from rushlight.vision.transforms.v2 import functional

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "ConvertImageDtype",
    "GaussianBlur",
    "Grayscale",
    "Identity",
    "InterpolationMode",
    "Lambda",
    "Normalize",
    "PILToTensor",
    "Pad",
    "RandomAffine",
    "RandomApply",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomOrder",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToPILImage",
    "ToPureTensor",
    "ToTensor",
]
__getattr__ = _lazy.submodules(__name__)


class _OneInput(Plain):
    """Refuses what torchvision would take apart in order to transform the parts alike."""

    _refused: ClassVar[tuple[type, ...]] = (tuple, list, Mapping)
    #: What it transforms. Anything else is passed on.
    _wanted: tuple[type, ...] = (object,)

    def __call__(self, /, *inputs: Any, **kwargs: Any) -> Any:
        if len(inputs) != 1 or isinstance(inputs[0], self._refused):
            given = ", ".join(type(each).__name__ for each in inputs)
            raise NotImplementedError(
                f"{type(self).__name__}: takes one image or batch, not ({given}); transforming "
                "boxes, masks or several inputs together is not built"
            )
        if not isinstance(inputs[0], self._wanted):
            return inputs[0]
        return super().__call__(*inputs, **kwargs)


class _OfOthers(_OneInput):
    """The steps may be the user's own, which can take anything."""

    _refused = ()


class Compose(_OfOthers, _first.Compose, Transform): ...


class RandomApply(_OfOthers, _first.RandomApply): ...


class RandomChoice(_OfOthers, _first.RandomChoice, Transform): ...


class RandomOrder(_OfOthers, _first.RandomOrder, Transform): ...


class CenterCrop(_OneInput, _first.CenterCrop): ...


class ColorJitter(_OneInput, _first.ColorJitter): ...


class GaussianBlur(_OneInput, _first.GaussianBlur): ...


class Grayscale(_OneInput, _first.Grayscale): ...


class Normalize(_OneInput, _first.Normalize): ...


class Pad(_OneInput, _first.Pad): ...


class RandomAffine(_OneInput, _first.RandomAffine): ...


class RandomCrop(_OneInput, _first.RandomCrop): ...


class RandomGrayscale(_OneInput, _first.RandomGrayscale): ...


class RandomHorizontalFlip(_OneInput, _first.RandomHorizontalFlip): ...


class RandomResizedCrop(_OneInput, _first.RandomResizedCrop): ...


class RandomRotation(_OneInput, _first.RandomRotation): ...


class RandomVerticalFlip(_OneInput, _first.RandomVerticalFlip): ...


class Resize(_OneInput, _first.Resize): ...


class ToTensor(_OneInput, _first.ToTensor, Transform):
    _wanted = (Image, np.ndarray)


class PILToTensor(_OneInput, _first.PILToTensor, Transform):
    _wanted = (Image,)


class ToPILImage(_OneInput, _first.ToPILImage, Transform):
    _wanted = (Tensor, np.ndarray)


class ConvertImageDtype(_OneInput, _first.ConvertImageDtype):
    _wanted = (Tensor,)


class RandomErasing(_OneInput, _first.RandomErasing):
    def forward(self, img: Any) -> Any:
        if isinstance(img, Image):
            return functional.to_pil_image(super().forward(functional.to_image(img)), img.mode)
        return super().forward(img)


class Lambda(_OneInput, _first.Lambda, Transform):
    """A function of your own, for inputs of some types or of any."""

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        super().__init__(lambd)
        self._wanted = self.types = types or (object,)


class Identity(_OneInput, Transform):
    """Change nothing."""

    def forward(self, img: Any) -> Any:
        return img


class ToPureTensor(Identity):
    """Change nothing, since images are plain tensors already."""


class ToImage(_OneInput, Transform):
    """A PIL image or an array as a tensor with channels first, in its own type."""

    def forward(self, img: Tensor | Image | Array) -> Tensor:
        return functional.to_image(img)


class ToDtype(_OneInput, Transform):
    """Change a tensor's type. With `scale`, the values move to that type's range."""

    _shown, _wanted = ("scale",), (Tensor,)

    def __init__(self, dtype: dtypes.dtype, scale: bool = False) -> None:
        super().__init__()
        if isinstance(dtype, Mapping):
            raise NotImplementedError("ToDtype: a dtype for each kind of input is not built")
        if not isinstance(dtype, dtypes.dtype):
            raise ValueError(f"ToDtype: needs a dtype, not {dtype!r}")
        self.dtype, self.scale = dtype, scale

    def forward(self, img: Tensor) -> Tensor:
        return functional.to_dtype(img, self.dtype, self.scale)
