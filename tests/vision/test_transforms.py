import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rushlight as rl
from rushlight.engine.node import local
from rushlight.vision import transforms as T
from rushlight.vision.transforms import v2

PICTURE = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8))


@pytest.fixture(autouse=True)
def _seeded():
    rl.manual_seed(0)


def augmentations(kit):
    return [
        kit.RandomResizedCrop(18),
        kit.RandomCrop(20, padding=(2, 0), pad_if_needed=True, padding_mode="reflect"),
        kit.RandomHorizontalFlip(),
        kit.RandomVerticalFlip(),
        kit.RandomOrder([kit.RandomRotation(20), kit.RandomAffine(5, (0.1, 0.1), (0.9, 1.1), 4)]),
        kit.RandomApply([kit.ColorJitter(0.3, 0.3, 0.3, 0.1), kit.GaussianBlur(3)], p=0.8),
        kit.RandomChoice([kit.RandomGrayscale(0.5), kit.Grayscale(3), kit.Pad(1)], [3, 1, 1]),
        kit.Resize(16),
        kit.CenterCrop((12, 14)),
    ]


def finishing(kit):
    return [kit.Normalize((0.5,), (0.2,)), kit.RandomErasing(value="random")]


PIPELINES = {
    "PIL images": [*augmentations(T), T.ToTensor(), *finishing(T)],
    "floats": [T.ToTensor(), *augmentations(T), *finishing(T)],
    "v2": [v2.ToImage(), *augmentations(v2), v2.ToDtype(rl.float32, scale=True), *finishing(v2)],
}


@pytest.mark.parametrize("steps", PIPELINES.values(), ids=PIPELINES)
def test_a_seed_repeats_a_pipeline_that_leaves_pending_work_alone(steps):
    def samples(pipeline, seed):
        rl.manual_seed(seed)
        pending, recording = rl.ones(3) * 2, local.recording
        before = recording.flushes, len(recording.nodes)
        results = [pipeline(PICTURE) for _ in range(12)]
        assert (recording.flushes, len(recording.nodes)) == before
        assert pending.sum() == 6
        return rl.stack(results)

    first = samples(T.Compose(steps), 1)
    assert (first.shape, first.dtype) == ((12, 3, 12, 14), rl.float32)
    assert len(first.sum((1, 2, 3)).unique()) == 12
    assert rl.equal(samples(pickle.loads(pickle.dumps(v2.Compose(steps))), 1), first)
    assert not rl.equal(samples(T.Compose(steps), 2), first)


def test_a_long_pending_step_is_not_cut():
    total = rl.zeros(1)
    for _ in range(1100):
        total = total + 1
    flushes = local.recording.flushes
    with rl.no_grad():
        T.Normalize(0, 1)(T.ToTensor()(PICTURE))
    assert local.recording.flushes == flushes
    assert total.item() == 1100


def test_draws_are_the_default_generators():
    drawn = [T.RandomRotation.get_params((0, 1)) for _ in range(300)]
    rl.manual_seed(0)
    assert drawn == rl.rand(300, dtype=rl.float64).tolist()


def test_chances():
    def shares(draw):
        return {key: count / 3000 for key, count in Counter(draw() for _ in range(3000)).items()}

    def near(expected):
        return pytest.approx(expected, abs=0.03)

    flip, maybe = T.RandomHorizontalFlip(0.2), T.RandomApply([abs, str], 0.7)
    choice, order = (
        T.RandomChoice([abs, str, bin], [3, 0, 1]),
        T.RandomOrder([str, lambda x: x * 2]),
    )
    assert shares(lambda: flip(PICTURE) is PICTURE) == near({True: 0.8, False: 0.2})
    assert shares(lambda: maybe(-1)) == near({"1": 0.7, -1: 0.3})
    assert shares(lambda: choice(-1)) == near({1: 0.75, "-0b1": 0.25})
    assert shares(lambda: order(1)) == near({"11": 0.5, "2": 0.5})
    corners = shares(lambda: T.RandomCrop.get_params(PICTURE, (19, 28))[:2])
    assert corners == near({(top, left): 1 / 6 for top in range(2) for left in range(3)})


def test_rectangles_keep_to_their_ranges():
    image = rl.zeros(1, 200, 300)
    for _ in range(100):
        top, left, height, width = T.RandomResizedCrop.get_params(image, (0.1, 0.2), (2, 3))
        assert 0 <= top <= 200 - height
        assert 0 <= left <= 300 - width
        assert 0.098 < height * width / 60_000 < 0.202
        assert 1.95 < width / height < 3.05
        _, _, height, width, _ = T.RandomErasing.get_params(image, (0.01, 0.1), (2, 3), [0])
        assert 1.9 < height / width < 3.15
    assert T.RandomResizedCrop.get_params(image, (2, 3), (0.5, 1)) == (0, 50, 200, 200)


def test_erasing():
    noise = T.RandomErasing(1, (0.3, 0.4), value="random")(rl.zeros(3, 80, 80))
    assert_allclose(
        [noise[noise != 0].mean().item(), noise[noise != 0].std().item()], [0, 1], atol=0.05
    )
    coloured = T.RandomErasing(1, value=(1, 2, 3))(rl.zeros(2, 3, 9, 9, dtype=rl.uint8))
    assert coloured.amax((2, 3)).tolist() == [[1, 2, 3]] * 2
    assert v2.RandomErasing(1)(PICTURE) != PICTURE


def test_a_captured_step_may_transform_but_not_at_random():
    fixed = rl.nn.Sequential(T.Resize(4), T.Normalize(1, 2))
    step = rl.capture(lambda batch: fixed(batch))
    for _ in range(5):
        batch = rl.tensor(rl.rand(2, 3, 8, 8).numpy())
        assert_allclose(step(batch), fixed(batch), atol=1e-6)
    with pytest.raises(rl.CaptureError, match="random transform"):
        rl.capture(lambda batch: T.RandomHorizontalFlip()(batch))(batch)


def test_hooks_run():
    transform = v2.Pad(1)
    transform.register_forward_hook(lambda module, args, result: result.size)
    assert transform(PICTURE) == (32, 22)


def test_v2_conversions():
    tensor = v2.ToImage()(np.asarray(PICTURE))
    assert rl.equal(tensor, v2.PILToTensor()(PICTURE))
    assert rl.equal(v2.ToDtype(rl.float64)(tensor), tensor.double())
    assert rl.equal(v2.ToDtype(rl.float32, scale=True)(tensor), T.ToTensor()(PICTURE))
    assert v2.ToTensor()(tensor) is v2.Lambda(str, Image.Image)(tensor) is tensor
    assert v2.ToPILImage()(tensor) == PICTURE


@pytest.mark.parametrize("inputs", [(PICTURE, 1), ([PICTURE, PICTURE],), ({"image": PICTURE},)])
def test_v2_refuses_several_inputs(inputs):
    with pytest.raises(NotImplementedError, match="several inputs"):
        v2.Compose([v2.RandomHorizontalFlip(0)])(*inputs)


def test_repr():
    steps = [T.Resize(3), T.RandomAffine(3, shear=4), T.RandomApply([T.ColorJitter(0.1, hue=0.1)])]
    assert repr(T.Compose([*steps, T.ToTensor()])).splitlines() == [
        "Compose(",
        "    Resize(size=3, interpolation=bilinear, max_size=None, antialias=True)",
        "    RandomAffine(degrees=[-3.0, 3.0], shear=[-4.0, 4.0])",
        "    RandomApply(",
        "    p=0.5",
        "    ColorJitter(brightness=(0.9, 1.1), contrast=None, saturation=None, hue=(-0.1, 0.1))",
        ")",
        "    ToTensor()",
        ")",
    ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: T.Compose(T.ToTensor()), TypeError, "list"),
        (lambda: T.RandomCrop(25)(PICTURE), ValueError, "pad_if_needed"),
        (lambda: T.RandomRotation(-5), ValueError, "negative"),
        (lambda: T.RandomAffine(0, translate=(4, 4)), ValueError, "fractions"),
        (lambda: T.ColorJitter(hue=0.7), ValueError, "hue"),
        (lambda: T.RandomErasing()(PICTURE), TypeError, "after ToTensor"),
        (lambda: T.RandomChoice([abs], [1, 2]), ValueError, "weight for each"),
        (lambda: v2.ToDtype({rl.Tensor: rl.float32}), NotImplementedError, "each kind"),
        (lambda: T.AutoAugment, AttributeError, "not built"),
        (lambda: v2.functional.clamp_bounding_boxes, AttributeError, "not built"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
