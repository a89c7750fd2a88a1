"""Ask the driver about its devices. Nothing here makes a context, so nothing takes their memory."""

from __future__ import annotations

from typing import Any, NamedTuple

from cuda.bindings import driver as cu

from rushlight.backends.cuda import compiler
from rushlight.backends.cuda.calls import CudaError, call
from rushlight.backends.gpu.target import Target
from rushlight.backends.interface import Hardware

_NAME_BYTES = 256
#: What a user should know about the codes with which the driver refuses to start.
_REASONS = {
    "CUDA_ERROR_NO_DEVICE": "NVIDIA's driver finds no GPU; CUDA_VISIBLE_DEVICES may hide them",
    "CUDA_ERROR_STUB_LIBRARY": "the libcuda on the library path is a stub, not NVIDIA's driver",
    "CUDA_ERROR_NOT_INITIALIZED": "the driver does not start in a process that was forked "
    "after its parent had used it; start workers with 'spawn'",
}


class Device(NamedTuple):
    handle: Any
    model: str
    memory: int
    #: The compute capability as NVRTC writes it: 90 for 9.0.
    architecture: int
    target: Target


def discover() -> list[Hardware]:
    """Every device, in the driver's order. Raises if none could be used, and says why."""
    major, minor = _start_driver()
    needed, _ = compiler.version()
    # Machine code runs on any driver of its compiler's major version, or of a later one.
    if major < needed:
        raise RuntimeError(
            f"NVIDIA's driver supports CUDA {major}.{minor}, which is too old for NVRTC {needed}; "
            f"update the driver, or install NVIDIA's Python packages for CUDA {major}"
        )
    devices = map(describe, range(call(cu.cuDeviceGetCount)))
    return [
        Hardware(
            model=each.model,
            driver=f"CUDA {major}.{minor}",
            memory=each.memory,
            capability=divmod(each.architecture, 10),
        )
        for each in devices
    ]


def describe(ordinal: int) -> Device:
    handle = call(cu.cuDeviceGet, ordinal)

    def attribute(name: str) -> int:
        which = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(cu.cuDeviceGetAttribute, which, handle))

    # The name comes in the whole buffer, with what was there before still behind its end.
    name, _, _ = call(cu.cuDeviceGetName, _NAME_BYTES, handle).partition(b"\0")
    return Device(
        handle,
        name.decode(errors="replace"),
        call(cu.cuDeviceTotalMem, handle),
        10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        Target.fitting(
            most_threads=attribute("MAX_THREADS_PER_BLOCK"),
            local_bytes=attribute("MAX_SHARED_MEMORY_PER_BLOCK"),
            processors=attribute("MULTIPROCESSOR_COUNT"),
            has_float64=True,
        ),
    )


def _start_driver() -> tuple[int, int]:
    """Returns the newest version of CUDA that the driver supports."""
    try:
        call(cu.cuInit, 0)
        version: int = call(cu.cuDriverGetVersion)
    except CudaError as error:
        if error.code not in _REASONS:
            raise
        raise RuntimeError(f"{_REASONS[error.code]} ({error})") from error
    except RuntimeError as error:  # cuda-bindings loads the library in the first call
        raise RuntimeError("NVIDIA's driver is not installed: libcuda cannot be loaded") from error
    return version // 1000, version % 1000 // 10
