"""CIFAR-10 and CIFAR-100, by Alex Krizhevsky: 32×32 colour photographs."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from rushlight.vision.datasets._batches import read_batch
from rushlight.vision.datasets.utils import check_integrity, download_and_extract_archive
from rushlight.vision.datasets.vision import Location, Step, VisionDataset, from_array

__all__ = ["CIFAR10", "CIFAR100"]


class CIFAR10(VisionDataset):
    """Ten classes, from `root/cifar-10-batches-py`.

    A sample is a PIL image and a class. `data` holds all the images as a uint8 NumPy array of
    shape (count, 32, 32, 3), and `targets` is a list.
    """

    base_folder = "cifar-10-batches-py"
    filename = "cifar-10-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list: ClassVar[list[list[str]]] = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list: ClassVar[list[list[str]]] = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta: ClassVar[dict[str, str]] = {
        "filename": "batches.meta",
        "key": "label_names",
        "md5": "5ff9c542aee3614f3951f8cda6e48888",
    }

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
        if damaged := self._first_damaged():
            raise RuntimeError(
                f"{type(self).__name__}: dataset not found or damaged: {damaged} is missing or has "
                f"another checksum. Pass download=True, or unpack {self.url} in {self.root}"
            )
        folder = Path(self.root, self.base_folder)
        batches = [
            read_batch(folder / name) for name, _ in (self.train_list if train else self.test_list)
        ]
        planes = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
        self.data: Any = planes.transpose(0, 2, 3, 1)
        key = "labels" if "labels" in batches[0] else "fine_labels"
        self.targets: Any = [label for batch in batches for label in batch[key]]
        self.classes: list[str] = read_batch(folder / self.meta["filename"])[self.meta["key"]]
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}

    def _first_damaged(self) -> Path | None:
        files = [*self.train_list, *self.test_list, [self.meta["filename"], self.meta["md5"]]]
        paths = ((Path(self.root, self.base_folder, name), md5) for name, md5 in files)
        return next((path for path, md5 in paths if not check_integrity(path, md5)), None)

    def download(self) -> None:
        """Fetch and unpack the archive, unless all its files are there and intact."""
        if self._first_damaged():
            download_and_extract_archive(self.url, self.root, None, self.filename, self.tgz_md5)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return from_array(self, self.data[index], self.targets[index])

    def __len__(self) -> int:
        return len(self.data)

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


class CIFAR100(CIFAR10):
    """A hundred classes, from `root/cifar-100-python`."""

    base_folder = "cifar-100-python"
    filename = "cifar-100-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list: ClassVar = [["train", "16019d7e3df5f24257cddd939b257f8d"]]
    test_list: ClassVar = [["test", "f0ef6b0ae62326f3e7ffdfab6717acfc"]]
    meta: ClassVar = {
        "filename": "meta",
        "key": "fine_label_names",
        "md5": "7973b15100ade9c7d40fb424638fde48",
    }
