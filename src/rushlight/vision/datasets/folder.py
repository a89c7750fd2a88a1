"""Data sets with a folder for each class and a file for each sample."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from rushlight import _lazy
from rushlight.vision.datasets.vision import Location, Step, VisionDataset, transformed

__all__ = [
    "IMG_EXTENSIONS",
    "DatasetFolder",
    "ImageFolder",
    "default_loader",
    "find_classes",
    "has_file_allowed_extension",
    "is_image_file",
    "make_dataset",
    "pil_loader",
]

__getattr__ = _lazy.submodules(__name__)

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")

Extensions = str | tuple[str, ...]
FileTest = Callable[[str], bool]


def has_file_allowed_extension(filename: str, extensions: Extensions) -> bool:
    """Whether a name, in lower case, has one of these endings."""
    return filename.lower().endswith(
        extensions if isinstance(extensions, str) else tuple(extensions)
    )


def is_image_file(filename: str) -> bool:
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def pil_loader(path: Location) -> Image.Image:
    """The image in a file, in RGB."""
    with Image.open(path) as image:
        try:
            return image.convert("RGB")
        except OSError as error:
            raise OSError(f"{path}: {error}") from None


default_loader = pil_loader


def find_classes(directory: Location) -> tuple[list[str], dict[str, int]]:
    """The names of the subfolders in sorted order, and the number of each."""
    classes = sorted(entry.name for entry in Path(directory).iterdir() if entry.is_dir())
    if not classes:
        raise FileNotFoundError(
            f"{directory} has no subfolders; put the files of each class in a folder named after it"
        )
    return classes, {name: index for index, name in enumerate(classes)}


def make_dataset(
    directory: Location,
    class_to_idx: dict[str, int] | None = None,
    extensions: Extensions | None = None,
    is_valid_file: FileTest | None = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """The path and the class of each file at any depth in the classes' folders, in sorted order."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("make_dataset: pass either extensions or is_valid_file")
    is_wanted = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions or ()))
    directory = os.path.expanduser(directory)  # noqa: PTH111  # paths keep the user's spelling
    if class_to_idx is None:
        _, class_to_idx = find_classes(directory)
    if not class_to_idx:
        raise ValueError("make_dataset: class_to_idx is empty")
    samples, empty = [], []
    for name, index in sorted(class_to_idx.items()):
        paths = list(filter(is_wanted, _files(directory, name)))
        samples += [(path, index) for path in paths]
        empty += [] if paths else [name]
    if empty and not allow_empty:
        wanted = (
            "that is_valid_file accepts" if extensions is None else f"that ends in {extensions}"
        )
        raise FileNotFoundError(
            f"{directory}: there is no file {wanted} for the classes {', '.join(empty)}; remove "
            "their folders, or pass allow_empty=True"
        )
    return samples


def _files(directory: str, name: str) -> list[str]:
    # `pathlib` would take several times as long over a million files.
    join = os.path.join
    walked = sorted(os.walk(join(directory, name), followlinks=True))
    return [join(folder, file) for folder, _, files in walked for file in sorted(files)]


class DatasetFolder(VisionDataset):
    """Files like `root/class/name.ext`, which `loader` reads when a sample is asked for.

    `samples` lists each path with its class, and `targets` the classes alone.
    """

    def __init__(
        self,
        root: Location,
        loader: Callable[[str], Any],
        extensions: Extensions | None = None,
        transform: Step = None,
        target_transform: Step = None,
        is_valid_file: FileTest | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root,
            class_to_idx=self.class_to_idx,
            extensions=extensions,
            is_valid_file=is_valid_file,
            allow_empty=allow_empty,
        )
        self.targets = [target for _, target in self.samples]

    # A subclass overrides these for another layout.
    find_classes = staticmethod(find_classes)
    make_dataset = staticmethod(make_dataset)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return transformed(self, self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """Images like `root/dog/1.png` and `root/cat/2.jpg`, as PIL images in RGB."""

    def __init__(
        self,
        root: Location,
        transform: Step = None,
        target_transform: Step = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: FileTest | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
