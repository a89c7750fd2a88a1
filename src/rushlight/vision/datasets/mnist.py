"""MNIST and the data sets that share its files: grey 28×28 images in ten classes."""

from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urljoin

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.io._download import Checksum, fetch
from rushlight.io._idx import IdxError, find_idx_files, read_idx
from rushlight.tensor import Tensor, dispatch, exchange
from rushlight.vision.datasets.utils import extract_archive
from rushlight.vision.datasets.vision import Location, Step, VisionDataset, from_array

__all__ = ["KMNIST", "MNIST", "FashionMNIST"]

_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def _resources(*md5s: str) -> list[tuple[str, str]]:
    return [(f"{name}.gz", md5) for name, md5 in zip(_NAMES, md5s, strict=True)]


class MNIST(VisionDataset):
    """Handwritten digits, by LeCun, Cortes and Burges, from `root/MNIST/raw`.

    A sample is a PIL image and a class. `data` holds all the images as a uint8 tensor of shape
    (count, 28, 28), and `targets` the classes.
    """

    mirrors: ClassVar[list[str]] = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    ]
    resources: ClassVar[list[tuple[str, str]]] = _resources(
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    )
    classes: ClassVar[list[str]] = [f"{digit} - {name}" for digit, name in enumerate(_DIGITS)]

    def __init__(
        self,
        root: Location,
        train: bool = True,
        transform: Step = None,
        target_transform: Step = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        try:
            paths = find_idx_files(Path(self.raw_folder), _NAMES[:2] if train else _NAMES[2:])
            images, labels = map(read_idx, paths)
        except IdxError as error:
            raise RuntimeError(
                f"{type(self).__name__}: dataset not found or damaged: {error}. Pass "
                f"download=True, or put the published files in {self.raw_folder}"
            ) from None
        is_labelled = labels.dtype.kind in "iu" and labels.shape == images.shape[:1]
        if images.dtype != np.uint8 or images.ndim != 3 or not is_labelled:
            raise RuntimeError(
                f"{type(self).__name__}: {self.raw_folder} must hold uint8 images and a label for "
                f"each, not {images.dtype} {images.shape} and {labels.dtype} {labels.shape}"
            )
        self.data: Any = exchange.adopted(images)
        self.targets: Any = exchange.adopted(labels.astype(np.int64))

    @property
    def raw_folder(self) -> str:
        return str(Path(self.root, type(self).__name__, "raw"))

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    # Older scripts use these names.
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    def download(self) -> None:
        """Fetch and unpack each file that is missing or cannot be read."""
        folder = Path(self.raw_folder)
        for address, md5 in self.resources:
            path = folder / address.rpartition("/")[2]
            try:
                read_idx(*find_idx_files(folder, [path.stem]))
            except IdxError:
                urls = [urljoin(f"{mirror.rstrip('/')}/", address) for mirror in self.mirrors]
                fetch(urls, path, Checksum("md5", md5 or ""))
                extract_archive(path)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return from_array(self, _values(self.data)[index], int(_values(self.targets)[index]))

    def __len__(self) -> int:
        return len(self.data)

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


def _values(held: Tensor | Array) -> Array:
    """Scripts replace `data` and `targets`, with tensors, arrays or lists."""
    return dispatch.peek(held) if isinstance(held, Tensor) else held


class FashionMNIST(MNIST):
    """Clothes, by Zalando Research, from `root/FashionMNIST/raw`."""

    mirrors: ClassVar = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = _resources(
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    )
    classes: ClassVar = [
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ]


class KMNIST(MNIST):
    """Cursive Japanese, by the Center for Open Data in the Humanities, from `root/KMNIST/raw`."""

    mirrors: ClassVar = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = _resources(
        "bdb82020997e1d708af4cf47b453dcf7",
        "e144d726b3acfaa3e44228e80efcd344",
        "5c965bf0a639b31b8f53240b1b52f4d7",
        "7320c461ea6c1c855c0b718fb2a4b134",
    )
    classes: ClassVar = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]
