"""Writes IDX files and small data sets for tests."""

import struct
from pathlib import Path

import numpy as np

TYPE_CODES = {
    "uint8": 0x08,
    "int8": 0x09,
    "int16": 0x0B,
    "int32": 0x0C,
    "float32": 0x0D,
    "float64": 0x0E,
}
TRAIN_IMAGES = "train-images-idx3-ubyte"
TRAIN_LABELS = "train-labels-idx1-ubyte"
TEST_IMAGES = "t10k-images-idx3-ubyte"
TEST_LABELS = "t10k-labels-idx1-ubyte"


def idx_header(shape, dtype="uint8") -> bytes:
    return struct.pack(f">2xBB{len(shape)}I", TYPE_CODES[dtype], len(shape), *shape)


def idx_bytes(array: np.ndarray) -> bytes:
    big_endian = array.astype(array.dtype.newbyteorder(">"))
    return idx_header(array.shape, array.dtype.name) + big_endian.tobytes()


def write_dataset(folder: Path, train: int = 20, test: int = 10) -> Path:
    """Write noisy images in which the position of a bright band gives the class."""
    rng = np.random.default_rng(0)
    for count, images_name, labels_name in (
        (train, TRAIN_IMAGES, TRAIN_LABELS),
        (test, TEST_IMAGES, TEST_LABELS),
    ):
        labels = (np.arange(count) % 10).astype(np.uint8)
        images = rng.integers(64, size=(count, 28, 28), dtype=np.uint8)
        for image, label in zip(images, labels, strict=True):
            image[4 + 2 * label : 6 + 2 * label] = 255
        (folder / images_name).write_bytes(idx_bytes(images))
        (folder / labels_name).write_bytes(idx_bytes(labels))
    return folder
