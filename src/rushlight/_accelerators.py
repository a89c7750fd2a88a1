"""PyTorch's `torch.cuda` calls, for any back end."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rushlight.backends import registry
from rushlight.backends.interface import Runtime, Usage
from rushlight.engine import execute
from rushlight.engine.flush import end_step, synchronize
from rushlight.engine.node import local
from rushlight.graph.placement import backend_name, device_index
from rushlight.tensor import Tensor, generators, placing
from rushlight.tensor.placing import DeviceLike


class DeviceProperties(NamedTuple):
    name: str
    total_memory: int | None
    major: int
    minor: int


class Calls:
    """A `device` argument is an index, a name or a `device`. None is this thread's current one."""

    def __init__(self, backend: str) -> None:
        self._backend = backend

    def is_available(self) -> bool:
        """Whether the current device works. This opens it."""
        return registry.entry(self._backend).problem_of(self._name(None)) is None

    def device_count(self) -> int:
        return len(registry.entry(self._backend).devices())

    def current_device(self) -> int:
        registry.runtime(self._name(None))
        return placing.current_index(self._backend)

    def set_device(self, device: DeviceLike) -> None:
        """Choose this thread's current device. A negative index is ignored."""
        if not (isinstance(device, int) and device < 0):
            registry.runtime(name := self._name(device))
            placing.set_current_index(self._backend, device_index(name))

    @contextmanager
    def device(self, device: DeviceLike) -> Iterator[None]:
        """`set_device` for the length of a `with` block."""
        before = placing.current_index(self._backend)
        self.set_device(device)
        try:
            yield
        finally:
            placing.set_current_index(self._backend, before)

    def get_device_properties(self, device: DeviceLike = None) -> DeviceProperties:
        registry.runtime(name := self._name(device))
        hardware = registry.entry(self._backend).devices()[name]
        return DeviceProperties(hardware.model, hardware.memory, *hardware.capability)

    def get_device_name(self, device: DeviceLike = None) -> str:
        return self.get_device_properties(device).name

    def get_device_capability(self, device: DeviceLike = None) -> tuple[int, int]:
        properties = self.get_device_properties(device)
        return properties.major, properties.minor

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        """Every device computes it as float32."""
        return including_emulation and self.is_available()

    def is_initialized(self) -> bool:
        return self._backend in map(backend_name, list(registry.runtimes))

    def synchronize(self, device: DeviceLike = None) -> None:
        """Run what this thread has recorded, and wait until the device has finished."""
        runtime = registry.runtime(self._name(device))
        synchronize()
        with execute.lock:
            runtime.synchronize()

    def manual_seed(self, seed: int) -> None:
        """Seed the current device, and leave the CPU's numbers as they are."""
        generators.seed_devices(self._name(None), seed)

    def manual_seed_all(self, seed: int) -> None:
        generators.seed_devices(self._backend, seed)

    def seed(self) -> None:
        self.manual_seed(generators.Generator().seed())

    def seed_all(self) -> None:
        self.manual_seed_all(generators.Generator().seed())

    def initial_seed(self) -> int:
        return generators.stream_of(self._name(None)).initial_seed()

    def get_rng_state(self, device: DeviceLike = None) -> Tensor:
        """The state of the stream that a device draws from."""
        return generators.device_state(self._name(device))

    def set_rng_state(self, new_state: Tensor, device: DeviceLike = None) -> None:
        """Restore a device's stream, and leave the CPU's numbers as they are."""
        generators.set_device_state(self._name(device), new_state)

    def get_rng_state_all(self) -> list[Tensor]:
        return [self.get_rng_state(index) for index in range(self.device_count())]

    def set_rng_state_all(self, new_states: Iterable[Tensor]) -> None:
        for index, state in enumerate(new_states):
            self.set_rng_state(state, index)

    def memory_allocated(self, device: DeviceLike = None) -> int:
        """The bytes that tensors take."""
        return self._usage(device).allocated

    def max_memory_allocated(self, device: DeviceLike = None) -> int:
        """The peak of `memory_allocated`, with the intermediate values of a running step."""
        return self._usage(device).peak_allocated

    def memory_reserved(self, device: DeviceLike = None) -> int:
        """The bytes held from the driver: tensors, and what is kept for reuse."""
        return self._usage(device).reserved

    def max_memory_reserved(self, device: DeviceLike = None) -> int:
        return self._usage(device).peak_reserved

    def mem_get_info(self, device: DeviceLike = None) -> tuple[int, int]:
        """Free and total bytes. Where the driver does not tell, only this process is counted."""
        total, held = self.get_device_properties(device).total_memory or 0, self._usage(device)
        with execute.lock:
            free = registry.runtime(self._name(device)).free_memory()
        return total - held.reserved if free is None else free, total

    def reset_peak_memory_stats(self, device: DeviceLike = None) -> None:
        if runtime := self._caught_up(device):
            with execute.lock:
                runtime.reset_peaks()

    def empty_cache(self) -> None:
        """Give the driver back what is kept for reuse, on all this back end's devices."""
        with execute.lock:
            for name, runtime in list(registry.runtimes.items()):
                if backend_name(name) == self._backend:
                    runtime.empty_cache()

    def _name(self, device: DeviceLike) -> str:
        if device is not None and not isinstance(device, int):
            chosen = placing.device(device)
            if chosen.type != self._backend:
                raise ValueError(f"expected a {self._backend} device, but got {chosen}")
            device = chosen.index
        return (
            f"{self._backend}:{placing.current_index(self._backend) if device is None else device}"
        )

    def _caught_up(self, device: DeviceLike) -> Runtime | None:
        """The device if it is in use, once the tensors that are pending have their memory."""
        runtime = registry.runtimes.get(self._name(device))
        if runtime is not None:
            end_step(local.recording)
        return runtime

    def _usage(self, device: DeviceLike) -> Usage:
        runtime = self._caught_up(device)
        with execute.lock:
            return runtime.usage() if runtime else Usage()
