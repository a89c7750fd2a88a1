"""Noise in the form of a data set, for trying a script without files."""

import operator
from typing import Any

from rushlight.tensor.generators import Generator
from rushlight.vision.datasets.vision import Step, VisionDataset, transformed
from rushlight.vision.transforms import _draws
from rushlight.vision.transforms.functional import to_pil_image

__all__ = ["FakeData"]


class FakeData(VisionDataset):
    """Random PIL images and classes. Each sample depends only on `index + random_offset`."""

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, ...] = (3, 224, 224),
        num_classes: int = 10,
        transform: Step = None,
        target_transform: Step = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if not -self.size <= (index := operator.index(index)) < self.size:
            raise IndexError(f"FakeData: index {index} is out of range for {self.size} samples")
        stream = Generator().manual_seed(index % self.size + self.random_offset)
        target = int(_draws.fractions((1,), stream)[0] * self.num_classes)
        *channels, height, width = self.image_size
        noise = _draws.fractions((height, width, *channels), stream)
        return transformed(self, to_pil_image(noise), target)

    def __len__(self) -> int:
        return self.size
