"""The ways of running a workload that are timed against each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType

from benchmarks.modes import Bfloat16, Compiled, Plain, Tuned
from benchmarks.workloads import Step, Workload

# By default glibc hands large blocks back to the kernel, and each step faults them in again.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
}


@dataclass(frozen=True)
class Contender:
    """A framework and a way of building its training step."""

    name: str
    framework: str
    build_step: Callable[[ModuleType, Workload, str], Step]
    environment: Mapping[str, str] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def is_pytorch(self) -> bool:
        return self.framework == "torch"

    def can_run(self, workload: Workload) -> bool:
        if self.build_step is _captured:
            return workload.is_capturable
        return workload.is_compilable or self.build_step is not _compiled


def _plain(framework: ModuleType, workload: Workload, device: str) -> Step:
    return workload.step(Plain(framework, device))


def _captured(rushlight: ModuleType, workload: Workload, device: str) -> Step:
    return rushlight.capture(_plain(rushlight, workload, device))


def _tuned(torch: ModuleType, workload: Workload, device: str, mode: type[Tuned] = Tuned) -> Step:
    # This comes first, because threads inherit the mode only when they are started.
    torch.set_flush_denormal(True)
    return workload.step(mode(torch, device))


def _compiled(torch: ModuleType, workload: Workload, device: str) -> Step:
    return _tuned(torch, workload, device, Compiled)


def _autocast(framework: ModuleType, workload: Workload, device: str) -> Step:
    return workload.step(Bfloat16(framework, device))


CONTENDERS: dict[str, Contender] = {
    contender.name: contender
    for contender in (
        Contender("torch-plain", "torch", _plain),
        Contender("torch-tuned", "torch", _tuned, _KEEP_FREED_MEMORY),
        Contender("torch-compiled", "torch", _compiled, _KEEP_FREED_MEMORY),
        Contender("rushlight-plain", "rushlight", _plain),
        Contender("rushlight-captured", "rushlight", _captured),
        Contender("torch-bfloat16", "torch", _autocast),
        Contender("rushlight-bfloat16", "rushlight", _autocast),
    )
}
PYTORCH_MODES = ("torch-plain", "torch-tuned", "torch-compiled")
