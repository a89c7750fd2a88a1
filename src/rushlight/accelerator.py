"""The best kind of GPU that works here, whichever back end reaches it."""

from __future__ import annotations

from rushlight._accelerators import Calls
from rushlight.tensor import placing
from rushlight.tensor.placing import DeviceLike

__all__ = [
    "current_accelerator",
    "current_device_index",
    "device_count",
    "empty_cache",
    "is_available",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_peak_memory_stats",
    "set_device_index",
    "synchronize",
]


def current_accelerator(check_available: bool = False) -> placing.device | None:
    """None if only the CPU works. That is always checked."""
    kind = placing.device("auto").type
    return None if kind == "cpu" else placing.device(kind)


def _calls() -> Calls:
    if (found := current_accelerator()) is None:
        raise RuntimeError("accelerator: there is none; `rushlight info` says why")
    return Calls(found.type)


def is_available() -> bool:
    return current_accelerator() is not None


def device_count() -> int:
    return _calls().device_count() if is_available() else 0


def current_device_index() -> int:
    return _calls().current_device()


def set_device_index(device: DeviceLike, /) -> None:
    _calls().set_device(device)


def synchronize(device: DeviceLike = None, /) -> None:
    _calls().synchronize(device)


def empty_cache() -> None:
    if is_available():
        _calls().empty_cache()


def memory_allocated(device_index: DeviceLike = None, /) -> int:
    return _calls().memory_allocated(device_index)


def max_memory_allocated(device_index: DeviceLike = None, /) -> int:
    return _calls().max_memory_allocated(device_index)


def memory_reserved(device_index: DeviceLike = None, /) -> int:
    return _calls().memory_reserved(device_index)


def max_memory_reserved(device_index: DeviceLike = None, /) -> int:
    return _calls().max_memory_reserved(device_index)


def reset_peak_memory_stats(device_index: DeviceLike = None, /) -> None:
    _calls().reset_peak_memory_stats(device_index)
