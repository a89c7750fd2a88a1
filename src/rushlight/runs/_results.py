"""What a reader returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rushlight.graph.primitive import Array


@dataclass(frozen=True)
class Metric:
    """A series in brief. Its extremes leave out NaN and infinity, and are None if that is all."""

    count: int
    last: float
    last_step: int
    #: The sum of its finite values.
    total: float = 0.0
    minimum: float | None = None
    minimum_step: int | None = None
    maximum: float | None = None
    maximum_step: int | None = None
    first_non_finite_step: int | None = None


@dataclass(frozen=True)
class Summary:
    #: `running`, `finished`, `stopped`, `failed`, or `interrupted` if its writer has gone silent.
    status: str
    comment: str
    flags: dict[str, Any]
    #: The class of the watched model, and how many numbers its parameters hold.
    model: str | None
    parameters: int | None
    #: The greatest step that has been recorded.
    steps: int
    #: Run time, without the gaps before resumes.
    seconds: float
    #: When it began and when it was last written to, in seconds since 1970.
    started: float
    updated: float
    #: Over all that `log_progress` has been told, by all workers.
    examples: int
    examples_per_second: float | None
    #: The first worker's, by split and then by name.
    metrics: dict[str, dict[str, Metric]]


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays of one length, in order of step."""

    steps: Array
    values: Array
    #: NaN where none was given.
    epochs: Array
    seconds: Array

    def __len__(self) -> int:
        return len(self.steps)

    def downsampled(self, buckets: int) -> Series:
        """The two ends, and of each bucket the least, the greatest and the first non-finite."""
        if buckets < 1:
            raise ValueError(f"downsampled: needs at least one bucket, got {buckets}")
        if len(self) <= 2 * buckets:
            return self
        width = -(-len(self) // buckets)
        rows = np.pad(self.values, (0, -len(self) % width), "edge").reshape(-1, width)
        starts, finite = np.arange(0, len(self), width), np.isfinite(rows)
        chosen = [
            np.array([0, len(self) - 1]),
            starts + np.where(finite, rows, np.inf).argmin(1),
            starts + np.where(finite, rows, -np.inf).argmax(1),
            (starts + finite.argmin(1))[~finite.all(1)],
            (starts + (nan := np.isnan(rows)).argmax(1))[nan.any(1)],
        ]
        kept = np.unique(np.concatenate(chosen))
        return Series(self.steps[kept], self.values[kept], self.epochs[kept], self.seconds[kept])


@dataclass(frozen=True)
class Moments:
    """One tensor at one step. The fields are those of `Statistics`."""

    count: int
    non_finite: int
    mean: float
    deviation: float
    magnitude: float
    minimum: float
    maximum: float
    dead: float


@dataclass(frozen=True, eq=False)
class Statistics:
    """The history of one tensor: arrays with an entry for each observed step."""

    layer: str
    #: `parameter`, `gradient`, `update` or `activation`.
    kind: str
    #: The parameter's name in the model, or the layer's for an activation.
    name: str
    steps: Array
    seconds: Array
    count: Array
    non_finite: Array
    #: These five are of the finite elements, and NaN if there is none.
    mean: Array
    deviation: Array
    magnitude: Array
    minimum: Array
    maximum: Array
    #: For an activation that is rectified, the share of its units that the whole batch left at
    #: zero. Otherwise NaN.
    dead: Array

    def series(self, field: str) -> Series:
        """One of the arrays, such as `deviation`, as a series."""
        values = np.asarray(getattr(self, field), np.float64)
        return Series(self.steps, values, np.full(len(values), np.nan), self.seconds)


@dataclass(frozen=True, eq=False)
class Histogram:
    step: int
    #: There is one more edge than there are counts.
    edges: Array
    counts: Array


@dataclass(frozen=True)
class Layer:
    #: As `named_modules` gives it. The model itself is `""`.
    name: str
    type: str
    settings: str
    #: The shape of each of its parameters, by its name in the model.
    parameters: dict[str, tuple[int, ...]]
    parameter_count: int
    output_shape: tuple[int, ...] | None
    #: Its rate at each step is the series `learning_rate/GROUP` of the split `progress`.
    group: int | None
    learning_rate: float | None


@dataclass(frozen=True)
class Graph:
    #: In the order of their first calls.
    layers: list[Layer]
    #: Pairs of names: the second layer reads what the first gave, through no other layer.
    edges: list[tuple[str, str]]


@dataclass(frozen=True)
class Worker:
    worker: int
    machine: str
    hardware: dict[str, Any]
    software: dict[str, Any]


class Resume(NamedTuple):
    step: int
    seconds: float
    time: float


class Item(NamedTuple):
    """Something logged that is not a number. `Reader.content` gives the thing itself."""

    id: int
    #: `image`, `feature_maps`, `text` or `histogram`.
    kind: str
    name: str
    step: int
    seconds: float
