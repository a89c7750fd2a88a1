"""Transforms from one kind of image to another."""

from PIL.Image import Image

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.tensor import Tensor
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms._base import Plain, Transform


class ToTensor(Plain):
    """A PIL image or an array as a tensor with channels first. Bytes become floats from 0 to 1."""

    def forward(self, pic: Image | Array) -> Tensor:
        return F.to_tensor(pic)


class PILToTensor(Plain):
    """A PIL image as a tensor with channels first, in its own type."""

    def forward(self, pic: Image) -> Tensor:
        return F.pil_to_tensor(pic)


class ToPILImage(Plain):
    """A tensor with channels first, or an array with channels last, as a PIL image."""

    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, pic: Tensor | Array) -> Image:
        return F.to_pil_image(pic, self.mode)

    def extra_repr(self) -> str:
        return f"mode={self.mode}" if self.mode else ""


class ConvertImageDtype(Transform):
    """Change a tensor's type, and scale its values to that type's range."""

    def __init__(self, dtype: dtypes.dtype = dtypes.float32) -> None:
        super().__init__()
        self.dtype = dtype

    def forward(self, image: Tensor) -> Tensor:
        return F.convert_image_dtype(image, self.dtype)
