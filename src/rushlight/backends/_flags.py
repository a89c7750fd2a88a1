"""PyTorch's switches for libraries that Rushlight does not use. They keep what they are given.

None changes a result: kernels are always deterministic, and float32 is never rounded to TF32.
"""

from __future__ import annotations

import contextlib
from types import ModuleType, SimpleNamespace
from typing import Any

from rushlight.backends import registry


def ignore(*settings: object, **named: object) -> contextlib.AbstractContextManager[None]:
    """Stands for a call, or for a `with` block, that chooses among PyTorch's kernels."""
    return contextlib.nullcontext()


def is_cuda_built() -> bool:
    return bool(registry.entry("cuda").devices())


def _precision() -> SimpleNamespace:
    return SimpleNamespace(
        allow_tf32=False,
        allow_bf16_reduced_precision_reduction=False,
        allow_fp16_reduced_precision_reduction=False,
        fp32_precision="ieee",
    )


def _library(name: str, **switches: Any) -> ModuleType:
    module = ModuleType(f"rushlight.backends.{name}")
    vars(module).update(switches, is_available=lambda: False, is_built=lambda: False)
    return module


matmul = _precision()
cudnn = _library(
    "cudnn",
    **vars(_precision()),
    benchmark=False,
    conv=_precision(),
    deterministic=False,
    enabled=True,
    flags=ignore,
    rnn=_precision(),
    version=lambda: None,
)
mkl, mps, openmp = map(_library, ("mkl", "mps", "openmp"))
mkldnn = _library("mkldnn", enabled=True, flags=ignore)
