"""What recipes share as jobs: their scores, and predictions that name their inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.io._errors import shown
from rushlight.nn import Module
from rushlight.tensor import Tensor
from rushlight.train._job import Job

Columns = Mapping[str, Sequence[Any]]


def without(state: Mapping[str, Any], **is_forgotten: bool) -> Mapping[str, Any]:
    return {name: None if is_forgotten.get(name) else each for name, each in state.items()}


def accuracy(logits: Tensor, labels: Tensor) -> Mapping[str, Tensor]:
    return {"accuracy": (logits.argmax(1) == labels).float().mean()}


def majority_baseline(train: Array, held: Array, classes: Sequence[Any], part: str) -> str:
    commonest = int(np.bincount(train).argmax())
    score = (held == commonest).mean()
    return f"Baseline: always {shown(classes[commonest])} has {part} accuracy {score:.4f}"


def root_mean_square(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))


def rounded(values: Tensor) -> list[float]:
    """Without the digits that float32 does not hold."""
    return [float(f"{each:.7g}") for each in values.tolist()]


class Labelling(Job):
    """A job that writes what each input was, such as its file's name, beside its prediction."""

    #: How many inputs the model takes.
    arity = 1
    _labels: Columns

    def labelled(self, inputs: Sequence[Array], labels: Columns) -> tuple[Array, ...]:
        """What `inputs` returns. Each sample's number goes with it, to find its labels by."""
        self._labels = labels
        return *inputs, np.arange(len(inputs[0]))

    def predict(self, model: Module, inputs: Sequence[Any], top_k: int) -> Columns:
        if len(inputs) == self.arity:  # held-out data, which has no labels
            return self.answers(model, inputs, top_k)
        numbers = inputs[-1].tolist()
        labels = {name: [cells[n] for n in numbers] for name, cells in self._labels.items()}
        return {**labels, **self.answers(model, inputs[:-1], top_k)}

    def answers(self, model: Module, inputs: Sequence[Any], top_k: int) -> Columns:
        return super().predict(model, inputs, top_k)
