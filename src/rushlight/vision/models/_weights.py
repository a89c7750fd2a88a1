"""Published weights: where they are, and how images were prepared for them."""

import enum
import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from PIL.Image import Image

from rushlight import hub, serialization
from rushlight.errors import suggestion
from rushlight.io._download import Checksum, fetch, is_intact
from rushlight.nn import Module
from rushlight.settings import settings
from rushlight.tensor import Tensor
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms._base import Transform

MIRROR = "https://download.pytorch.org/models/"

_Model = TypeVar("_Model", bound=Module)


class ImageClassification(Transform):
    """Resize, take the middle, and normalise as for ImageNet."""

    def __init__(
        self,
        *,
        crop_size: int,
        resize_size: int = 256,
        mean: tuple[float, ...] = (0.485, 0.456, 0.406),
        std: tuple[float, ...] = (0.229, 0.224, 0.225),
        interpolation: F.InterpolationMode = F.InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.crop_size, self.resize_size = [crop_size], [resize_size]
        self.mean, self.std = list(mean), list(std)
        self.interpolation, self.antialias = interpolation, antialias

    def forward(self, img: Any) -> Tensor:
        img = F.resize(img, self.resize_size, self.interpolation, antialias=self.antialias)
        img = F.center_crop(img, self.crop_size)
        tensor = F.pil_to_tensor(img) if isinstance(img, Image) else img
        return F.normalize(F.convert_image_dtype(tensor), self.mean, self.std)

    def __repr__(self) -> str:
        names = ("crop_size", "resize_size", "mean", "std", "interpolation")
        lines = "".join(f"\n    {name}={getattr(self, name)}" for name in names)
        return f"{type(self).__name__}({lines}\n)"


@dataclass(frozen=True)
class Published:
    #: It ends in a dash, the start of the file's SHA-256, and a suffix.
    filename: str
    resize_size: int = 256


class WeightsEnum(enum.Enum):
    """The sets of weights for one model. `DEFAULT` is the most accurate."""

    _value_: Published

    @classmethod
    def verify(cls, obj: Any) -> Self | None:
        """The member that a `weights` argument means."""
        if isinstance(obj, str):
            name = obj.removeprefix(f"{cls.__name__}.")
            if name not in cls.__members__:
                raise KeyError(f"{cls.__name__} has no {name!r}{suggestion(name, cls.__members__)}")
            return cls[name]
        if obj is not None and not isinstance(obj, cls):
            raise TypeError(f"weights must be one of {cls.__name__}, not {obj!r}")
        return obj

    @property
    def url(self) -> str:
        return MIRROR + self.value.filename

    @property
    def transforms(self) -> Callable[..., ImageClassification]:
        """Makes the transform that prepares an image for these weights."""
        size = self.value.resize_size
        return functools.partial(ImageClassification, crop_size=224, resize_size=size)

    @property
    def meta(self) -> dict[str, Any]:
        raise NotImplementedError(f"{self!r}: meta, with the names of the classes, is not built")

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> Any:
        """The tensors, from PyTorch's cache, ours or the network. The hash is always checked."""
        name = self.value.filename
        checksum = Checksum("sha256", Path(name).stem.rpartition("-")[2])
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(hub.get_dir(), "checkpoints", name)
            if not is_intact(path, checksum):
                path = Path(settings.cache_dir or scratch, "weights", name)
                fetch([self.url], path, checksum, announce=progress)
            return serialization.load(path, map_location="cpu")

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


Weights = WeightsEnum | str | bool | None


def built(
    published: type[WeightsEnum],
    weights: Weights,
    progress: bool,
    make: Callable[..., _Model],
    *structure: Any,
    pretrained: bool = False,
    **options: Any,
) -> _Model:
    """`make(*structure, **options)`, with the weights that a model's function was asked for."""
    if weights is True or (pretrained and weights is None):
        weights = "IMAGENET1K_V1"
    chosen = published.verify(weights or None)
    if chosen is None:
        return make(*structure, **options)
    if options.get("num_classes", 1000) != 1000:
        raise ValueError(
            f"{chosen!r} has 1000 classes, not {options['num_classes']}; load it, and then replace "
            "the model's last layer"
        )
    state, model = chosen.get_state_dict(progress), make(*structure, **options)
    model.load_state_dict(state)
    return model
