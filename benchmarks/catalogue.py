"""Every workload, by the name under which a command line or a worker asks for it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks import models
from benchmarks.awkward import AWKWARD
from benchmarks.stepwise import TREE, UNROLLED
from benchmarks.workloads import WORKLOADS, Workload


def _tenfold(name: str, what: str, **changes: Any) -> Workload:
    return replace(WORKLOADS[name], name=f"{name}-{what}", flops=None, **changes)


def _tenfold_batch(workload: Workload) -> Workload:
    batch, *row = workload.input_shape
    return _tenfold(workload.name, "batch", input_shape=(10 * batch, *row))


#: Each is a reference workload, whose name it starts with, at ten times the batch or depth.
TENFOLD: dict[str, Workload] = {
    workload.name: workload
    for workload in (
        *map(_tenfold_batch, WORKLOADS.values()),
        _tenfold("resnet20", "depth", model=partial(models.resnet20, blocks=30)),
        _tenfold("gpt", "depth", model=partial(models.gpt, layers=40)),
        _tenfold("lstm", "length", input_shape=(32, 640)),
    )
}
GROUPS = {"reference": WORKLOADS, "awkward": AWKWARD}
CATALOGUE = {**WORKLOADS, **AWKWARD, TREE.name: TREE, UNROLLED.name: UNROLLED, **TENFOLD}


def select(names: Iterable[str]) -> list[Workload]:
    """The workloads with these names, and those in the groups with these names."""
    return [CATALOGUE[each] for name in names for each in GROUPS.get(name, [name])]
