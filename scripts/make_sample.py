"""Cuts the sample inside the package from the full Fashion-MNIST.

Usage: python scripts/make_sample.py [FOLDER]

FOLDER defaults to where Debian's package `dataset-fashion-mnist` installs the data.
"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np

from rushlight.train._recipes._image_files import FILE_NAMES, SAMPLE_FOLDER, Part, labelled


def first_of_each_class(part: Part, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first `count` images of each class in their original order, and their labels."""
    images, labels = np.asarray(part.images)[:, 0], np.asarray(part.labels)
    by_class = [np.flatnonzero(labels == label)[:count] for label in np.unique(labels)]
    rows = np.sort(np.concatenate(by_class))
    return images[rows], labels[rows]


def write_idx(path: Path, array: np.ndarray) -> None:
    """Write `array` as gzipped unsigned bytes, without a time stamp so that runs are identical."""
    header = struct.pack(f">2xBB{array.ndim}I", 0x08, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes(), mtime=0))


def main(folder: str = "/usr/share/datasets/fashion-mnist") -> None:
    parts = labelled(Path(folder), [])
    arrays = (*first_of_each_class(parts["train"], 600), *first_of_each_class(parts["test"], 100))
    for name, array in zip(FILE_NAMES, arrays, strict=True):
        write_idx(SAMPLE_FOLDER / f"{name}.gz", array)


if __name__ == "__main__":
    main(*sys.argv[1:])
