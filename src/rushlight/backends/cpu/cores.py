"""How many cores this process may use."""

import functools
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


@functools.cache
def usable_cores() -> int:
    """The physical cores, less what the affinity mask and any cgroup quota forbid."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    limits += quotas(Path("/sys/fs/cgroup"), _own_group())
    return max(1, min(limits))


def quotas(root: Path, group: Path) -> Iterator[int]:
    """The quota in cores of a cgroup and of each of its parents that has one."""
    for folder in (group, *group.parents):
        with suppress(OSError, ValueError):  # no such file, or "max" for no limit
            quota, period = (root / folder / "cpu.max").read_text().split()
            yield math.ceil(int(quota) / int(period))
    with suppress(OSError, ValueError):  # the first version of cgroups
        allowed, per = (
            int((root / f"cpu/cpu.cfs_{x}_us").read_text()) for x in ("quota", "period")
        )
        if allowed > 0:
            yield math.ceil(allowed / per)


def _own_group() -> Path:
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                return Path(line.removeprefix("0::/"))
    return Path()
