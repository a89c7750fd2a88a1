import gzip
import hashlib
import io
import pickle
import random
import tarfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import rushlight as rl
from idx_files import TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, write_dataset
from rushlight.engine.node import local
from rushlight.utils.data import DataLoader
from rushlight.vision import datasets, transforms as T
from rushlight.vision.datasets._batches import read_batch

PIXELS = np.random.default_rng(0).integers(256, size=(2, 3072), dtype=np.uint8)


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def published(server, tmp_path_factory, monkeypatch):
    """A small MNIST on the server, and the folder of its unpacked files."""
    folder = write_dataset(tmp_path_factory.mktemp("published"))
    server.files = {f"/{x.name}.gz": gzip.compress(x.read_bytes()) for x in folder.iterdir()}
    resources = [(name[1:], md5(content)) for name, content in server.files.items()]
    monkeypatch.setattr(datasets.MNIST, "resources", resources)
    return folder


def test_mnist_downloads_once_from_the_mirror_that_works(server, published, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.MNIST, "mirrors", [f"{server.url}/gone/", server.url])
    train = datasets.MNIST(tmp_path, download=True)
    assert len(server.requests) == 8
    test = datasets.MNIST(str(tmp_path), train=False, download=True, target_transform=str)
    assert len(server.requests) == 8
    assert (tmp_path / "MNIST/raw" / TEST_LABELS).is_file()
    assert rl.equal(train.data, rl.io.read(published / TRAIN_IMAGES, "idx"))
    assert (train.targets.dtype, len(train), len(test)) == (rl.int64, 20, 10)
    image, target = test[rl.tensor(3)]
    assert (image.mode, target, test.class_to_idx["3 - three"]) == ("L", "3", 3)
    assert_array_equal(image, test.data[3])
    assert "Split: Test\n    StandardTransform\nTarget transform: <class 'str'>" in repr(test)


def test_mnist_repairs_a_damaged_file(server, published, tmp_path):
    datasets.MNIST(tmp_path, download=True)
    for name in TRAIN_LABELS, f"{TRAIN_LABELS}.gz":
        path = tmp_path / "MNIST/raw" / name
        path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(RuntimeError, match=r"truncated.*download=True"):
        datasets.MNIST(tmp_path)
    assert len(datasets.MNIST(tmp_path, download=True)) == 20
    assert server.requests[4:] == [f"/{TRAIN_LABELS}.gz"]


def test_another_data_set_is_not_taken_for_this_one(published, tmp_path):
    datasets.MNIST(tmp_path, download=True)
    with pytest.raises(RuntimeError, match="not found"):
        datasets.FashionMNIST(tmp_path)
    with pytest.raises(RuntimeError, match=r"(?s)its md5 is.*save it as .*KMNIST/raw"):
        datasets.KMNIST(tmp_path, download=True)


def test_scripts_may_replace_the_data(published, tmp_path):
    data = datasets.MNIST(tmp_path, download=True)
    odd = data.targets % 2 == 1
    data.data, data.targets = data.data[odd], (data.targets[odd] // 2).tolist()
    data.transform = T.ToTensor()
    images, targets = next(iter(DataLoader(data, batch_size=5)))
    assert rl.equal(images, data.data[:5, None] / 255)
    assert targets.tolist() == [0, 1, 2, 3, 4]


def test_samples_leave_pending_work_alone(published, tmp_path):
    data = datasets.MNIST(tmp_path, download=True, transform=T.ToTensor())
    pending, recording = rl.ones(2) + 1, local.recording
    before = recording.flushes, len(recording.nodes)
    assert len(list(data)) == 20
    assert (recording.flushes, len(recording.nodes)) == before
    assert pending.sum() == 4


class Python2Pickler(pickle._Pickler):
    """Writes as the published files were written: text and bytes are one type."""

    dispatch = pickle._Pickler.dispatch.copy()

    def save_string(self, value):
        raw = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + len(raw).to_bytes(4, "little") + raw)

    dispatch[str] = dispatch[bytes] = save_string


def pickled(value):
    Python2Pickler(file := io.BytesIO(), 2).dump(value)
    return file.getvalue().replace(b"numpy._core", b"numpy.core")


@pytest.mark.parametrize(
    ("kind", "key"), [(datasets.CIFAR10, "labels"), (datasets.CIFAR100, "fine_labels")]
)
def test_cifar(server, tmp_path, monkeypatch, kind, key):
    batch, meta = pickled({"data": PIXELS, key: [1, 0]}), pickled({kind.meta["key"]: ["a", "b"]})
    files = {name: batch for name, _ in kind.train_list + kind.test_list}
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        for name, content in (files | {kind.meta["filename"]: meta}).items():
            member = tarfile.TarInfo(f"{kind.base_folder}/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    server.files[f"/{kind.filename}"] = archive.getvalue()
    monkeypatch.setattr(kind, "tgz_md5", md5(archive.getvalue()))
    monkeypatch.setattr(kind, "meta", kind.meta | {"md5": md5(meta)})
    for name in "train_list", "test_list":
        monkeypatch.setattr(kind, name, [[file, md5(batch)] for file, _ in getattr(kind, name)])

    with pytest.raises(RuntimeError, match="download=True"):
        kind(tmp_path)
    train = kind(tmp_path, download=True)
    assert train.targets == [1, 0] * len(kind.train_list)
    assert train.data.shape == (len(train), 32, 32, 3)
    assert (train.classes, train.class_to_idx) == (["a", "b"], {"a": 0, "b": 1})
    (tmp_path / kind.base_folder / kind.test_list[0][0]).write_bytes(b"spoilt")
    image, target = kind(tmp_path, False, T.PILToTensor(), download=True)[1]
    assert_array_equal(image.flatten(), PIXELS[1])
    assert (target, len(server.requests)) == (0, 1)


def test_a_cifar_file_cannot_run_code(tmp_path):
    class Intruder:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    (path := tmp_path / "batch").write_bytes(pickle.dumps({"data": Intruder()}))
    with pytest.raises(RuntimeError, match="no CIFAR file does"):
        read_batch(path)
    assert not (tmp_path / "touched").exists()


def test_a_mutated_cifar_file_is_read_or_refused(tmp_path):
    path, rng, value = tmp_path / "batch", random.Random(0), {"data": PIXELS[:, :4], "labels": [1]}
    for original in pickled(value), pickle.dumps(value, 2), pickle.dumps(value, 4):
        path.write_bytes(original)
        assert_array_equal(read_batch(path)["data"], value["data"])
        for _ in range(150):
            content = bytearray(original)
            content[rng.randrange(len(content))] = rng.randrange(256)
            path.write_bytes(content)
            with suppress(RuntimeError):
                assert isinstance(read_batch(path), dict)


@pytest.fixture
def pets(tmp_path):
    for name in "dog/2.png", "dog/10.JPG", "dog/pups/a.bmp", "chat é/1.png":
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        Image.new("L", (4, 3), 200).save(tmp_path / name)
    (tmp_path / "dog/notes.txt").write_text("woof")
    (tmp_path / "README").touch()
    return tmp_path


def test_image_folder(pets):
    data = datasets.ImageFolder(pets, T.PILToTensor())
    assert (data.classes, data.targets) == (["chat é", "dog"], [0, 1, 1, 1])
    assert [Path(path).name for path, _ in data.imgs] == ["1.png", "10.JPG", "2.png", "a.bmp"]
    assert all(image.tolist() == [[[200] * 4] * 3] * 3 for image, _ in data)
    texts = datasets.DatasetFolder(pets, lambda x: Path(x).read_text(), ".txt", allow_empty=True)
    assert list(texts) == [("woof", 1)]
    assert len(datasets.ImageFolder(pets, is_valid_file=lambda x: x.endswith("png"))) == 2


def test_image_folder_names_what_is_wrong(pets):
    Image.fromarray(PIXELS).save(path := pets / "chat é/1.png")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(OSError, match=r"1\.png: .*truncated"):
        datasets.ImageFolder(pets)[0]
    with pytest.raises(FileNotFoundError, match="no subfolders"):
        datasets.ImageFolder(pets / "chat é")
    (pets / "fish").mkdir()
    with pytest.raises(FileNotFoundError, match="classes fish"):
        datasets.ImageFolder(pets)


def test_fake_data_depends_only_on_the_index():
    state = rl.get_rng_state()
    samples = list(datasets.FakeData(40, (3, 5, 6), num_classes=3))
    assert rl.equal(rl.get_rng_state(), state)
    assert {(image.mode, image.size) for image, _ in samples} == {("RGB", (6, 5))}
    assert {target for _, target in samples} == {0, 1, 2}
    assert datasets.FakeData(9, (3, 5, 6), 3, random_offset=7)[1] == samples[8] != samples[1]
