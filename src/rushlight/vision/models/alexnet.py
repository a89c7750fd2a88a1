"""Krizhevsky's network, in its form for one device."""

# ruff: noqa: N801  # torchvision's names

from typing import Any

from rushlight import _lazy, nn
from rushlight.tensor import Tensor
from rushlight.vision.models._weights import Published, Weights, WeightsEnum, built

__all__ = ["AlexNet", "AlexNet_Weights", "alexnet"]
__getattr__ = _lazy.submodules(__name__)

#: Each convolution's channels in and out, size, stride and padding, and whether pooling follows.
_CONVOLUTIONS = (
    (3, 64, 11, 4, 2, True),
    (64, 192, 5, 1, 2, True),
    (192, 384, 3, 1, 1, False),
    (384, 256, 3, 1, 1, False),
    (256, 256, 3, 1, 1, True),
)


class AlexNet(nn.Module):
    """Five convolutions and three linear layers."""

    def __init__(self, num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for inputs, outputs, size, stride, padding, is_pooled in _CONVOLUTIONS:
            self.features.extend([nn.Conv2d(inputs, outputs, size, stride, padding), nn.ReLU(True)])
            if is_pooled:
                self.features.append(nn.MaxPool2d(3, 2))
        self.avgpool = nn.AdaptiveAvgPool2d((6, 6))
        self.classifier = nn.Sequential()
        for inputs in (256 * 6 * 6, 4096):
            self.classifier.extend([nn.Dropout(dropout), nn.Linear(inputs, 4096), nn.ReLU(True)])
        self.classifier.append(nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.avgpool(self.features(x)).flatten(1))
        return logits


class AlexNet_Weights(WeightsEnum):
    IMAGENET1K_V1 = Published("alexnet-owt-7be5be79.pth")
    DEFAULT = IMAGENET1K_V1


def alexnet(weights: Weights = None, progress: bool = True, **kwargs: Any) -> AlexNet:
    """Takes the arguments that `resnet`'s functions do. Other keywords go to `AlexNet`."""
    return built(AlexNet_Weights, weights, progress, AlexNet, **kwargs)
