"""PyTorch's process-wide calls, in terms of our settings."""

from typing import Any

from rushlight.backends import registry
from rushlight.engine import execute, flush
from rushlight.settings import settings
from rushlight.tensor import Tensor


def is_tensor(obj: object, /) -> bool:
    return isinstance(obj, Tensor)


def synchronize() -> None:
    """Run all the work that this thread has recorded, and wait until every device has finished."""
    flush.synchronize()
    with execute.lock:
        for runtime in list(registry.runtimes.values()):
            runtime.synchronize()


def get_num_threads() -> int:
    from rushlight.backends.cpu.cores import usable_cores

    return settings.threads or usable_cores()


def set_num_threads(num: int, /) -> None:
    if num < 1:
        raise RuntimeError(f"set_num_threads: needs a positive number, not {num}")
    settings.threads = num


def set_flush_denormal(mode: bool, /) -> bool:
    settings.flush_denormals = mode
    return True


def compile(model: Any = None, **options: Any) -> Any:
    """Give back the model unchanged: everything is compiled already."""
    return compile if model is None else model


#: Switches that change nothing here, kept so that a script reads back what it has set.
_hints: dict[str, Any] = {"deterministic": False, "interop": 1, "precision": "highest"}


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """They always are."""
    _hints["deterministic"] = bool(mode)


def are_deterministic_algorithms_enabled() -> bool:
    return bool(_hints["deterministic"])


def set_float32_matmul_precision(precision: str) -> None:
    """Products keep their full precision, whatever is allowed."""
    _hints["precision"] = precision


def get_float32_matmul_precision() -> str:
    return str(_hints["precision"])


def set_num_interop_threads(num: int, /) -> None:
    """One pool of threads runs everything; see `set_num_threads`."""
    _hints["interop"] = num


def get_num_interop_threads() -> int:
    return int(_hints["interop"])
