"""The processor, under the calls that scripts make of any device."""

from rushlight import _runtime
from rushlight.cpu import amp

__all__ = ["amp", "current_device", "device_count", "is_available", "set_device", "synchronize"]


def is_available() -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> str:
    return "cpu"


def set_device(device: object) -> None:
    """There is only one."""


def synchronize(device: object = None) -> None:
    """Run all the work that this thread has recorded, so that a clock can be read."""
    _runtime.synchronize()
