import numpy as np
import pytest

from idx_files import TRAIN_IMAGES, idx_bytes, write_dataset
from rushlight.train._dataset import SAMPLE_FOLDER, load_dataset


def test_the_sample_is_balanced_small_and_credited():
    dataset = load_dataset()
    assert np.bincount(dataset.train.labels).tolist() == [600] * 10
    assert np.bincount(dataset.test.labels).tolist() == [100] * 10
    assert sum(path.stat().st_size for path in SAMPLE_FOLDER.iterdir()) < 4_000_000
    assert "Zalando" in (SAMPLE_FOLDER / "LICENSE").read_text()


def test_batches_are_normalised():
    images, labels = load_dataset().train.batch(np.arange(1000))
    assert (images.shape, images.dtype) == ((1000, 1, 28, 28), np.float32)
    assert (labels.shape, labels.dtype) == ((1000,), np.int64)
    assert images.mean() == pytest.approx(0, abs=0.05)
    assert images.std() == pytest.approx(1, abs=0.05)


def test_blank_images_do_not_divide_by_zero(tmp_path):
    write_dataset(tmp_path, train=3)
    (tmp_path / TRAIN_IMAGES).write_bytes(idx_bytes(np.zeros((3, 28, 28), np.uint8)))
    images, _ = load_dataset(tmp_path).train.batch(slice(None))
    assert not images.any()
