"""Prepare and augment images: PIL images, or tensors of shape (..., channels, height, width)."""

from rushlight import _lazy
from rushlight.vision.transforms.transforms import *  # noqa: F403

__getattr__ = _lazy.submodules(__name__, "functional", "transforms", "v2")
