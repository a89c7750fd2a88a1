"""The functional transforms against PyTorch's own ops, Pillow, NumPy and `colorsys`."""

import colorsys

import numpy as np
import pytest
import torch
import torch.nn.functional as TF
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import rushlight as rl
from rushlight.vision.transforms import functional as F

BYTES = np.random.default_rng(0).integers(256, size=(3, 9, 14), dtype=np.uint8)
FLOATS = BYTES.astype(np.float32) / 255
PICTURE = Image.fromarray(BYTES.transpose(1, 2, 0))


def planes(image):
    return np.atleast_3d(image).transpose(2, 0, 1)


def test_to_tensor_scales_only_bytes():
    assert_array_equal(F.to_tensor(PICTURE).numpy(), FLOATS, strict=True)
    assert F.to_tensor(PICTURE).is_contiguous()
    assert F.to_tensor(BYTES[0]).shape == (1, 9, 14)
    assert_array_equal(F.to_tensor(FLOATS[0] * 9)[0].numpy(), FLOATS[0] * 9, strict=True)
    bilevel = PICTURE.convert("1")
    assert_array_equal(F.to_tensor(bilevel).numpy(), planes(bilevel.convert("L")) / 255)
    assert F.to_tensor(Image.fromarray(np.uint16([[60000]]))).tolist() == [[[60000]]]


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK", "I", "F"])
def test_images_survive_a_round_trip(mode):
    image = PICTURE.convert(mode)
    assert F.to_pil_image(F.pil_to_tensor(image), mode) == image


def test_results_do_not_share_the_input():
    array = FLOATS[:1, :, :1].copy()
    results = [f(rl.from_numpy(array)) for f in (F.hflip, F.rgb_to_grayscale)]
    results.append(F.to_tensor(array[0]))
    array[:] = 9
    assert all(each.max() <= 1 for each in results)


def test_dtypes_keep_black_and_white(as_tensor):
    every = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    for dtype in rl.float16, rl.float32, rl.float64, rl.int16, rl.int32:
        there = F.convert_image_dtype(as_tensor(every), dtype)
        assert there.dtype is dtype
        assert there.max().item() == (1 if dtype.is_inexact else 255 << 8 * dtype.itemsize - 9)
        assert_array_equal(F.convert_image_dtype(there, rl.uint8).numpy(), every)


@pytest.mark.parametrize("size", [(4, 5), (20, 6), (9, 31), (1, 1)])
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [("nearest", False), ("nearest-exact", False)]
    + [(mode, antialias) for mode in ("bilinear", "bicubic") for antialias in (False, True)],
)
def test_resize(as_tensor, size, mode, antialias):
    expected = TF.interpolate(torch.tensor(FLOATS)[None], size, mode=mode, antialias=antialias)[0]
    assert_allclose(F.resize(as_tensor(FLOATS), size, mode, None, antialias), expected, atol=1e-5)
    found = F.resize(as_tensor(BYTES), size, mode, None, antialias).numpy()
    assert found.dtype == np.uint8
    assert_allclose(found, (expected * 255).clamp(0, 255), atol=0.51)


def test_resize_by_one_side():
    assert F.resize(PICTURE, 6) == PICTURE.resize((9, 6), Image.Resampling.BILINEAR)
    assert F.resize(PICTURE, [18], Image.BICUBIC, max_size=21).size == (21, 13)
    assert F.resize(rl.zeros(2, 3, 14, 9), 6).shape == (2, 3, 9, 6)
    assert F.resize(PICTURE, np.array([6, 7])).size == (7, 6)
    assert F.resize(PICTURE, 9) is PICTURE


def test_resize_keeps_a_nan_local():
    image = rl.ones(1, 12, 12)
    image[0, 0, 0] = rl.nan
    assert F.resize(image, 4).isnan().sum() == 1


def test_crop_and_pad_agree_with_numpy_for_both_kinds(as_tensor):
    rng = np.random.default_rng(1)
    canvas = np.pad(BYTES, [(0, 0), (40, 40), (40, 40)])
    for _ in range(25):
        top, left, height, width = map(int, (*rng.integers(-15, 20, 2), *rng.integers(1, 20, 2)))
        expected = canvas[:, 40 + top :, 40 + left :][:, :height, :width]
        assert_array_equal(F.crop(as_tensor(BYTES), top, left, height, width), expected)
        assert_array_equal(planes(F.crop(PICTURE, top, left, height, width)), expected)
    for mode in ("constant", "edge", "reflect", "symmetric") * 4:
        left, top, right, bottom = padding = rng.integers(0, 6, 4).tolist()
        fill = {"constant_values": 7} if mode == "constant" else {}
        expected = np.pad(BYTES, [(0, 0), (top, bottom), (left, right)], mode, **fill)
        assert_array_equal(F.pad(as_tensor(BYTES), padding, 7, mode), expected)
        assert_array_equal(planes(F.pad(PICTURE, padding, 7, mode)), expected)
        assert_array_equal(F.pad(as_tensor(BYTES), (-2, -1), 7, mode), BYTES[:, 1:-1, 2:-2])


def test_center_crop_and_flips(as_tensor):
    assert_array_equal(F.center_crop(as_tensor(BYTES), (4, 11)), BYTES[:, 2:6, 2:13])
    assert_array_equal(planes(F.center_crop(PICTURE, (12, 14)))[:, 1:10], BYTES)
    for flip, axis in (F.hflip, 2), (F.vflip, 1):
        assert_array_equal(flip(as_tensor(BYTES)), np.flip(BYTES, axis))
        assert_array_equal(planes(flip(PICTURE)), np.flip(BYTES, axis))


def test_padding_keeps_a_palette():
    indexed = PICTURE.convert("P")
    for mode in "constant", "edge":
        padded = F.pad(indexed, 2, 5, mode)
        assert F.center_crop(padded, (9, 14)).convert("RGB") == indexed.convert("RGB")


def test_rotation_is_anticlockwise_and_affine_clockwise(as_tensor):
    square = BYTES[:, :8, :8]
    assert_array_equal(F.rotate(as_tensor(square), 90), np.rot90(square, 1, (1, 2)))
    assert_array_equal(F.affine(as_tensor(square), 90, (0, 0), 1, 0), np.rot90(square, -1, (1, 2)))
    wide = BYTES[:, :8]
    assert_array_equal(F.rotate(as_tensor(wide), 90, expand=True), np.rot90(wide, 1, (1, 2)))
    moved = F.affine(as_tensor(BYTES), 0, (2, 1), 1, 0, fill=(1, 2, 3)).numpy()
    assert_array_equal(moved[:, 1:, 2:], BYTES[:, :-1, :-2])
    assert moved[:, 0, 0].tolist() == [1, 2, 3]


def test_tensors_warp_as_pillow_does(as_tensor):
    for warp in (
        lambda image: F.rotate(image, 23, fill=9),
        lambda image: F.rotate(image, -71, center=(3, 5)),
        lambda image: F.affine(image, 23, (1, -2), 1.23, (7, -11), center=(2, 6)),
    ):
        assert_array_equal(warp(as_tensor(BYTES)), planes(warp(PICTURE)))


def test_bilinear_affine_is_grid_sampling(as_tensor):
    image, angle = torch.tensor(FLOATS[None, :, :, :9]), np.radians(30)
    turn = torch.tensor([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]])
    theta = torch.tensor([[1, np.tan(np.radians(10))], [0, 1]]) @ turn / 0.8
    grid = TF.affine_grid(theta.float()[None], image.shape, align_corners=False)
    found = F.affine(as_tensor(image.numpy()), 30, (0, 0), 0.8, 10, "bilinear")
    assert_allclose(found, TF.grid_sample(image, grid, align_corners=False), atol=1e-5)


@pytest.mark.parametrize("adjust", [F.adjust_brightness, F.adjust_contrast, F.adjust_saturation])
@pytest.mark.parametrize("factor", [0, 0.4, 1, 1.6])
def test_tensors_are_adjusted_as_pillow_does(as_tensor, adjust, factor):
    expected = planes(adjust(PICTURE, factor)).astype(float)
    # Pillow rounds the grey that it blends with, and then truncates the blend.
    assert_allclose(adjust(as_tensor(FLOATS), factor) * 255, expected, atol=1.5)
    assert_allclose(adjust(as_tensor(BYTES), factor), expected, atol=1)


def test_contrast_takes_each_image_of_a_batch_alone(as_tensor):
    batch = np.stack([FLOATS, FLOATS / 4])
    alone = [F.adjust_contrast(as_tensor(each), 0.3).numpy() for each in batch]
    assert_allclose(F.adjust_contrast(as_tensor(batch), 0.3), alone, atol=1e-6)


@pytest.mark.parametrize("shift", [-0.5, -0.1, 0, 0.27])
def test_hue(as_tensor, shift):
    def turned(rgb):
        hue, saturation, value = colorsys.rgb_to_hsv(*map(float, rgb))
        return colorsys.hsv_to_rgb((hue + shift) % 1, saturation, value)

    image = FLOATS.copy()
    image[:, 0, :3] = [[0, 0.5, 1], [0, 0.5, 1], [0, 0.5, 0]]
    assert_allclose(
        F.adjust_hue(as_tensor(image), shift), np.apply_along_axis(turned, 0, image), atol=1e-5
    )
    expected = np.apply_along_axis(turned, 0, FLOATS) * 255
    # Pillow truncates the hue and the shift to steps of 6 levels, and rounds twice more.
    assert_allclose(planes(F.adjust_hue(PICTURE, shift)), expected, atol=2 * 6 + 2)


def test_grey(as_tensor):
    expected = planes(F.rgb_to_grayscale(PICTURE, 3))
    assert_allclose(F.rgb_to_grayscale(as_tensor(FLOATS), 3) * 255, expected, atol=0.55)


def test_blur(as_tensor):
    expected = ndimage.gaussian_filter(FLOATS, (0, 2, 0.7), mode="mirror", radius=(0, 2, 1))
    assert_allclose(F.gaussian_blur(as_tensor(FLOATS), (3, 5), (0.7, 2)), expected, atol=1e-6)
    assert_allclose(planes(F.gaussian_blur(PICTURE, (3, 5), (0.7, 2))), expected * 255, atol=0.51)


@pytest.mark.parametrize("inplace", [False, True])
def test_normalize_and_erase(as_tensor, inplace):
    mean, std = np.float32([[0.1, 0.2, 0.3], [2, 3, 4]])[..., None, None]
    erased = FLOATS.copy()
    erased[:, 1:4, 2:6] = mean
    for transform, expected in (
        (lambda x: F.normalize(x, rl.tensor(mean), [2, 3, 4], inplace), (FLOATS - mean) / std),
        (lambda x: F.erase(x, 1, 2, 3, 4, rl.tensor(mean), inplace), erased),
    ):
        image = as_tensor(FLOATS)
        assert_array_equal(transform(image), expected)
        assert_array_equal(image, expected if inplace else FLOATS)


def test_statistics_may_be_images_or_have_history():
    mean = rl.zeros(3, requires_grad=True)
    F.normalize(rl.tensor(FLOATS), mean, 2).sum().backward()
    assert mean.grad.tolist() == [-9 * 14 / 2] * 3
    assert not F.normalize(rl.tensor(FLOATS), FLOATS, FLOATS + 1).any()


def test_gradients_pass_through_on_every_engine(engine):
    def pipeline(image):
        image = F.pad(F.resize(F.hflip(image), (6, 7)), 1, padding_mode="reflect")
        return F.normalize(F.rotate(F.crop(image, -1, 0, 8, 8), 20, "bilinear"), 0, (1, 2, 3))

    image = rl.tensor(FLOATS, requires_grad=True)
    result = pipeline(image)
    assert result.device == image.device
    assert_allclose(result.detach().cpu(), pipeline(rl.from_numpy(FLOATS)), atol=1e-6)
    # The pipeline is linear, so its gradient is its transpose.
    weights = rl.randn(result.shape)
    (result * weights).sum().backward()
    assert (image.grad * image).sum().item() == pytest.approx(
        (result * weights).sum().item(), abs=1e-4
    )
    hue = F.adjust_contrast(F.adjust_hue(image, 0.2), 0.5).detach().cpu()
    assert_allclose(
        hue, F.adjust_contrast(F.adjust_hue(rl.from_numpy(FLOATS), 0.2), 0.5), atol=1e-5
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.to_tensor(x), TypeError, "PIL image or an array"),
        (lambda x: F.resize(BYTES, 3), TypeError, "not ndarray"),
        (lambda x: F.resize(x, 0), ValueError, "positive"),
        (lambda x: F.resize(x, 5, max_size=5), ValueError, "greater"),
        (lambda x: F.resize(x, 5, "cubic"), TypeError, "InterpolationMode"),
        (lambda x: F.resize(x, 5, "box"), NotImplementedError, "box"),
        (lambda x: F.normalize(PICTURE, 0, 1), TypeError, "ToTensor"),
        (lambda x: F.normalize(x.byte(), 0, 1), TypeError, "floats"),
        (lambda x: F.normalize(x, 0, (1, 0, 1)), ValueError, "zero"),
        (lambda x: F.normalize(x[:1], (0, 0, 0), 1), RuntimeError, "each channel"),
        (lambda x: F.pad(x, (1, 2, 3)), ValueError, "1, 2 or 4"),
        (lambda x: F.pad(x, 1, padding_mode="wrap"), ValueError, "wrap"),
        (lambda x: F.rotate(x, 5, fill=(1, 2)), ValueError, "2 values for 3 channels"),
        (lambda x: F.affine(x, 0, (0, 0), 0, 0), ValueError, "scale"),
        (lambda x: F.adjust_hue(x, 0.6), ValueError, "0.6"),
        (lambda x: F.adjust_contrast(x[:2], 1), TypeError, "1 or 3 channels"),
        (lambda x: F.gaussian_blur(x, 4), ValueError, "odd"),
        (lambda x: F.gaussian_blur(x, 19), RuntimeError, "too few"),
        (lambda x: F.to_pil_image(x.permute(1, 2, 0)), ValueError, "not 9"),
        (lambda x: F.convert_image_dtype(x, rl.int32), RuntimeError, "digits"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(rl.tensor(FLOATS))
