"""The history of each layer, put together from those of its tensors."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rushlight import runs
from rushlight.dashboard._catalog import RunFile
from rushlight.graph.primitive import Array
from rushlight.runs import Series, Statistics

KINDS = ("parameter", "gradient", "update", "activation")


@dataclass(frozen=True)
class History:
    layer: runs.Layer
    #: The kind and name of each tensor that has been watched.
    tensors: list[tuple[str, str]]
    #: Some of `ratio`, `activation_mean`, `dead`, `gradient_peak` and `KIND_deviation`.
    curves: dict[str, Series]
    #: By kind, the first step at which a tensor held NaN or infinity.
    spoilt: dict[str, int]


@dataclass(frozen=True)
class Model:
    #: In the order of their first calls.
    layers: list[History]
    edges: list[tuple[str, str]]


@functools.lru_cache(maxsize=4)  # charts and findings both ask at each change
def model_of(file: RunFile, worker: int) -> Model:
    with runs.read(file.path) as reader:
        graph, statistics = reader.graph(worker=worker), reader.statistics(worker=worker)
    if graph is None:
        return Model([], [])
    by_layer = defaultdict(list)
    for each in statistics:
        by_layer[each.layer].append(each)
    with np.errstate(all="ignore"):
        return Model([_history(each, by_layer[each.name]) for each in graph.layers], graph.edges)


def _history(layer: runs.Layer, tensors: list[Statistics]) -> History:
    # A bias starts at zero and is few numbers, so its ratio says little beside a matrix's.
    matrices = {name for name, shape in layer.parameters.items() if len(shape) > 1}
    moving = {each.name for each in tensors if each.kind == "update"}
    weights = (matrices & moving) or moving or matrices or set(layer.parameters)
    pools, spoilt = {}, {}
    for kind in KINDS:
        own = [each for each in tensors if each.kind == kind]
        if chosen := [each for each in own if kind == "activation" or each.name in weights]:
            pools[kind] = _Pool(chosen)
        if steps := [int(x.steps[x.non_finite > 0][0]) for x in own if x.non_finite.any()]:
            spoilt[kind] = min(steps)
    curves = {f"{kind}_deviation": pool.series(pool.deviation()) for kind, pool in pools.items()}
    if pool := pools.get("activation"):
        curves["activation_mean"] = pool.series(pool.mean("mean"))
        curves["dead"] = pool.series(dead := pool.mean("dead"), np.isfinite(dead))
    if pool := pools.get("gradient"):
        curves["gradient_peak"] = pool.series(pool.peak())
    if (pool := pools.get("update")) and (parameters := pools.get("parameter")):
        sizes = np.interp(pool.steps, parameters.steps, parameters.mean("magnitude"))
        curves["ratio"] = pool.series(pool.mean("magnitude") / sizes, sizes != 0)
    curves = {name: each for name, each in curves.items() if len(each)}
    return History(layer, [(each.kind, each.name) for each in tensors], curves, spoilt)


class _Pool:
    """Some tensors taken as one, at the steps at which any was observed."""

    def __init__(self, tensors: Sequence[Statistics]) -> None:
        self._tensors = tensors
        self.steps, firsts, self._places = np.unique(
            self._column("steps"), return_index=True, return_inverse=True
        )
        self._seconds = self._column("seconds")[firsts]
        self._counts = np.maximum(self._column("count"), 1)
        self._is_spoilt = np.bincount(self._places, self._column("non_finite")) > 0

    def _column(self, field: str) -> Array:
        return np.concatenate([getattr(each, field) for each in self._tensors])

    def _measure(self, field: str) -> Array:
        """An update of a sparse table may have no elements, and then has no size."""
        return np.where(self._column("count") > 0, self._column(field), 0).astype(np.float64)

    def _average(self, values: Array) -> Array:
        total = np.bincount(self._places, values * self._counts)
        return total / np.bincount(self._places, self._counts)

    def mean(self, field: str) -> Array:
        return self._average(self._measure(field))

    def deviation(self) -> Array:
        offsets = self._measure("mean") - self.mean("mean")[self._places]
        return np.sqrt(self._average(self._measure("deviation") ** 2 + offsets**2))

    def peak(self) -> Array:
        """The greatest magnitude, which unlike the mean does not fade as a table gets sparser."""
        peaks = np.zeros(len(self.steps))
        sizes = np.maximum(abs(self._measure("minimum")), abs(self._measure("maximum")))
        np.maximum.at(peaks, self._places, sizes)
        return peaks

    def series(self, values: Array, kept: Array | slice = slice(None)) -> Series:
        # An activation may hold -inf by design, as a mask does.
        if self._tensors[0].kind != "activation":
            values = np.where(self._is_spoilt, np.nan, values)
        epochs = np.full(len(values), np.nan)
        return Series(self.steps[kept], values[kept], epochs[kept], self._seconds[kept])
