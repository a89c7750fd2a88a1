"""Make `torch` and `torchvision` mean Rushlight, in this process and in those that it starts."""

from rushlight._alias.installing import install
from rushlight._alias.running import run

__all__ = ["install", "run"]
