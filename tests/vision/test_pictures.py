"""`vision.utils` and `vision.io`."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

import rushlight as rl
from rushlight.vision.io import ImageReadMode, decode_image, read_file, read_image
from rushlight.vision.utils import make_grid, save_image

BYTES = np.random.default_rng(0).integers(256, size=(5, 3, 4, 6), dtype=np.uint8)
PICTURE = Image.fromarray(BYTES[0].transpose(1, 2, 0))


def test_grid(engine):
    batch = rl.tensor(BYTES[:, :1] / np.float32(255), requires_grad=True)
    expected = np.full((3, 11, 22), 0.5, np.float32)
    for index, image in enumerate(BYTES[:, :1] / 255):
        top, left = 1 + index // 3 * 5, 1 + index % 3 * 7
        expected[:, top : top + 4, left : left + 6] = image
    grid = make_grid(list(batch), nrow=3, padding=1, pad_value=0.5)
    assert not grid.requires_grad
    assert_allclose(grid.cpu(), expected, atol=1e-7)
    assert make_grid(batch[0, 0]).shape == (3, 4, 6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.25, 0.5, 1]),
        ({"scale_each": True}, [0, 1, 0, 1]),
        ({"value_range": (-1, 1)}, [0.5, 1, 1, 1]),
    ],
)
def test_normalizing(options, expected):
    batch = rl.tensor([0.0, 1, 2, 4]).view(2, 1, 1, 2)
    assert make_grid(batch, padding=0, normalize=True, **options)[0, 0].tolist() == expected
    assert batch.max() == 4


def test_saving_rounds_and_clips(tmp_path):
    save_image(rl.tensor(BYTES) / 255, tmp_path / "a.png", nrow=1, padding=0)
    assert_array_equal(read_image(tmp_path / "a.png"), np.hstack(BYTES))
    save_image(rl.tensor([[-1, 0.499, 2]]), file := io.BytesIO(), "bmp")
    assert np.asarray(Image.open(file))[0, :, 0].tolist() == [0, 127, 255]
    with pytest.raises(RuntimeError, match="divide by 255"):
        save_image(rl.tensor(BYTES), tmp_path / "a.png")


def test_modes_and_palettes(tmp_path):
    (indexed := PICTURE.quantize(9)).save(path := tmp_path / "mask.png")
    assert_array_equal(decode_image(read_file(path)), [indexed])
    assert_array_equal(decode_image(str(path), "rgb").permute(1, 2, 0), indexed.convert("RGB"))
    assert [len(read_image(path, mode)) for mode in ImageReadMode] == [1, 1, 2, 3, 4]


def test_orientation_is_applied_on_request(tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    PICTURE.save(path := tmp_path / "a.jpg", exif=exif)
    turned = read_image(path, apply_exif_orientation=True)
    assert rl.equal(turned, read_image(path).rot90(-1, (1, 2)))


def test_bad_files(tmp_path):
    PICTURE.save(tmp_path / "a.gif")
    PICTURE.save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:-20])
    for name, message in ("a.gif", "not built"), ("a.png", "truncated"), ("b.png", "No such"):
        with pytest.raises(RuntimeError, match=message):
            read_image(tmp_path / name)
