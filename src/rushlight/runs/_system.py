"""Describe the machine, and measure what the run takes of it."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import rushlight
from rushlight.backends import listing, memory, registry
from rushlight.engine import execute
from rushlight.graph.placement import HOST, backend_name
from rushlight.settings import settings

_PERIOD_SECONDS = 5.0


def machine() -> str:
    return platform.node() or "localhost"


def about() -> dict[str, Any]:
    """Hardware and software. Only devices that are open are listed, so no driver is loaded."""
    total, opened = psutil.virtual_memory().total, _open_devices()
    devices = [{"name": HOST, "model": listing.processor_name(), "driver": "", "memory": total}]
    for name in opened:
        each = registry.entry(backend_name(name)).devices()[name]
        devices.append(
            {"name": name, "model": each.model, "driver": each.driver, "memory": each.memory}
        )
    return {
        "hardware": {"memory": total, "processors": os.cpu_count(), "devices": devices},
        "software": {
            "host": machine(),
            "os": f"{platform.system()} {platform.release()}",
            "architecture": platform.machine(),
            "python_implementation": platform.python_implementation(),
            "python_version": platform.python_version(),
            "rushlight": rushlight.__version__,
            "numpy": np.__version__,
            "backend": ", ".join(dict.fromkeys(map(backend_name, opened))) or HOST,
            "default_dtype": str(settings.default_dtype).rpartition(".")[2],
        },
    }


def _open_devices() -> list[str]:
    return [name for name in list(registry.runtimes) if name != HOST]


class Monitor:
    """Takes a sample every few seconds."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._due = 0.0
        self._times = time.perf_counter(), time.process_time()
        self._described: list[str] | None = None

    def news(self) -> dict[str, Any] | None:
        """`about`, at first and whenever another device has been opened."""
        if self._described == (opened := _open_devices()):
            return None
        self._described = opened
        return about()

    def sample(self, *, now: bool = False) -> dict[str, float]:
        """The values of the split `system`, or nothing if it is too soon."""
        before, times = self._times, (time.perf_counter(), time.process_time())
        if times[0] < self._due and not now:
            return {}
        self._times, self._due = times, times[0] + _PERIOD_SECONDS
        host, resident = psutil.virtual_memory(), self._process.memory_info().rss
        busy = (times[1] - before[1]) / max(times[0] - before[0], 1e-9) / (os.cpu_count() or 1)
        values = {
            "host_memory_percent": host.percent,
            "processor_percent": min(100 * busy, 100.0),
            "process_memory": resident,
            "peak_process_memory": max(_peak_resident(self._process), resident),
            "tensor_memory": memory.in_use(),
            "peak_tensor_memory": memory.peak(),
            "process_memory_percent": 100 * resident / host.total,
        }
        for name in _open_devices():
            values |= {f"{name}/{key}": value for key, value in _device_memory(name).items()}
        return {name: float(value) for name, value in values.items()}


def _peak_resident(process: psutil.Process) -> int:
    """The system's own figure, which takes in what happened between samples."""
    if sys.platform == "win32":
        return process.memory_info().peak_wset
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's `getrusage` would count the process that started this one.
    with contextlib.suppress(OSError, IndexError):
        return 1024 * int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0])
    return 0


def _device_memory(name: str) -> dict[str, float]:
    total = registry.entry(backend_name(name)).devices()[name].memory
    with execute.lock:
        runtime = registry.runtimes[name]
        usage, free = runtime.usage(), runtime.free_memory()
    values: dict[str, float] = {
        "tensor_memory": usage.allocated,
        "peak_tensor_memory": usage.peak_allocated,
    }
    if total:
        values["memory_percent"] = 100 * (usage.reserved if free is None else total - free) / total
    return values
