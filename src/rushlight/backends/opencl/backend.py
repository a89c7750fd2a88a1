"""Find the devices of every OpenCL platform."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any

from rushlight.backends.interface import Backend, Hardware, Runtime
from rushlight.graph.placement import device_index


class OpenClBackend(Backend):
    priority = 20
    install = "pip install 'rushlight[opencl]', and the OpenCL driver of your GPU's maker"

    def discover(self) -> Sequence[Hardware]:
        return [hardware for hardware, _ in self._found]

    def open(self, device: str) -> Runtime:
        from rushlight.backends.gpu.runtime import GpuRuntime
        from rushlight.backends.opencl.driver import OpenClDriver

        hardware, handle = self._found[device_index(device)]
        driver = OpenClDriver(handle, has_float64=hardware.has_float64)
        driver.prove()
        return GpuRuntime(device, driver)

    @functools.cached_property
    def _found(self) -> list[tuple[Hardware, Any]]:
        """Accelerators first, and otherwise in the order of the platforms."""
        # Drivers cache kernels themselves, and PyOpenCL's own cache fails in a read-only home.
        os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
        try:
            import pyopencl as cl
        except ImportError as error:
            raise RuntimeError(f"PyOpenCL cannot be imported ({error})") from None
        try:
            platforms = cl.get_platforms()
        except cl.Error as error:
            raise RuntimeError(f"no OpenCL driver is installed ({error})") from None
        found = []
        for platform in platforms:
            try:
                found += [(_describe(each), each) for each in platform.get_devices()]
            except cl.Error:
                continue  # a driver whose hardware is absent must not hide the others
        return sorted(found, key=lambda pair: not pair[0].is_accelerator)


def _describe(device: Any) -> Hardware:
    import pyopencl as cl

    return Hardware(
        model=device.name.strip(),
        driver=f"{device.platform.name.strip()} {device.driver_version.strip()}",
        memory=device.global_mem_size,
        is_accelerator=not device.type & cl.device_type.CPU,
        has_float64="cl_khr_fp64" in device.extensions.split(),
    )
