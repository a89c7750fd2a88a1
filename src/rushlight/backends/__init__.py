"""What runs a program.

`Backend`, `Hardware`, `StepwiseRuntime` and `register` are all that it takes to add a kind of
device. The other names are PyTorch's switches.
"""

from rushlight.backends import cuda
from rushlight.backends._flags import cudnn, mkl, mkldnn, mps, openmp
from rushlight.backends.interface import Backend, Hardware
from rushlight.backends.registry import register
from rushlight.backends.stepwise import StepwiseRuntime

__all__ = [
    "Backend",
    "Hardware",
    "StepwiseRuntime",
    "cuda",
    "cudnn",
    "mkl",
    "mkldnn",
    "mps",
    "openmp",
    "register",
]
