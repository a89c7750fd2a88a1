"""`Tensor` and its ops, by family. The top-level package exports them."""

from rushlight.tensor.core import Tensor
from rushlight.tensor.factories import empty, zeros

__all__ = ["Tensor", "empty", "zeros"]
