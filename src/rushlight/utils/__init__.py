"""Tools around tensors and models."""

from rushlight import _lazy
from rushlight.utils import checkpoint, dlpack

__all__ = ["checkpoint", "data", "dlpack", "tensorboard"]

__getattr__ = _lazy.submodules(__name__, "data", "tensorboard")
