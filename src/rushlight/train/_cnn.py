"""The reference convolutional network."""

import rushlight
from rushlight import nn
from rushlight.train._dataset import NUM_CLASSES


def reference_cnn(seed: int = 0) -> nn.Module:
    """Build a classifier from (batch, 1, 28, 28) images to (batch, 10) logits."""
    rushlight.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, NUM_CLASSES),
    )
