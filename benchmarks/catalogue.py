"""Every workload, by the name under which a command line or a worker asks for it."""

from collections.abc import Iterable

from benchmarks.awkward import AWKWARD
from benchmarks.workloads import WORKLOADS, Workload

GROUPS = {"reference": WORKLOADS, "awkward": AWKWARD}
CATALOGUE: dict[str, Workload] = {**WORKLOADS, **AWKWARD}


def select(names: Iterable[str]) -> list[Workload]:
    """The workloads with these names, and those in the groups with these names."""
    return [CATALOGUE[each] for name in names for each in GROUPS.get(name, [name])]
