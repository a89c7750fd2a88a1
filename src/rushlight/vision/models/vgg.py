"""Simonyan and Zisserman's networks, whose features also serve for perceptual losses.

The functions take the arguments that `resnet`'s do, and other keywords go to `VGG`.
"""

# ruff: noqa: N801  # torchvision's names

from typing import Any

from rushlight import _lazy, nn
from rushlight.tensor import Tensor
from rushlight.vision.models._weights import Published, Weights, WeightsEnum, built

__all__ = [
    "VGG",
    "VGG11_BN_Weights",
    "VGG11_Weights",
    "VGG13_BN_Weights",
    "VGG13_Weights",
    "VGG16_BN_Weights",
    "VGG16_Weights",
    "VGG19_BN_Weights",
    "VGG19_Weights",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
]
__getattr__ = _lazy.submodules(__name__)

_WIDTHS = (64, 128, 256, 512, 512)
#: For each depth, the number of convolutions of each width.
_STAGES = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VGG(nn.Module):
    """A classifier of three linear layers on `features`, which must give 512 channels."""

    def __init__(
        self,
        features: nn.Module,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d((7, 7))
        self.classifier = nn.Sequential()
        for inputs in (512 * 7 * 7, 4096):
            self.classifier.extend([nn.Linear(inputs, 4096), nn.ReLU(True), nn.Dropout(dropout)])
        self.classifier.append(nn.Linear(4096, num_classes))
        if init_weights:
            self.apply(_initialise)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.avgpool(self.features(x)).flatten(1))
        return logits


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    elif isinstance(layer, nn.Linear):
        nn.init.normal_(layer.weight, std=0.01)
    else:
        return
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def _network(depth: int, normalised: bool, **options: Any) -> VGG:
    features, channels = nn.Sequential(), 3
    for width, count in zip(_WIDTHS, _STAGES[depth], strict=True):
        for _ in range(count):
            features.append(nn.Conv2d(channels, width, 3, padding=1))
            if normalised:
                features.append(nn.BatchNorm2d(width))
            features.append(nn.ReLU(True))
            channels = width
        features.append(nn.MaxPool2d(2, 2))
    return VGG(features, **options)


class VGG11_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg11-8a719046.pth")
    DEFAULT = IMAGENET1K_V1


class VGG11_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg11_bn-6002323d.pth")
    DEFAULT = IMAGENET1K_V1


class VGG13_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg13-19584684.pth")
    DEFAULT = IMAGENET1K_V1


class VGG13_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg13_bn-abd245e5.pth")
    DEFAULT = IMAGENET1K_V1


class VGG16_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg16-397923af.pth")
    DEFAULT = IMAGENET1K_V1


class VGG16_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg16_bn-6c64b313.pth")
    DEFAULT = IMAGENET1K_V1


class VGG19_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg19-dcbb9e9d.pth")
    DEFAULT = IMAGENET1K_V1


class VGG19_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("vgg19_bn-c79401a0.pth")
    DEFAULT = IMAGENET1K_V1


def vgg11(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """11 layers."""
    return built(VGG11_Weights, weights, progress, _network, 11, False, **kwargs)


def vgg11_bn(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """11 layers, with batch norm."""
    return built(VGG11_BN_Weights, weights, progress, _network, 11, True, **kwargs)


def vgg13(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """13 layers."""
    return built(VGG13_Weights, weights, progress, _network, 13, False, **kwargs)


def vgg13_bn(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """13 layers, with batch norm."""
    return built(VGG13_BN_Weights, weights, progress, _network, 13, True, **kwargs)


def vgg16(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """16 layers."""
    return built(VGG16_Weights, weights, progress, _network, 16, False, **kwargs)


def vgg16_bn(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """16 layers, with batch norm."""
    return built(VGG16_BN_Weights, weights, progress, _network, 16, True, **kwargs)


def vgg19(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """19 layers."""
    return built(VGG19_Weights, weights, progress, _network, 19, False, **kwargs)


def vgg19_bn(weights: Weights = None, progress: bool = True, **kwargs: Any) -> VGG:
    """19 layers, with batch norm."""
    return built(VGG19_BN_Weights, weights, progress, _network, 19, True, **kwargs)
