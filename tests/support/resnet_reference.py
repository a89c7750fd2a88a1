"""A ResNet's forward pass in PyTorch, with its structure read from a state dict."""

import torch.nn.functional as F


def resnet_logits(state, images):
    def layer(x, conv, norm, stride=1):
        weight = state[f"{conv}.weight"]
        groups = x.shape[1] // weight.shape[1]
        x = F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=groups)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(state[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(layer(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in sorted({name[:8] for name in state if name.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        strides = (1, stride, 1) if f"{block}.conv3.weight" in state else (stride, 1)
        branch = x
        for n, step in enumerate(strides, 1):
            branch = layer(branch.relu(), f"{block}.conv{n}", f"{block}.bn{n}", step)
        if f"{block}.downsample.0.weight" in state:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + branch).relu()
    return F.linear(x.mean((2, 3)), state["fc.weight"], state["fc.bias"])
