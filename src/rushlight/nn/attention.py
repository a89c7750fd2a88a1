"""Hints for the choice of an attention kernel. Each device has only one, so they do nothing."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.Enum):
    """PyTorch's kernels for `scaled_dot_product_attention`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@contextlib.contextmanager
def sdpa_kernel(
    backends: SDPBackend | list[SDPBackend], set_priority: bool = False
) -> Iterator[None]:
    """A block in which PyTorch would choose among these kernels."""
    if not isinstance(backends, SDPBackend | list):
        raise AssertionError(f"sdpa_kernel: expected an SDPBackend or a list, not {backends!r}")
    yield
