import re

import numpy as np
import pytest

import rushlight as rl
from idx_files import (
    TEST_IMAGES,
    TEST_LABELS,
    TRAIN_IMAGES,
    TRAIN_LABELS,
    idx_bytes,
    idx_header,
    write_dataset,
)
from rushlight.backends import register
from rushlight.cli import main
from rushlight.train._recipes._image_files import SAMPLE_FOLDER, labelled
from support.toy_devices import GPU, Listed, empty_registry


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("runs"))


def printed_accuracy(output):
    return 100 * float(re.findall(r"accuracy (\d\.\d+)", output)[-1])


@pytest.fixture
def refusal(capsys):
    """Run `train cnn`, check that it fails with a single line, and return that line."""

    def run(*options):
        assert main(["train", "cnn", *map(str, options)]) != 0
        output, errors = capsys.readouterr()
        assert "Pass" not in output
        (line,) = errors.splitlines()
        assert line.startswith("rushlight: error: ")
        return line

    return run


def test_learns_the_built_in_sample(capsys):
    assert main(["train", "cnn", "--num-passes", "1"]) == 0
    output = capsys.readouterr().out
    assert "6,000 training and 1,000 test images" in output
    assert printed_accuracy(output) > 70


@pytest.mark.device
@pytest.mark.usefixtures("optimised_kernels")
def test_learns_the_built_in_sample_on_a_device(tmp_path, capsys, device):
    # Ten batches, since the device may be an emulator. Chance is 10%, and the CPU reaches 66%.
    sample = labelled(SAMPLE_FOLDER, [])
    for name, array in {
        TRAIN_IMAGES: sample["train"].images[:640, 0],
        TRAIN_LABELS: sample["train"].labels[:640],
        TEST_IMAGES: sample["test"].images[:192, 0],
        TEST_LABELS: sample["test"].labels[:192],
    }.items():
        (tmp_path / name).write_bytes(idx_bytes(np.asarray(array, np.uint8)))
    options = ["--data", str(tmp_path), "--num-passes", "1", "--device", device]
    assert main(["train", "cnn", *options]) == 0
    output = capsys.readouterr().out
    assert f"on {device}" in output
    assert printed_accuracy(output) > 60


@pytest.mark.parametrize("count", [2, 65])
def test_trains_on_a_folder_for_three_passes(tmp_path, capsys, count):
    folder = tmp_path / "[bold] données"
    folder.mkdir()
    write_dataset(folder, train=count, test=count)
    assert main(["train", "cnn", "--data", str(folder)]) == 0
    output = capsys.readouterr().out
    assert str(folder) in output
    assert re.findall(r"Pass (\d)/3", output) == ["1", "2", "3"]
    assert 0 <= printed_accuracy(output) <= 100


def test_a_terminal_gets_a_progress_bar(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert main(["train", "cnn", "--data", str(write_dataset(tmp_path))]) == 0
    assert "━" in capsys.readouterr().out


def test_ctrl_c_ends_quietly(tmp_path, capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("rushlight.train._recipes._image_files.loaded", interrupt)
    assert main(["train", "cnn", "--data", str(write_dataset(tmp_path))]) == 130
    assert capsys.readouterr().err.strip() == ""


@pytest.mark.parametrize("value", ["0", "-1", "1.5", "three", ""])
def test_bad_number_of_passes(refusal, value):
    line = refusal("--num-passes", value)
    assert "--num-passes" in line
    assert f"1 or more, not {value!r}" in line


@pytest.mark.parametrize(
    ("default", "options", "used"),
    [
        ("cpu", [], "cpu"),
        ("fast", [], "fast:0"),
        ("cpu", ["--device", "auto"], "fast:0"),
        ("absent", ["--device", "cpu"], "cpu"),
    ],
)
def test_the_option_beats_the_default_device(tmp_path, capsys, default, options, used):
    folder = write_dataset(tmp_path, train=2, test=2)
    with empty_registry(), rl.settings.override(default_device=default):
        register("fast", backend := Listed(GPU))
        assert main(["train", "cnn", "--data", str(folder), "--num-passes", "1", *options]) == 0
    assert f"on {used}," in capsys.readouterr().out
    assert ("fast:0" in backend.calls) == (used == "fast:0")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gpu", "there is no device 'gpu'; there are: cpu, fast, driverless, auto"),
        ("", "there is no device ''"),
        ("fast:one", "must be a whole number"),
        ("fast:1", "try fast:0"),
        ("driverless", "no driver; to install it: pip install listed"),
    ],
)
def test_bad_device(refusal, name, cause):
    with empty_registry():
        register("fast", Listed(GPU))
        register("driverless", Listed(ImportError("no driver")))
        assert cause in refusal("--device", name)


def test_unknown_option(refusal):
    assert "--epochs" in refusal("--epochs", "3")


def test_missing_folder(refusal, tmp_path):
    assert f"{tmp_path / 'absent'}: no such folder" in refusal("--data", tmp_path / "absent")


def test_file_given_for_a_folder(refusal, tmp_path):
    assert "not a folder" in refusal("--data", write_dataset(tmp_path) / TRAIN_IMAGES)


def test_empty_folder(refusal, tmp_path):
    assert f"nor IDX files such as {TRAIN_IMAGES}" in refusal("--data", tmp_path)


def test_missing_file(refusal, tmp_path):
    (write_dataset(tmp_path) / TEST_LABELS).unlink()
    assert f"missing {TEST_LABELS} " in refusal("--data", tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (TRAIN_LABELS, idx_bytes(np.zeros(19, np.uint8)), "holds 19 labels"),
        (TRAIN_IMAGES, idx_bytes(np.zeros(20, np.uint8)), "not (20,)"),
        (TRAIN_IMAGES, idx_bytes(np.zeros((20, 28, 28), np.float32)), "not float32"),
        (TRAIN_IMAGES, idx_header((0, 28, 28)), "holds no images"),
        (TEST_IMAGES, idx_header((0, 28, 28)), "holds no images"),
        (TEST_IMAGES, idx_header((2**32 - 1, 28, 28)) + bytes(784), "truncated"),
        (TEST_LABELS, idx_bytes(np.zeros(10, np.float32)), "integer labels"),
        (TEST_LABELS, idx_bytes(np.zeros((10, 10), np.uint8)), "not (10, 10)"),
        (TEST_LABELS, b"label\n3\n", "not an IDX file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file(refusal, tmp_path, name, content, cause):
    (write_dataset(tmp_path) / name).write_bytes(content)
    line = refusal("--data", tmp_path)
    assert name in line
    assert cause in line
