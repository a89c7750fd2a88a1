"""Loads a data set in Fashion-MNIST's form: grey 28×28 images in ten classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rushlight.io._idx import IdxError, find_idx_files, read_idx

IMAGE_SHAPE = (28, 28)
NUM_CLASSES = 10
SAMPLE_FOLDER = Path(__file__).with_name("_sample")
FILE_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)

# This many images fix the mean and deviation well enough, without a float copy of the whole set.
_IMAGES_FOR_STATISTICS = 2000


class DatasetError(ValueError):
    """A folder does not hold a usable data set. The message is one line that names the cause."""


@dataclass(frozen=True)
class Split:
    """Labelled images, kept as bytes, with the training set's pixel statistics."""

    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    mean: float
    deviation: float

    def __len__(self) -> int:
        return len(self.labels)

    def batch(
        self, rows: slice | NDArray[np.int64]
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Return normalised images of shape (batch, 1, 28, 28), and their labels."""
        images = self.images[rows][:, np.newaxis].astype(np.float32)
        images -= self.mean
        images /= self.deviation
        return images, self.labels[rows]


@dataclass(frozen=True)
class Dataset:
    """The images to learn from and those to be tested on."""

    train: Split
    test: Split


def load_dataset(folder: Path = SAMPLE_FOLDER) -> Dataset:
    """Read and check the four IDX files in `folder`."""
    try:
        paths = find_idx_files(folder, FILE_NAMES)
        train_images, train_labels = _read_pair(*paths[:2])
        test_images, test_labels = _read_pair(*paths[2:])
    except IdxError as error:
        raise DatasetError(str(error)) from None

    subset = train_images[:: max(1, len(train_images) // _IMAGES_FOR_STATISTICS)]
    mean, deviation = float(subset.mean()), float(subset.std()) or 1.0
    return Dataset(
        train=Split(train_images, train_labels, mean, deviation),
        test=Split(test_images, test_labels, mean, deviation),
    )


def _read_pair(images_path: Path, labels_path: Path) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    images, labels = _read_images(images_path), _read_labels(labels_path)
    if len(images) != len(labels):
        raise DatasetError(
            f"{images_path} holds {len(images)} images, "
            f"but {labels_path.name} holds {len(labels)} labels"
        )
    return images, labels


def _read_images(path: Path) -> NDArray[np.uint8]:
    images = read_idx(path)
    if images.shape[1:] != IMAGE_SHAPE:
        raise DatasetError(f"{path}: expected images of shape (count, 28, 28), not {images.shape}")
    if images.dtype != np.uint8:
        raise DatasetError(f"{path}: expected pixels of type uint8, not {images.dtype}")
    if len(images) == 0:
        raise DatasetError(f"{path}: holds no images")
    return images


def _read_labels(path: Path) -> NDArray[np.int64]:
    labels = read_idx(path)
    if labels.ndim != 1:
        raise DatasetError(f"{path}: expected labels of shape (count,), not {labels.shape}")
    if not np.issubdtype(labels.dtype, np.integer):
        raise DatasetError(f"{path}: expected integer labels, not {labels.dtype}")
    outside = (labels < 0) | (labels >= NUM_CLASSES)
    if outside.any():
        index = outside.argmax()
        raise DatasetError(
            f"{path}: label {labels[index]} at index {index} is outside 0 to {NUM_CLASSES - 1}"
        )
    return labels.astype(np.int64)
