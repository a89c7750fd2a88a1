"""The published residual networks.

Each function takes `weights`, as a member of its enumeration or the name of one, or the older
`pretrained=True` for the first that were published. Other keywords go to `ResNet`.
"""

# ruff: noqa: N801  # torchvision's names

from typing import Any

from rushlight import _lazy
from rushlight.vision.models._residual import (
    BasicBlock as BasicBlock,
    Bottleneck as Bottleneck,
    ResNet,
    conv1x1 as conv1x1,
    conv3x3 as conv3x3,
)
from rushlight.vision.models._weights import Published, Weights, WeightsEnum, built

__all__ = [
    "ResNeXt50_32X4D_Weights",
    "ResNeXt101_32X8D_Weights",
    "ResNeXt101_64X4D_Weights",
    "ResNet",
    "ResNet18_Weights",
    "ResNet34_Weights",
    "ResNet50_Weights",
    "ResNet101_Weights",
    "ResNet152_Weights",
    "Wide_ResNet50_2_Weights",
    "Wide_ResNet101_2_Weights",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "resnext101_64x4d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]
__getattr__ = _lazy.submodules(__name__)


class ResNet18_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnet18-f37072fd.pth")
    DEFAULT = IMAGENET1K_V1


class ResNet34_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnet34-b627a593.pth")
    DEFAULT = IMAGENET1K_V1


class ResNet50_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnet50-0676ba61.pth")
    IMAGENET1K_V2 = Published("resnet50-11ad3fa6.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


class ResNet101_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnet101-63fe2227.pth")
    IMAGENET1K_V2 = Published("resnet101-cd907fc2.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


class ResNet152_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnet152-394f9c45.pth")
    IMAGENET1K_V2 = Published("resnet152-f82ba261.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


class ResNeXt50_32X4D_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnext50_32x4d-7cdf4587.pth")
    IMAGENET1K_V2 = Published("resnext50_32x4d-1a0047aa.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


class ResNeXt101_32X8D_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnext101_32x8d-8ba56ff5.pth")
    IMAGENET1K_V2 = Published("resnext101_32x8d-110c445d.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


class ResNeXt101_64X4D_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("resnext101_64x4d-173b62eb.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V1


class Wide_ResNet50_2_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("wide_resnet50_2-95faca4d.pth")
    IMAGENET1K_V2 = Published("wide_resnet50_2-9ba9bcbe.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


class Wide_ResNet101_2_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("wide_resnet101_2-32ee1156.pth")
    IMAGENET1K_V2 = Published("wide_resnet101_2-d733dc28.pth", resize_size=232)
    DEFAULT = IMAGENET1K_V2


def resnet18(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """18 layers."""
    return built(ResNet18_Weights, weights, progress, ResNet, BasicBlock, [2, 2, 2, 2], **kwargs)


def resnet34(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """34 layers."""
    return built(ResNet34_Weights, weights, progress, ResNet, BasicBlock, [3, 4, 6, 3], **kwargs)


def resnet50(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """50 layers."""
    return built(ResNet50_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 6, 3], **kwargs)


def resnet101(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """101 layers."""
    return built(ResNet101_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 23, 3], **kwargs)


def resnet152(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """152 layers."""
    return built(ResNet152_Weights, weights, progress, ResNet, Bottleneck, [3, 8, 36, 3], **kwargs)


def resnext50_32x4d(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """50 layers, whose 3×3 convolutions have 32 groups that start 4 channels wide."""
    kwargs |= {"groups": 32, "width_per_group": 4}
    return built(
        ResNeXt50_32X4D_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 6, 3], **kwargs
    )


def resnext101_32x8d(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """101 layers, with 32 groups that start 8 channels wide."""
    kwargs |= {"groups": 32, "width_per_group": 8}
    return built(
        ResNeXt101_32X8D_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 23, 3], **kwargs
    )


def resnext101_64x4d(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """101 layers, with 64 groups that start 4 channels wide."""
    kwargs |= {"groups": 64, "width_per_group": 4}
    return built(
        ResNeXt101_64X4D_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 23, 3], **kwargs
    )


def wide_resnet50_2(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """50 layers, with bottlenecks twice as wide."""
    kwargs |= {"width_per_group": 128}
    return built(
        Wide_ResNet50_2_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 6, 3], **kwargs
    )


def wide_resnet101_2(weights: Weights = None, progress: bool = True, **kwargs: Any) -> ResNet:
    """101 layers, with bottlenecks twice as wide."""
    kwargs |= {"width_per_group": 128}
    return built(
        Wide_ResNet101_2_Weights, weights, progress, ResNet, Bottleneck, [3, 4, 23, 3], **kwargs
    )
