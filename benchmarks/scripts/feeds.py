"""Where the scripts' batches come from. A feed yields `count` pairs of tensors."""

import gzip
import importlib.util
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

Pairs = Iterator[tuple[Any, Any]]
Feed = Callable[[ModuleType, Workload, int], Pairs]

#: The folder of gzipped IDX files. By default, that of Debian's `dataset-fashion-mnist`.
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
_IMAGES, _LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"
_MEAN, _DEVIATION = 0.286, 0.353


def drawn(framework: ModuleType, workload: Workload, count: int) -> Pairs:
    for x, y in workload.batches(count):
        yield framework.from_numpy(x), framework.from_numpy(y)


def random_lengths(framework: ModuleType, workload: Workload, count: int) -> Pairs:
    """Sequences of 20 to 128 tokens, with a new length for each batch."""
    lengths = np.random.default_rng(0).integers(20, 129, count)
    for seed, length in enumerate(lengths):
        ((x, y),) = workload.batches(1, seed=seed, shape=(workload.input_shape[0], length))
        yield framework.from_numpy(x), framework.from_numpy(y)


def text(framework: ModuleType, workload: Workload, count: int) -> Pairs:
    """Bytes of Python's reference manual with their successors: something that can be learnt."""
    from pydoc_data.topics import topics

    data = np.frombuffer("".join(topics.values()).encode(), np.uint8).astype(np.int64)
    batch, length = workload.input_shape
    for starts in np.random.default_rng(0).integers(len(data) - length, size=(count, batch, 1)):
        places = starts + np.arange(length)
        yield framework.from_numpy(data[places]), framework.from_numpy(data[places + 1])


def fashion(framework: ModuleType, workload: Workload, count: int) -> Pairs:
    """Fashion-MNIST in a `Dataset` of the script's own, which transforms with tensor ops."""
    from PIL import Image

    images = framework.from_numpy(_read(_IMAGES, 16)).view(-1, 28, 28)
    labels = framework.from_numpy(_read(_LABELS, 8)).long()

    class Clothes(framework.utils.data.Dataset):
        def __len__(self) -> int:
            return len(images)

        def __getitem__(self, index: int) -> tuple[Any, int]:
            image = Image.fromarray(images[index].numpy())
            pixels = framework.from_numpy(np.array(image)).view(28, 28, 1).permute(2, 0, 1)
            shades = pixels.to(framework.float32).div(255)
            return (shades - _MEAN) / _DEVIATION, int(labels[index])

    return _loaded(framework, Clothes(), workload, count)


def fashion_by_library(framework: ModuleType, workload: Workload, count: int) -> Pairs:
    """The same by `FashionMNIST`, `ToTensor` and `Normalize`.

    Without torchvision, PyTorch takes the way above, which is torchvision's less its checks.
    """
    library = "torchvision" if framework.__name__ == "torch" else "rushlight.vision"
    if importlib.util.find_spec(library) is None:
        return fashion(framework, workload, count)
    vision = importlib.import_module(library)
    stages = [vision.transforms.ToTensor(), vision.transforms.Normalize((_MEAN,), (_DEVIATION,))]
    with tempfile.TemporaryDirectory() as root:
        (raw := Path(root, "FashionMNIST", "raw")).mkdir(parents=True)
        for path in FASHION.glob("*.gz"):
            (raw / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        dataset = vision.datasets.FashionMNIST(root, transform=vision.transforms.Compose(stages))
    return _loaded(framework, dataset, workload, count)


def _loaded(framework: ModuleType, dataset: Any, workload: Workload, count: int) -> Pairs:
    batch, *row = workload.input_shape
    loader = framework.utils.data.DataLoader(dataset, batch, shuffle=True)
    for x, y in itertools.islice(loader, count):
        yield x.view(-1, *row), y


def _read(name: str, header: int) -> np.ndarray:
    contents = bytearray(gzip.decompress((FASHION / name).read_bytes()))
    return np.frombuffer(contents, np.uint8, offset=header)
