"""A multilayer perceptron that predicts one column of a CSV file from the others."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from rushlight import nn, optim
from rushlight.graph.primitive import Array
from rushlight.io import _numbers
from rushlight.io._errors import shown
from rushlight.tensor import Tensor
from rushlight.train._batches import split_indices
from rushlight.train._job import Data, Job, Source
from rushlight.train._recipes import _arguments, _base, _features
from rushlight.train._recipes._reading import path_of
from rushlight.train._recipes._sheet import Dialect, Sheet, is_blank, loosely
from rushlight.train._recipes._vocabulary import UNKNOWN, Vocabulary
from rushlight.train._recipes._wording import counted, listed, unknown_class

MOST_CLASSES = 10_000
#: A target with more whole numbers than this is taken for a quantity.
_MOST_NUMBERED_CLASSES = 20


class Perceptron(nn.Module):
    """Its outputs are `mean + deviation * head(body(x))`, so a quantity is in its own units."""

    def __init__(
        self, sizes: Sequence[int], dropout: float, mean: float = 0.0, deviation: float = 1.0
    ) -> None:
        super().__init__()
        self.body, self.mean, self.deviation = nn.Sequential(), mean, deviation
        for inputs, outputs in itertools.pairwise(sizes[:-1]):
            self.body.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)])
        self.head = nn.Linear(sizes[-2], sizes[-1])

    def forward(self, features: Tensor) -> Any:
        return self.head(self.body(features)) * self.deviation + self.mean


class Mlp(Job):
    defaults: ClassVar = {
        "capture": True,
        "num_passes": 30,
        "batch_size": 32,
        "learning_rate_schedule": "cosine",
        "validation_split": 0.1,
    }

    def __init__(
        self,
        *,
        task: str = "auto",
        width: int = 128,
        layers: int = 2,
        dropout: float = 0.1,
        ignore: str | Sequence[str] = "",
        categorical: str | Sequence[str] = "",
        numeric: str | Sequence[str] = "",
        delimiter: str = "",
        decimal: str = "",
        encoding: str = "",
        skip_rows: int | None = None,
    ) -> None:
        self._task = _arguments.one_of("task", task, ("auto", "classification", "regression"))
        self._hidden = [_arguments.whole("width", width, 1, 8192)] * _arguments.whole(
            "layers", layers, 0, 64
        )
        self._dropout = _arguments.share("dropout", dropout)
        self._ignored = _names("ignore", ignore)
        self._categorical = _names("categorical", categorical)
        self._numeric = _names("numeric", numeric)
        self._dialect = Dialect.checked(delimiter, decimal, encoding, skip_rows)
        self._features: list[_features.Feature] = []
        #: Its name, and for a regression its mean and deviation.
        self._target, self._mean, self._deviation = "", 0.0, 1.0

    # Reading

    def data(self, source: Source) -> Data:
        sheet, target = self._with_targets(source)
        train, held = split_indices(len(sheet), source.validation_split, source.seed)
        is_fitted = self._features and self._target
        numbers = None if is_fitted else self._fit(sheet, target, train, source)
        features, targets = self._encoded(sheet, target, numbers, source)
        if not len(held):
            return Data((features, targets))
        source.report(self._baseline(targets[train], targets[held]))
        return Data((features[train], targets[train]), (features[held], targets[held]))

    def examples(self, source: Source) -> Any:
        return self._encoded(*self._with_targets(source), None, source)

    def inputs(self, source: Source) -> Any:
        sheet = Sheet(path_of(source, "a CSV file"), self._dialect, keeps_hollow_rows=True)
        numbers = sheet.numbers(_features.numeric_positions(sheet, self._features))
        return (_features.encoded(sheet, self._features, numbers, source.report),)

    def _with_targets(self, source: Source) -> tuple[Sheet, int]:
        """The rows that have a target, and the position of its column."""
        sheet = Sheet(path_of(source, "a CSV file"), self._dialect)
        if not (name := source.target or self._target):
            columns = listed(list(sheet.names.values()))
            raise sheet.error(f"name the column to predict with --target; there are {columns}")
        if self._target and loosely(name) != loosely(self._target):
            raise sheet.error(
                f"the model predicts {shown(self._target)}; for another column, pass --reinit head"
            )
        target, total = sheet.find(name), len(sheet)
        cells = sheet.cells(target)
        # Beside 1 and 2 a dash may well be a class. Among many numbers it is a gap.
        is_quantity = sheet.is_numeric(target) and len(set(cells)) > _MOST_NUMBERED_CLASSES
        is_quantity = not self.classes if self._target else is_quantity or self._is_regression
        gaps = {x for x in set(cells) if is_blank(x) or (is_quantity and _numbers.is_missing(x))}
        sheet.keep(np.array([each not in gaps for each in cells]))
        if not len(sheet):
            raise sheet.error(f"no row has a value in the column {shown(name)}")
        source.report(f"Read {counted(total, 'row')} from {sheet.path}")
        if gaps:
            count = counted(total - len(sheet), "row")
            source.report(f"Left out {count} with no target ({listed(sorted(gaps))})")
        return sheet, target

    @property
    def _is_regression(self) -> bool:
        return self._task == "regression"

    def _fit(self, sheet: Sheet, target: int, train: Array, source: Source) -> dict[int, Array]:
        """Learn how to take the columns that are not known. It gives those that are numbers."""
        ignored, categorical, numeric = (
            set(map(sheet.find, each)) for each in (self._ignored, self._categorical, self._numeric)
        )
        if target in ignored | categorical | numeric:
            raise sheet.error(
                "ignore=, categorical= and numeric= are not for the target; see task="
            )
        positions = [at for at in sheet.names if at != target and at not in ignored]
        named = [at for at in positions if sheet.names[at] and at not in categorical]
        quantities = [at for at in named if at in numeric or sheet.is_numeric(at)]
        if self._features:
            quantities = _features.numeric_positions(sheet, self._features)
            if target in (sheet.find(each.name) for each in self._features):
                raise sheet.error(
                    f"the model takes {shown(sheet.names[target])} as an input; to predict it, "
                    "pass --reinit body.0 too"
                )
        if self._may_be_quantity(sheet, target):
            quantities.append(target)
        numbers = sheet.numbers(quantities, _features.REMEDY)
        if not self._target:
            self._target = sheet.names[target]
            if target in numbers and (self._is_regression or not _are_classes(numbers[target])):
                self._fit_quantity(sheet, numbers[target][train], source)
            else:
                self._fit_classes(sheet, target, source)
        self._features = self._features or _features.fitted(
            sheet,
            positions,
            numbers,
            train=train,
            forced=categorical | numeric,
            report=source.report,
        )
        return numbers

    def _may_be_quantity(self, sheet: Sheet, target: int) -> bool:
        if self._target:
            return not self.classes
        if self._task != "auto":
            return self._is_regression
        return sheet.is_numeric(target) and not any(map(_numbers.is_missing, sheet.cells(target)))

    def _fit_quantity(self, sheet: Sheet, values: Array, source: Source) -> None:
        self._mean, self._deviation = float(values.mean()), float(values.std())
        if values.min() == values.max():
            raise sheet.error(f"{shown(self._target)} has one value in all the training rows")
        advice = " (task=classification overrides this)" if self._task == "auto" else ""
        source.report(f"Regression of {shown(self._target)}{advice}")

    def _fit_classes(self, sheet: Sheet, target: int, source: Source) -> None:
        cells, name = sheet.cells(target), shown(self._target)
        vocabulary = Vocabulary(sorted(Vocabulary(cells).names, key=_in_order))
        if not 2 <= len(vocabulary) <= MOST_CLASSES:
            count = counted(len(vocabulary), "different value")
            raise sheet.error(f"{name} has {count}, and classes number 2 to {MOST_CLASSES:,}")
        if self._task == "auto" and max(Counter(cells).values()) == 1 < len(cells) - 1:
            raise sheet.error(f"{name} is text that differs in every row, so it names no classes")
        self.classes = vocabulary.names
        could_differ = self._task == "auto" and all(map(_numbers.is_number, self.classes))
        source.report(
            f"Classification of {name} into {len(vocabulary):,} classes: "
            + listed(self.classes)
            + (" (task=regression overrides this)" if could_differ else "")
        )
        if lookalikes := vocabulary.lookalikes():
            source.report(f"These are taken as different classes: {listed(lookalikes)}")

    def _encoded(
        self, sheet: Sheet, target: int, numbers: Mapping[int, Array] | None, source: Source
    ) -> tuple[Array, Array]:
        if numbers is None:
            positions = _features.numeric_positions(sheet, self._features)
            numbers = sheet.numbers(positions if self.classes else [*positions, target])
        features = _features.encoded(sheet, self._features, numbers, source.report)
        if self.classes is None:
            return features, numbers[target].astype(np.float32)
        labels = Vocabulary(self.classes).numbers(cells := sheet.cells(target))
        for row in np.flatnonzero(labels == UNKNOWN)[:1]:
            raise sheet.error_at(row, target, unknown_class(cells[row], self.classes))
        return features, labels

    def _baseline(self, train: Array, held: Array) -> str:
        if self.classes:
            return _base.majority_baseline(train, held, self.classes, "validation")
        error = _base.root_mean_square(held - train.mean(dtype=np.float64))
        return f"Baseline: always the mean has validation rmse {error:.6g}"

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "target": [self._target, self._mean, self._deviation],
            "features": [each._asdict() for each in self._features],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._features = [_features.restored(each) for each in state["features"] or ()]
        if state["target"] is not None:
            self._target, self._mean, self._deviation = state["target"]
            task = "classification" if self.classes else "regression"
            holds = self._task in ("auto", task)
            _arguments.require("task", self._task, holds, f"{task} without --reinit head")

    def retained(self, state: Mapping[str, Any], renewed: Mapping[str, bool]) -> Mapping[str, Any]:
        head = renewed["head.weight"]
        first = renewed.get("body.0.weight", head)
        return _base.without(state, features=first, target=head, classes=head)

    # Learning

    def model(self) -> nn.Module:
        inputs = sum(each.width for each in self._features)
        sizes = [inputs, *self._hidden, len(self.classes) if self.classes else 1]
        _arguments.require_parameters(int(np.dot(sizes[:-1], sizes[1:])))
        return Perceptron(sizes, self._dropout, self._mean, self._deviation)

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        return optim.AdamW(model.parameters(), lr=3e-3, weight_decay=0.05)

    def loss(self, output: Any, target: Any) -> Tensor:
        if self.classes:
            return super().loss(output, target)
        return self._errors(output, target).square().mean()

    def metrics(self, output: Any, target: Any) -> Mapping[str, Tensor]:
        if self.classes:
            return _base.accuracy(output, target)
        return {"mae": self._errors(output, target).abs().mean() * self._deviation}

    def _errors(self, output: Tensor, target: Tensor) -> Tensor:
        """In deviations, so that one learning rate serves any unit."""
        return (output[:, 0] - target) / self._deviation

    def summarize(self, means: Mapping[str, float]) -> Mapping[str, float]:
        if self.classes:
            return means
        return {**means, "rmse": math.sqrt(means["loss"]) * self._deviation}

    def predict(self, model: nn.Module, inputs: Sequence[Any], top_k: int) -> _base.Columns:
        if self.classes:
            return super().predict(model, inputs, top_k)
        return {"prediction": _base.rounded(model(*inputs)[:, 0])}


def _names(argument: str, given: str | Sequence[str]) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given
    holds = isinstance(names, list | tuple) and all(isinstance(each, str) for each in names)
    _arguments.require(argument, given, holds, "names of columns, separated by commas")
    return [each for each in names if each.strip()]


def _are_classes(values: Array) -> bool:
    different = len(np.unique(values))
    is_few = different <= min(_MOST_NUMBERED_CLASSES, len(values) / 3)
    return different <= 2 or (is_few and not (values % 1).any())


def _in_order(name: str) -> tuple[float, str]:
    number = _numbers.plain(name, ".") or _numbers.plain(name, ",")
    return float(number) if number else math.inf, name.casefold()
