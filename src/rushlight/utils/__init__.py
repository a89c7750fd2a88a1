"""Tools around tensors and models."""

from rushlight import _lazy
from rushlight.utils import checkpoint, dlpack, hooks

__all__ = ["checkpoint", "data", "dlpack", "hooks", "model_zoo", "tensorboard"]

__getattr__ = _lazy.submodules(__name__, "data", "model_zoo", "tensorboard")
