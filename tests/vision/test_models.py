import hashlib
import io

import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from torch.nn import functional as F

import rushlight as rl
from rushlight.vision import models
from rushlight.vision.models import _weights
from support.resnet_reference import resnet_logits


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("resnet18", 11_689_512),
        ("resnet34", 21_797_672),
        ("resnet50", 25_557_032),
        ("resnet101", 44_549_160),
        ("resnet152", 60_192_808),
        ("resnext50_32x4d", 25_028_904),
        ("resnext101_32x8d", 88_791_336),
        ("resnext101_64x4d", 83_455_272),
        ("wide_resnet50_2", 68_883_240),
        ("wide_resnet101_2", 126_886_696),
        ("alexnet", 61_100_840),
        ("vgg11", 132_863_336),
        ("vgg13_bn", 133_053_736),
        ("vgg16", 138_357_544),
        ("vgg19_bn", 143_678_248),
    ],
)
def test_published_sizes(name, parameters, monkeypatch):
    monkeypatch.setattr(rl.nn.Conv2d, "reset_parameters", lambda _: None)
    monkeypatch.setattr(rl.nn.Linear, "reset_parameters", lambda _: None)
    for each in "kaiming_normal_", "normal_":
        monkeypatch.setattr(rl.nn.init, each, lambda *_, **__: None)
    assert sum(each.numel() for each in getattr(models, name)().parameters()) == parameters


def test_initial_values():
    model = models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], zero_init_residual=True)
    block = model.layer2[0]
    assert block.conv1.weight.std().item() == pytest.approx((2 / (128 * 9)) ** 0.5, rel=0.02)
    assert (block.bn1.weight.min().item(), block.bn2.weight.max().item()) == (1, 0)


def test_grouped_bottlenecks_against_pytorch():
    rl.manual_seed(0)
    model = models.ResNet(models.resnet.Bottleneck, [1, 2, 1, 1], 7, groups=2, width_per_group=4)
    state = {name: torch.tensor(value.numpy()) for name, value in model.state_dict().items()}
    images = torch.randn(2, 3, 33, 40, generator=torch.Generator().manual_seed(0))
    with rl.no_grad(), rl.settings.override(engine="interpreted"):
        found = model.eval()(rl.tensor(images.numpy())).numpy()
    assert_allclose(found, resnet_logits(state, images), atol=1e-4)


def _alexnet_features(layer, x):
    x = F.max_pool2d(F.conv2d(x, *layer("features.0"), 4, 2).relu(), 3, 2)
    x = F.max_pool2d(F.conv2d(x, *layer("features.3"), 1, 2).relu(), 3, 2)
    for n in 6, 8, 10:
        x = F.conv2d(x, *layer(f"features.{n}"), 1, 1).relu()
    return F.adaptive_avg_pool2d(F.max_pool2d(x, 3, 2), 6)


def _vgg11_bn_features(layer, x):
    for stage in [0], [4], [8, 11], [15, 18], [22, 25]:
        for n in stage:
            x = F.conv2d(x, *layer(f"features.{n}"), 1, 1)
            weight, bias, mean, variance, _ = layer(f"features.{n + 1}")
            x = F.batch_norm(x, mean, variance, weight, bias).relu()
        x = F.max_pool2d(x, 2)
    return F.adaptive_avg_pool2d(x, 7)


@pytest.mark.parametrize(
    ("name", "features", "linear", "size"),
    [
        ("alexnet", _alexnet_features, (1, 4, 6), 95),
        ("vgg11_bn", _vgg11_bn_features, (0, 3, 6), 32),
    ],
)
def test_plain_networks_against_pytorch(name, features, linear, size, monkeypatch):
    """The references take each layer by its number in the published weights."""
    monkeypatch.setattr(rl.nn.Conv2d, "reset_parameters", lambda _: None)
    monkeypatch.setattr(rl.nn.Linear, "reset_parameters", lambda _: None)
    monkeypatch.setattr(models.VGG, "apply", lambda *_: None)
    model, generator = getattr(models, name)().eval(), torch.Generator().manual_seed(0)
    inputs = model.classifier[linear[0]].in_features
    for n, width in zip(linear, (inputs, 16, 16), strict=True):  # the real ones take 500 MB
        model.classifier[n] = rl.nn.Linear(width, 16)
    state = {}
    for key, old in model.state_dict().items():
        noise = torch.randn(tuple(old.shape), generator=generator)
        state[key] = noise * (2 / noise[0].numel()) ** 0.5 if old.ndim > 1 else 1 + noise / 8

    def layer(path):
        return [value for key, value in state.items() if key.startswith(f"{path}.")]

    images = torch.randn(2, 3, size, size + 32, generator=generator)
    hidden = features(layer, images).flatten(1)
    for n in linear[:2]:
        hidden = F.linear(hidden, *layer(f"classifier.{n}")).relu()
    with rl.no_grad(), rl.settings.override(engine="interpreted"):
        model.load_state_dict({key: rl.tensor(value.numpy()) for key, value in state.items()})
        found = model(rl.tensor(images.numpy())).numpy()
    assert_allclose(found, F.linear(hidden, *layer("classifier.6")), rtol=1e-4, atol=1e-4)


def test_dilation_replaces_a_stride():
    model = models.ResNet(
        models.resnet.Bottleneck, [1, 1, 2, 2], replace_stride_with_dilation=[False, True, True]
    )
    middles = [block.conv2 for block in (*model.layer3, *model.layer4)]
    assert [(x.stride[0], x.dilation[0]) for x in middles] == [(1, 1), (1, 2), (1, 2), (1, 4)]


def test_weights_are_verified_and_cached(server, tmp_path, monkeypatch):
    shapes = models.resnet18().state_dict().items()
    torch.save(
        {name: torch.full((), 3).expand(x.shape) for name, x in shapes}, file := io.BytesIO()
    )
    name = f"resnet18-{hashlib.sha256(file.getvalue()).hexdigest()[:8]}.pth"
    monkeypatch.setitem(vars(models.ResNet18_Weights.DEFAULT), "_value_", _weights.Published(name))
    with rl.settings.override(cache_dir=tmp_path, engine="interpreted"):
        server.files[f"/{name}"] = b"something else"
        with pytest.raises(RuntimeError, match=rf"(?s)its sha256.*save it as {tmp_path}/weights"):
            models.resnet18(weights="DEFAULT")
        server.files[f"/{name}"] = file.getvalue()
        assert models.resnet18(pretrained=True).fc.bias.tolist() == [3] * 1000
        assert "fc.bias" in models.ResNet18_Weights.IMAGENET1K_V1.get_state_dict()
        (tmp_path / "torch/hub").mkdir(parents=True)
        (tmp_path / "weights").rename(tmp_path / "torch/hub/checkpoints")
        assert "fc.bias" in models.ResNet18_Weights.IMAGENET1K_V1.get_state_dict()
    assert len(server.requests) == 2


def test_bad_weights_fetch_nothing(server):
    with pytest.raises(KeyError, match="did you mean"):
        models.resnet18(weights="IMAGENET1K_V2")
    with pytest.raises(TypeError, match="ResNet18_Weights"):
        models.resnet18(weights=models.ResNet50_Weights.DEFAULT)
    with pytest.raises(ValueError, match="1000 classes"):
        models.resnet18(weights="DEFAULT", num_classes=10)
    assert not server.requests


def test_weights_know_their_transform():
    transform = models.ResNet50_Weights.DEFAULT.transforms()
    assert transform.resize_size == [232]
    for image in Image.new("RGB", (30, 20), "white"), rl.full((3, 20, 30), 255, dtype=rl.uint8):
        result = transform(image)
        assert result.shape == (3, 224, 224)
        assert_allclose(result[:, 0, 0], [0.515 / 0.229, 0.544 / 0.224, 0.594 / 0.225], rtol=1e-6)
