"""Where the scripts' batches come from. A feed yields `count` pairs of tensors."""

import gzip
import importlib.util
import os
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
    """Fashion-MNIST through a `DataLoader`, each sample transformed by the script's tensor ops."""

    def transform(image: Any) -> Any:
        pixels = framework.from_numpy(np.array(image)).view(28, 28, 1).permute(2, 0, 1)
        return (pixels.to(framework.float32).div(255) - _MEAN) / _DEVIATION

    return _loaded(framework, workload, count, transform)


def fashion_by_library(framework: ModuleType, workload: Workload, count: int) -> Pairs:
    """The same with `ToTensor` and `Normalize`. Without torchvision, PyTorch does as above."""
    library = "torchvision" if framework.__name__ == "torch" else "rushlight.vision"
    if importlib.util.find_spec(library) is None:
        return fashion(framework, workload, count)
    transforms = importlib.import_module(f"{library}.transforms")
    stages = [transforms.ToTensor(), transforms.Normalize((_MEAN,), (_DEVIATION,))]
    return _loaded(framework, workload, count, transforms.Compose(stages))


def _loaded(
    framework: ModuleType, workload: Workload, count: int, transform: Callable[[Any], Any]
) -> Pairs:
    from PIL import Image

    batch, *row = workload.input_shape
    images = framework.from_numpy(_read("train-images-idx3-ubyte.gz", 16)).view(-1, 28, 28)
    labels = framework.from_numpy(_read("train-labels-idx1-ubyte.gz", 8)).long()

    class Clothes(framework.utils.data.Dataset):
        def __len__(self) -> int:
            return min(count * batch, len(images))

        def __getitem__(self, index: int) -> tuple[Any, int]:
            return transform(Image.fromarray(images[index].numpy())), int(labels[index])

    loader = framework.utils.data.DataLoader(Clothes(), batch, shuffle=True)
    for x, y in loader:
        yield x.view(-1, *row), y


def _read(name: str, header: int) -> np.ndarray:
    contents = bytearray(gzip.decompress((FASHION / name).read_bytes()))
    return np.frombuffer(contents, np.uint8, offset=header)
