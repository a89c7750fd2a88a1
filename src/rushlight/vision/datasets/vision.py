"""The base of the image data sets."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.utils.data import Dataset
from rushlight.vision.transforms import Compose, ToTensor
from rushlight.vision.transforms.functional import to_pil_image

__all__ = ["StandardTransform", "VisionDataset"]

Location: TypeAlias = str | os.PathLike[str]
Step: TypeAlias = Callable[[Any], Any] | None


class StandardTransform:
    """One transform for an image and another for its target, as one function of both."""

    def __init__(self, transform: Step = None, target_transform: Step = None) -> None:
        self.transform, self.target_transform = transform, target_transform

    def __call__(self, input: Any, target: Any) -> tuple[Any, Any]:
        return transformed(self, input, target)

    def __repr__(self) -> str:
        steps = {"Transform: ": self.transform, "Target transform: ": self.target_transform}
        lines = [
            head + repr(step).replace("\n", "\n" + " " * len(head))
            for head, step in steps.items()
            if step is not None
        ]
        return "\n".join([type(self).__name__, *lines])


class VisionDataset(Dataset[Any]):
    """Keeps a root folder and transforms. A subclass defines `__getitem__` and `__len__`.

    `transforms` takes an image and its target together, in place of the other two.
    """

    def __init__(
        self,
        root: Location | None = None,
        transforms: Callable[[Any, Any], tuple[Any, Any]] | None = None,
        transform: Step = None,
        target_transform: Step = None,
    ) -> None:
        if transform is not None or target_transform is not None:
            if transforms is not None:
                raise ValueError(
                    f"{type(self).__name__}: pass either transforms, or transform and "
                    "target_transform"
                )
            transforms = StandardTransform(transform, target_transform)
        is_from_home = isinstance(root, str) and root.startswith("~")
        self.root: Any = str(Path(str(root)).expanduser()) if is_from_home else root
        self.transform, self.target_transform = transform, target_transform
        self.transforms = transforms

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")

    def extra_repr(self) -> str:
        """Further lines for `repr`."""
        return ""

    def __repr__(self) -> str:
        lines = [f"Dataset {type(self).__name__}", f"Number of datapoints: {len(self)}"]
        lines += [] if self.root is None else [f"Root location: {self.root}"]
        lines += self.extra_repr().splitlines()
        lines += [] if self.transforms is None else [repr(self.transforms)]
        return "\n    ".join(lines)


def transformed(
    owner: VisionDataset | StandardTransform, image: Any, target: Any
) -> tuple[Any, Any]:
    """A sample after its owner's transforms, which scripts may replace at any time."""
    return (
        image if owner.transform is None else owner.transform(image),
        target if owner.target_transform is None else owner.target_transform(target),
    )


def from_array(owner: VisionDataset, pixels: Array, target: Any) -> tuple[Any, Any]:
    """The same for an image that is kept as an array with channels last."""
    first: Any = owner.transform
    while type(first) is Compose and first.transforms:
        first = first.transforms[0]
    if type(first) is ToTensor and pixels.dtype == np.uint8:
        return transformed(owner, pixels, target)  # a PIL image would only double the time
    return transformed(
        owner, to_pil_image(pixels, "F" if pixels.dtype.kind == "f" else None), target
    )
