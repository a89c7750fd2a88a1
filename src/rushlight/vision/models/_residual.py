"""The residual networks of He, Zhang, Ren and Sun, with a bottleneck's stride on its 3×3 layer."""

from collections.abc import Callable, Sequence
from typing import Any

from rushlight import nn
from rushlight.tensor import Tensor

#: Makes a normalising layer for so many channels.
Norm = Callable[[int], Any]


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    """Padded to keep the size, and without a bias, which the norm that follows would cancel."""
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class _Block(nn.Module):
    relu: nn.Module

    def _set_shortcut(self, downsample: nn.Module | None, stride: int) -> None:
        self.downsample, self.stride = downsample, stride

    def _joined(self, branch: Tensor, x: Tensor) -> Any:
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Block):
    """Two 3×3 convolutions, added to the input or to `downsample` of it."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        if (groups, base_width) != (1, 64):
            raise ValueError("BasicBlock: other groups and widths need a Bottleneck")
        if dilation > 1:
            raise NotImplementedError("BasicBlock: dilation needs a Bottleneck")
        norm = norm_layer or nn.BatchNorm2d
        self.conv1, self.bn1 = conv3x3(inplanes, planes, stride), norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2, self.bn2 = conv3x3(planes, planes), norm(planes)
        self._set_shortcut(downsample, stride)

    def forward(self, x: Tensor) -> Any:
        hidden = self.relu(self.bn1(self.conv1(x)))
        return self._joined(self.bn2(self.conv2(hidden)), x)


class Bottleneck(_Block):
    """A 3×3 convolution between one that narrows the channels and one that widens them."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2d
        narrow, wide = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = conv1x1(inplanes, narrow), norm(narrow)
        self.conv2, self.bn2 = conv3x3(narrow, narrow, stride, groups, dilation), norm(narrow)
        self.conv3, self.bn3 = conv1x1(narrow, wide), norm(wide)
        self.relu = nn.ReLU(inplace=True)
        self._set_shortcut(downsample, stride)

    def forward(self, x: Tensor) -> Any:
        hidden = self.relu(self.bn1(self.conv1(x)))
        hidden = self.relu(self.bn2(self.conv2(hidden)))
        return self._joined(self.bn3(self.conv3(hidden)), x)


class ResNet(nn.Module):
    """A stem, four stages with `layers` blocks each, and a linear head `fc`.

    `zero_init_residual` starts every block as its shortcut. `replace_stride_with_dilation` says
    which of the last three stages keep their input's size.
    """

    def __init__(
        self,
        block: type[BasicBlock | Bottleneck],
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        dilated = (
            [False] * 3 if replace_stride_with_dilation is None else replace_stride_with_dilation
        )
        if len(dilated) != 3:
            raise ValueError(f"ResNet: replace_stride_with_dilation needs 3 values, not {dilated}")
        # Subclasses written for torchvision use these, and `_make_layer`.
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.inplanes, self.dilation, self.groups, self.base_width = 64, 1, groups, width_per_group

        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1, self.relu = self._norm_layer(64), nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilated[0])
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilated[1])
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilated[2])
        self.avgpool, self.fc = nn.AdaptiveAvgPool2d((1, 1)), nn.Linear(self.inplanes, num_classes)

        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
            elif zero_init_residual and isinstance(module, BasicBlock | Bottleneck):
                last = module.bn3 if isinstance(module, Bottleneck) else module.bn2
                if last.weight is not None:
                    nn.init.zeros_(last.weight)

    def _make_layer(
        self,
        block: type[BasicBlock | Bottleneck],
        planes: int,
        blocks: int,
        stride: int = 1,
        dilate: bool = False,
    ) -> nn.Sequential:
        """A stage. Only its first block changes the size and the number of channels."""
        norm, before, after = self._norm_layer, self.inplanes, planes * block.expansion
        widths, first_dilation = (self.groups, self.base_width), self.dilation
        if dilate:
            self.dilation, stride = self.dilation * stride, 1
        self.inplanes, shortcut = after, None
        if (stride, before) != (1, after):
            shortcut = nn.Sequential(conv1x1(before, after, stride), norm(after))
        return nn.Sequential(
            block(before, planes, stride, shortcut, *widths, first_dilation, norm),
            *(
                block(after, planes, 1, None, *widths, self.dilation, norm)
                for _ in range(blocks - 1)
            ),
        )

    def _forward_impl(self, x: Tensor) -> Any:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))

    def forward(self, x: Tensor) -> Any:
        return self._forward_impl(x)
