import gzip
import tracemalloc

import numpy as np
import pytest

from idx_files import TEST_LABELS, TRAIN_IMAGES, TYPE_CODES, idx_bytes, idx_header
from rushlight.io._idx import IdxError, find_idx_files, read_idx

both_packings = pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])


@pytest.fixture
def read(tmp_path):
    def read_content(content):
        path = tmp_path / "file"
        path.write_bytes(content)
        return read_idx(path)

    return read_content


def random_array(rng):
    shape = tuple(rng.integers(5, size=rng.integers(4)))
    return np.asarray(rng.uniform(0, 127, shape)).astype(rng.choice(list(TYPE_CODES)))


def test_reads_big_endian_elements(read):
    content = bytes.fromhex("00000b02 00000001 00000002 0102 fffe")
    assert read(content).tolist() == [[258, -2]]


@both_packings
def test_random_arrays_survive_a_round_trip(read, pack):
    rng = np.random.default_rng(0)
    for _ in range(200):
        expected = random_array(rng)
        actual = read(pack(idx_bytes(expected)))
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert actual.flags.writeable


@both_packings
def test_reads_an_array_of_several_megabytes(read, pack):
    expected = np.arange(700_001, dtype=np.int32) % 251
    np.testing.assert_array_equal(read(pack(idx_bytes(expected))), expected, strict=True)


@both_packings
def test_every_truncation_is_refused(read, pack):
    rng = np.random.default_rng(1)
    for _ in range(10):
        content = pack(idx_bytes(random_array(rng)))
        for length in range(len(content)):
            with pytest.raises(IdxError):
                read(content[:length])


@both_packings
def test_damage_is_refused_in_one_line_or_read_faithfully(read, pack):
    rng = np.random.default_rng(2)
    refusals = []
    for _ in range(500):
        content = bytearray(pack(idx_bytes(random_array(rng))))
        for position in rng.integers(min(len(content), 24), size=rng.integers(1, 4)):
            content[position] = rng.choice([0, 1, 255, rng.integers(256)])
        try:
            array = read(content)
        except IdxError as error:
            refusals.append(str(error))
        else:
            assert idx_bytes(array) == (content if pack is bytes else gzip.decompress(content))
    assert len(refusals) > 100
    assert not any("\n" in message for message in refusals)


@both_packings
def test_a_lying_header_is_refused_before_memory_is_taken(read, pack):
    content = pack(idx_header((1_000_000, 28, 28)) + bytes(8 << 20))
    tracemalloc.start()
    try:
        with pytest.raises(IdxError, match="takes 784000000 bytes, but 8388608 follow"):
            read(content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 << 20


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "not an IDX file"),
        (b"\0\0\x07\x00", "unknown element type 0x07"),
        (idx_header((2, 2))[:-1], "truncated inside the header"),
        (idx_header((2,)) + bytes(3), "longer than its header says"),
        (idx_header((0,) + (2**32 - 1,) * 3), "too large"),
        (idx_header((1,) * 200) + bytes(1), "too large"),
        (gzip.compress(idx_header((0,)))[:-9], "gzip stream ends early"),
        (gzip.compress(idx_header((0,)))[:-8] + bytes(8), "damaged gzip data"),
        (gzip.compress(gzip.compress(idx_header((0,)))), "compressed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(read, tmp_path, content, cause):
    with pytest.raises(IdxError, match=cause) as refusal:
        read(content)
    assert str(refusal.value).startswith(f"{tmp_path / 'file'}: ")


def test_a_file_that_cannot_be_opened_is_refused(tmp_path):
    with pytest.raises(IdxError, match="No such file"):
        read_idx(tmp_path / "absent")


@pytest.mark.parametrize("subfolder", [".", "raw", "FashionMNIST/raw"])
@pytest.mark.parametrize(
    "spelling",
    [
        "train-images-idx3-ubyte",
        "train-images-idx3-ubyte.gz",
        "train-images.idx3-ubyte",
        "train-images.idx3-ubyte.gz",
        "train-images-idx3-ubyte/train-images.idx3-ubyte",
    ],
)
def test_finds_the_usual_spellings(tmp_path, subfolder, spelling):
    path = tmp_path / subfolder / spelling
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    assert find_idx_files(tmp_path, [TRAIN_IMAGES]) == [path]


def test_files_from_two_folders_are_not_mixed(tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / TEST_LABELS).touch()
    (tmp_path / TRAIN_IMAGES).touch()
    with pytest.raises(IdxError, match=f"missing {TEST_LABELS}"):
        find_idx_files(tmp_path, [TRAIN_IMAGES, TEST_LABELS])
