"""A small convolutional network. On grey 28×28 images it is the reference one."""

from __future__ import annotations

from collections import OrderedDict
from typing import ClassVar

from rushlight import nn, optim
from rushlight.train._recipes import _arguments
from rushlight.train._recipes._image_job import Form, ImageJob


class Cnn(ImageJob):
    defaults: ClassVar = {
        "capture": True,
        "num_passes": 3,
        "learning_rate_schedule": "linear",
        "warmup": 0.05,
    }

    def __init__(
        self,
        *,
        size: int | None = None,
        dropout: float = 0.0,
        augment: bool = False,
        mirror: bool = True,
    ) -> None:
        super().__init__(size, dropout, augment, mirror)

    def network(self, form: Form, classes: int) -> nn.Module:
        channels, height, width = form.shape
        features = 64 * (height // 4) * (width // 4)
        _arguments.require_parameters(128 * (features + classes))
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv1=nn.Conv2d(channels, 32, 3, padding=1),
            relu1=nn.ReLU(),
            pool1=nn.MaxPool2d(2),
            conv2=nn.Conv2d(32, 64, 3, padding=1),
            relu2=nn.ReLU(),
            pool2=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            hidden=nn.Linear(features, 128),
            relu3=nn.ReLU(),
        )
        if self.dropout:
            layers["dropout"] = nn.Dropout(self.dropout)
        layers["fc"] = nn.Linear(128, classes)
        return nn.Sequential(layers)

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        return optim.Adam(model.parameters(), lr=3e-3)
