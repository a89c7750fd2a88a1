"""An open GPU: the shared scheduler, kernels and allocator on top of one driver."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight.backends import timing
from rushlight.backends.gpu import transfer
from rushlight.backends.gpu.abi import Routine, Variant
from rushlight.backends.gpu.allocator import Allocator
from rushlight.backends.gpu.driver import Driver
from rushlight.backends.gpu.plan import GpuPlan
from rushlight.backends.gpu.strategy import strategy
from rushlight.backends.gpu.template import Template
from rushlight.backends.interface import DeviceBlock, Runtime, Usage, built
from rushlight.caching import BoundedCache
from rushlight.compiler.schedule import Schedule
from rushlight.compiler.schedule_cache import ScheduleCache
from rushlight.errors import OutOfMemoryError
from rushlight.graph.primitive import Array
from rushlight.graph.program import Program, Signature

_MOST_KERNELS = 4096


class GpuRuntime(Runtime):
    def __init__(self, device: str, driver: Driver) -> None:
        self._device, self._driver = device, driver
        self._allocator = Allocator(device, driver)
        lowering = strategy(driver.target, has_gemm=driver.has_gemm)
        self._schedules = ScheduleCache(lowering, self._encode)
        self._kernels: BoundedCache[Variant, Any] = BoundedCache(_MOST_KERNELS)

    def prepare(self, program: Program) -> GpuPlan:
        built["plans"] += 1
        template, values = self._schedules.bind(program)
        profiled = program if timing.is_profiled(program) else None
        return GpuPlan(self._device, self._driver, self._allocator, template, values, profiled)

    def allocate(self, layout: Signature) -> DeviceBlock:
        return DeviceBlock(layout, self._allocator.lease(layout.footprint))

    def upload(self, array: Array, block: DeviceBlock) -> None:
        transfer.upload(self._driver, block.memory.memory, 0, array)

    def download(self, block: DeviceBlock) -> Array:
        return transfer.download(self._driver, block.memory.memory, 0, block.layout)

    def synchronize(self) -> None:
        self._driver.synchronize()

    def can_hold(self, nbytes: int) -> bool:
        try:
            self._allocator.lease(nbytes, is_tensor=False)
        except OutOfMemoryError:
            return False
        return True

    def usage(self) -> Usage:
        return self._allocator.usage()

    def free_memory(self) -> int | None:
        return self._driver.free_bytes()

    def reset_peaks(self) -> None:
        self._allocator.reset_peaks()

    def empty_cache(self) -> None:
        self._allocator.empty_cache()

    def build(self, routine: Routine) -> None:
        """Compile a kernel ahead of its use."""
        self._load([Variant(routine, is_wide=False)])

    def _encode(self, schedule: Schedule) -> Template:
        built["schedules"] += 1
        return Template(schedule, self._load)

    def _load(self, variants: Sequence[Variant]) -> list[Any]:
        """Compile all that are missing together, since a compiler's start is most of its cost."""
        return self._kernels.get_all(variants, self._compile)

    def _compile(self, variants: Sequence[Variant]) -> Sequence[Any]:
        built["kernels"] += len(variants)
        return self._driver.compile([each.function(self._driver.target) for each in variants])
