"""Record a training run in one file, and read it back while it is being written."""

from rushlight.runs._format import RunFileError
from rushlight.runs._observing import Observation
from rushlight.runs._reader import Reader, read
from rushlight.runs._results import (
    Graph,
    Histogram,
    Item,
    Layer,
    Metric,
    Moments,
    Resume,
    Series,
    Statistics,
    Summary,
    Worker,
)
from rushlight.runs._run import Run
from rushlight.runs._watching import Watcher

__all__ = [
    "Graph",
    "Histogram",
    "Item",
    "Layer",
    "Metric",
    "Moments",
    "Observation",
    "Reader",
    "Resume",
    "Run",
    "RunFileError",
    "Series",
    "Statistics",
    "Summary",
    "Watcher",
    "Worker",
    "read",
]
