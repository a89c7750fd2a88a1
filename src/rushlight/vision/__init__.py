"""Image data sets, transforms and models, with torchvision's names."""

from rushlight import _lazy

__all__ = ["datasets", "io", "models", "transforms", "utils"]
__getattr__ = _lazy.submodules(__name__, *__all__)
