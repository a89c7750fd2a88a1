import numpy as np
import pytest
from PIL import Image

import rushlight as rl
from rushlight.train import JobError, Trainer
from rushlight.train._checkpoint import read
from rushlight.train._recipes._image_files import SAMPLE_FOLDER, labelled, loaded
from rushlight.train._recipes._image_job import augmented


@pytest.fixture
def folder(tmp_path):
    for name, shade in ("dark", 30), ("light é", 220):
        (place := tmp_path / "images" / name).mkdir(parents=True)
        (place / "notes.txt").write_text("not an image")
        for n in range(9):
            mode, suffix = [("L", "png"), ("RGB", "JPG"), ("RGB", "bmp")][n % 3]
            Image.new("L", (9 + n, 12), shade + n).convert(mode).save(place / f"{n}.{suffix}")
    return tmp_path / "images"


def test_the_sample_is_balanced_small_and_credited():
    parts = labelled(SAMPLE_FOLDER, [])
    assert np.bincount(parts["train"].labels).tolist() == [600] * 10
    assert np.bincount(parts["test"].labels).tolist() == [100] * 10
    assert sum(path.stat().st_size for path in SAMPLE_FOLDER.iterdir()) < 4_000_000
    assert "Zalando" in (SAMPLE_FOLDER / "LICENSE").read_text()


def test_from_a_folder_to_named_predictions(folder, tmp_path):
    flags = {"save_dir": tmp_path / "run", "config_args": "size=8,augment=true,dropout=0.1"}
    Trainer("cnn", data=folder, num_passes=5, **flags).train()
    rows = Trainer("cnn", **flags).predict(folder)
    assert len(rows) == 18
    assert all(row["file"].startswith(f"{row['prediction']}/") for row in rows)
    (folder / "dark").rename(folder / "other")
    with pytest.raises(JobError, match=r"no class 'other'.*--reinit"):
        Trainer("cnn", **flags).test(folder)
    next((folder / "other").iterdir()).unlink()
    tuning = {"init_model_path": flags["save_dir"], "save_dir": tmp_path / "new", "reinit": ["fc"]}
    Trainer("cnn", data=folder, num_passes=1, **tuning).train()
    old, new = (read(tmp_path / each / "pass-00001").state["job"] for each in ("run", "new"))
    assert new["form"] == old["form"]
    assert "other" in new["classes"]


def test_a_broken_image_is_named(folder):
    (folder / "dark" / "broken.png").write_bytes(b"nothing")
    with pytest.raises(JobError, match=r"broken\.png: not an image"):
        Trainer("cnn", data=folder).train()


def test_images_are_turned_upright(tmp_path):
    exif, pixels = Image.Exif(), np.arange(64, dtype=np.uint8).reshape(8, 8)
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    assert (loaded([tmp_path / "a.png"], 1, 8, 8)[0, 0] == np.rot90(pixels, -1)).all()


def test_augmentation_shifts_and_mirrors():
    rl.manual_seed(0)
    ramps = rl.arange(8, dtype=rl.uint8).expand(200, 1, 8, 8)
    found = {tuple(row) for row in augmented(ramps, mirrors=True)[:, 0, 0].tolist()}
    shifted = [np.clip(np.arange(8) + shift, 0, 7) for shift in (-1, 0, 1)]
    assert found == {tuple(row) for each in shifted for row in (each, 7 - each)}
