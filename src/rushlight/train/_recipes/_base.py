"""What all recipes share: checks of their arguments, errors for files, and labelled predictions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.io._errors import FormatError, shown
from rushlight.nn import Module
from rushlight.tensor import Tensor
from rushlight.train._errors import JobError
from rushlight.train._job import Job, Source

MOST_PARAMETERS = 10**9
#: Recipes hold their data in memory, and refuse any that would take more.
MOST_BYTES = 8 << 30

Columns = Mapping[str, Sequence[Any]]


def require(name: str, value: object, holds: bool, wanted: str) -> None:
    if not holds:
        raise JobError(f"--config-args: {name} must be {wanted}, not {shown(value)}")


def whole(name: str, value: int, least: int, most: int) -> int:
    holds = type(value) is int and least <= value <= most
    require(name, value, holds, f"a whole number from {least} to {most:,}")
    return value


def share(name: str, value: float) -> float:
    require(name, value, type(value) in (int, float) and 0 <= value < 1, "from 0 to below 1")
    return float(value)


def switch(name: str, value: bool) -> bool:
    require(name, value, isinstance(value, bool), "true or false")
    return value


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    require(name, value, value in choices, f"{', '.join(choices[:-1])} or {choices[-1]}")
    return value


def text_encoding(value: str) -> str | None:
    try:
        is_known = not value or bool("a".encode(value))
    except (LookupError, TypeError, ValueError):
        is_known = False
    require("encoding", value, is_known, "the name of one, such as cp1251")
    return value or None


def require_parameters(count: int) -> None:
    if count > MOST_PARAMETERS:
        raise JobError(
            f"the model would have about {count:,} parameters, and the limit is "
            f"{MOST_PARAMETERS:,}; make it smaller with --config-args"
        )


def require_memory(size: int, remedy: str) -> None:
    if size > MOST_BYTES:
        raise JobError(
            f"the data would take {size / 2**30:,.1f} GiB, and the limit is {MOST_BYTES >> 30}; "
            f"{remedy}"
        )


def path_of(source: Source, kind: str) -> Path:
    if source.path is None:
        raise JobError(f"pass {kind} with --data")
    return source.path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Make whatever is wrong with a file the user's to put right."""
    try:
        yield
    except FormatError as error:
        # The readers' advice names their keywords, which recipes take as arguments too.
        is_advice = re.search(r"(delimiter|decimal|encoding|skip_rows)=", str(error))
        raise JobError(f"{path}: {error}{' (in --config-args)' if is_advice else ''}") from None
    except OSError as error:
        raise JobError(f"{error.filename or path}: {error.strerror or error}") from None


def without(state: Mapping[str, Any], **is_forgotten: bool) -> Mapping[str, Any]:
    return {name: None if is_forgotten.get(name) else each for name, each in state.items()}


def listed(names: Sequence[Any], most: int = 10) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_class(name: object, classes: Sequence[Any]) -> str:
    return (
        f"the model has no class {shown(name)}, only {listed(classes)}; to learn other classes, "
        "train a new last layer with --init-model-path and --reinit"
    )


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
