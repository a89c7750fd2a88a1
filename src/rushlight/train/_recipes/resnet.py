"""A residual network: one of those for small images, or one of the published ones for ImageNet."""

from __future__ import annotations

from collections import OrderedDict
from typing import ClassVar

from rushlight import nn, optim
from rushlight.train._recipes import _arguments
from rushlight.train._recipes._image_job import Form, ImageJob
from rushlight.vision.models import resnet

#: How many blocks each of the three stages has.
_SMALL = {"resnet8": 1, "resnet20": 3, "resnet32": 5, "resnet56": 9}
_PUBLISHED = ("resnet18", "resnet34", "resnet50")
#: What the published weights were trained with.
_IMAGENET_SIDE = 224
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Resnet(ImageJob):
    defaults: ClassVar = {"capture": True, "learning_rate_schedule": "cosine", "warmup": 0.1}

    def __init__(
        self,
        *,
        architecture: str = "resnet20",
        size: int | None = None,
        dropout: float = 0.0,
        augment: bool = False,
        mirror: bool = True,
    ) -> None:
        super().__init__(size, dropout, augment, mirror)
        self._architecture = _arguments.one_of("architecture", architecture, (*_SMALL, *_PUBLISHED))
        if architecture in _PUBLISHED:
            side = size or _IMAGENET_SIDE
            # Or the last maps have one pixel, and a batch of one image cannot be normalised.
            _arguments.require("size", side, side > 32, f"above 32 for {architecture}")
            self.form = Form(side, side, _IMAGENET_MEAN, _IMAGENET_DEVIATION)

    def network(self, form: Form, classes: int) -> nn.Module:
        if self._architecture in _SMALL:
            network = _small(form.shape[0], _SMALL[self._architecture], classes)
        else:
            network = getattr(resnet, self._architecture)(num_classes=classes)
        if self.dropout:
            network.avgpool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Dropout(self.dropout))
        return network

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        if self._architecture in _PUBLISHED:  # gentle enough for weights that are trained already
            return optim.AdamW(model.parameters(), lr=1e-3)
        return optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4, nesterov=True)


def _small(channels: int, blocks: int, classes: int) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv1=resnet.conv3x3(channels, 16),
            bn1=nn.BatchNorm2d(16),
            relu=nn.ReLU(),
            layer1=_stage(16, 16, blocks),
            layer2=_stage(16, 32, blocks),
            layer3=_stage(32, 64, blocks),
            avgpool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            fc=nn.Linear(64, classes),
        )
    )


def _stage(inputs: int, outputs: int, blocks: int) -> nn.Module:
    """One that widens also halves the height and the width."""
    stride, shortcut = 1, None
    if inputs != outputs:
        stride = 2
        shortcut = nn.Sequential(resnet.conv1x1(inputs, outputs, stride), nn.BatchNorm2d(outputs))
    first = resnet.BasicBlock(inputs, outputs, stride, shortcut)
    return nn.Sequential(first, *(resnet.BasicBlock(outputs, outputs) for _ in range(blocks - 1)))
