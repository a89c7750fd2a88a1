"""From a table's columns to a matrix for a network."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.io._errors import shown
from rushlight.train._recipes._reading import require_memory
from rushlight.train._recipes._sheet import Sheet, loosely
from rushlight.train._recipes._vocabulary import UNKNOWN, Vocabulary
from rushlight.train._recipes._wording import counted, listed

MOST_CATEGORIES = 1000
REMEDY = ", or name its column in --config-args categorical= or ignore="
_IDENTIFIER = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|index|rownames?))$|[a-z]I[dD]$")
#: With fewer different values than this, it may be chance that they never repeat.
_MANY = 20
#: In deviations. It keeps a wild value finite in float32.
_FARTHEST = 1e6


class Numeric(NamedTuple):
    """A standardised number. A gap becomes the mean, and is flagged if training had any."""

    name: str
    mean: float
    deviation: float
    has_gaps: bool

    @property
    def width(self) -> int:
        return 1 + self.has_gaps

    def describe(self) -> str:
        gaps = ", and a flag for missing ones" if self.has_gaps else ""
        return f"numbers (mean {self.mean:.6g}, deviation {self.deviation:.6g}){gaps}"

    def write(self, values: Array, block: Array) -> None:
        standard = np.nan_to_num((values - self.mean) / self.deviation)
        block[:, 0] = standard.clip(-_FARTHEST, _FARTHEST)
        block[:, 1:] = np.isnan(values)[:, None]


class Categorical(NamedTuple):
    """A flag for each category. A value that is none of them sets no flag."""

    name: str
    categories: Sequence[str]

    @property
    def width(self) -> int:
        return len(self.categories)

    def describe(self) -> str:
        alike = Vocabulary(self.categories).lookalikes()
        warning = f"; these look alike but count as different: {listed(alike, 4)}"
        found = f"{self.width:,} categories ({listed(self.categories, 4)})"
        return found + warning if alike else found

    def write(self, texts: Sequence[str], block: Array) -> list[str]:
        """Gives the values that it does not know."""
        numbers = Vocabulary(self.categories).numbers(texts)
        rows = np.flatnonzero(numbers != UNKNOWN)
        block[rows, numbers[rows]] = 1
        return [texts[row] for row in np.flatnonzero(numbers == UNKNOWN).tolist()]


Feature: TypeAlias = Numeric | Categorical


def restored(state: Mapping[str, Any]) -> Feature:
    return Categorical(**state) if "categories" in state else Numeric(**state)


def fitted(
    sheet: Sheet,
    positions: Sequence[int],
    numbers: Mapping[int, Array],
    *,
    train: Array,
    forced: set[int],
    report: Callable[[str], None],
) -> list[Feature]:
    """From the rows `train`. Those `forced` are kept even if they look like identifiers.

    They are sorted by name, so that the order of a file's columns changes nothing.
    """
    features, lines = [], []
    for at in sorted(positions, key=lambda at: (loosely(sheet.names[at]), sheet.names[at])):
        name = sheet.names[at]
        if not name:
            found: Feature | str = "it has no name"
        elif at in numbers:
            found = _numeric(name, numbers[at], train, at in forced)
        else:
            texts = sheet.texts(at)
            found = _categorical(name, [texts[row] for row in train], at in forced)
        if isinstance(found, str):
            lines.append(f"  {shown(name) if name else f'column {at + 1}'}: left out, as {found}")
        else:
            features.append(found)
            lines.append(f"  {shown(name)}: {found.describe()}")
    for line in lines if len(lines) <= 100 else _abridged(lines):
        report(line)
    if not features:
        raise sheet.error("no column is left to predict from")
    return features


def _abridged(lines: list[str]) -> list[str]:
    left_out = sum(": left out" in each for each in lines[20:])
    return [*lines[:20], f"  and {len(lines) - 20:,} more columns, {left_out:,} of them left out"]


def _numeric(name: str, values: Array, train: Array, is_forced: bool) -> Numeric | str:
    known = values[train][~np.isnan(values[train])]
    has_gaps, different = len(known) < len(train), len(np.unique(known))
    if different + has_gaps < 2:
        return "it is constant" if different else "it is empty"
    is_count = len(values) >= _MANY and (np.diff(values) == 1).all()
    is_named_so = _IDENTIFIER.search(name) and 2 * different > len(known) and not (known % 1).any()
    if (is_count or is_named_so) and not is_forced:
        return "it looks like an identifier (numeric= keeps it)"
    deviation = float(known.std()) if different > 1 else 0.0
    return Numeric(name, float(known.mean()), deviation or 1.0, has_gaps)


def _categorical(name: str, texts: Sequence[str], is_forced: bool) -> Categorical | str:
    vocabulary = Vocabulary(texts)
    counts = Counter(vocabulary.names[each] for each in vocabulary.numbers(texts))
    if len(counts) < 2:
        return "it is constant"
    filled = len(texts) - counts[""]
    is_varied = len(counts) == len(texts) or len(counts) > max(filled / 2, _MANY)
    if is_varied and not is_forced:
        return "it looks like an identifier or free text (categorical= keeps it)"
    return Categorical(name, [each for each, _ in counts.most_common(MOST_CATEGORIES)])


def numeric_positions(sheet: Sheet, features: Sequence[Feature]) -> list[int]:
    """It refuses a file that lacks any of the features."""
    if len(absent := [each.name for each in features if not sheet.has(each.name)]) > 1:
        names = listed(list(sheet.names.values()))
        raise sheet.error(f"it lacks the columns {listed(absent)}; its first row has {names}")
    return [sheet.find(each.name) for each in features if isinstance(each, Numeric)]


def encoded(
    sheet: Sheet,
    features: Sequence[Feature],
    numbers: Mapping[int, Array],
    report: Callable[[str], None],
) -> Array:
    width = sum(each.width for each in features)
    require_memory(4 * len(sheet) * width, "leave columns out with --config-args ignore=")
    matrix, start = np.zeros((len(sheet), width), np.float32), 0
    owners: dict[int, str] = {}
    for each in features:
        at, block = sheet.find(each.name), matrix[:, start : start + each.width]
        if (owner := owners.setdefault(at, each.name)) != each.name:
            raise sheet.error(f"it has only one of the columns {listed([owner, each.name])}")
        if isinstance(each, Numeric):
            each.write(numbers[at], block)
        elif unknown := each.write(sheet.texts(at), block):
            report(
                f"  {shown(each.name)}: no known category in {counted(len(unknown), 'row')}, "
                f"such as {shown(unknown[0])}"
            )
        start += each.width
    return matrix
