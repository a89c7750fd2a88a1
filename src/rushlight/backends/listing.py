"""Describe every device, for people and for scripts that choose one."""

import contextlib
import dataclasses
import platform
from pathlib import Path

from rushlight.backends import registry
from rushlight.backends.interface import Hardware
from rushlight.graph.placement import HOST, backend_name


@dataclasses.dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """A device, or a back end that has none to offer."""

    #: What `.to()` takes, such as `cuda:0`. A back end without devices has no index.
    name: str
    model: str = ""
    driver: str = ""
    #: In bytes.
    memory: int | None = None
    is_accelerator: bool = False
    has_float64: bool = False
    #: NVIDIA's compute capability.
    capability: tuple[int, int] = (0, 0)
    #: Why it cannot be used, or None if it can.
    problem: str | None = None
    #: If there is a problem, the command that installs what its back end needs.
    install: str = ""


def devices() -> list[DeviceInfo]:
    """Every device in the order that `device="auto"` tries them, then the unavailable back ends.

    This loads every driver and opens every device, to tell which of them work.
    """
    listed = [_described(name) for name in registry.ranked()]
    return listed + [
        DeviceInfo(name=entry.name, problem=entry.problem, install=entry.install)
        for entry in map(registry.entry, registry.names())
        if not entry.devices()
    ]


def _described(name: str) -> DeviceInfo:
    if name == HOST:
        return DeviceInfo(name=name, **dataclasses.asdict(_host()))
    entry = registry.entry(backend_name(name))
    problem = entry.problem_of(name)
    return DeviceInfo(
        name=name,
        **dataclasses.asdict(entry.devices()[name]),
        problem=problem,
        install=entry.install if problem else "",
    )


def _host() -> Hardware:
    # These are slow to import, and this module is loaded with the package.
    import llvmlite.binding as llvm
    import psutil

    return Hardware(
        model=processor_name(),
        driver=f"LLVM {'.'.join(map(str, llvm.llvm_version_info))} for {llvm.get_host_cpu_name()}",
        memory=psutil.virtual_memory().total,
        is_accelerator=False,
    )


def processor_name() -> str:
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
