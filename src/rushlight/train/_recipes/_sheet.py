"""A CSV file whose columns are found by name, and taken as numbers or as text."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rushlight import dtypes
from rushlight.errors import suggestion
from rushlight.graph.primitive import Array
from rushlight.io import _cells, _conversion, _numbers, _table
from rushlight.io._errors import shown
from rushlight.train._errors import JobError
from rushlight.train._recipes import _arguments
from rushlight.train._recipes._reading import reading
from rushlight.train._recipes._wording import listed

MOST_COLUMNS = 10_000
_LARGEST = 1e30
#: Among numbers these stand for no value, but among words they are words.
_WORDS_TOO = frozenset({"none", "-", "--", "–"})
#: What may stand around a number: a sign of currency, a bracket, a unit.
_ADORNED = re.compile(r"[-+($€£¥\s]*+([0-9.,][0-9.,'\s]*+)(?:[%)$€£¥]|[^\W\d]{1,3})?")


def loosely(name: str) -> str:
    """A column's name without what differs between ways of typing it."""
    return re.sub(r"[\s_.-]+", "", name).casefold()


def is_blank(text: str) -> bool:
    """Whether a cell in a column of text stands for no value."""
    lower = text.lower()
    return lower == "nan" or (_numbers.is_missing(lower) and lower not in _WORDS_TOO)


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a file, for where it cannot be told."""

    delimiter: str | None
    decimal: str | None
    encoding: str | None
    skip_rows: int | None

    @staticmethod
    def checked(delimiter: str, decimal: str, encoding: str, skip_rows: int | None) -> Dialect:
        delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(delimiter), str(delimiter))
        is_single = len(delimiter) <= 1 and delimiter not in ('"', "\r", "\n")
        _arguments.require("delimiter", delimiter, is_single, "one character, tab or space")
        _arguments.require(
            "decimal", decimal, decimal in ("", *_numbers.MARKS), "a point or a comma"
        )
        if skip_rows is not None:
            _arguments.whole("skip_rows", skip_rows, 0, _cells.MOST_LINES)
        return Dialect(
            delimiter or None, decimal or None, _arguments.text_encoding(encoding), skip_rows
        )


class Sheet:
    """Columns are known by their positions. `names` has each one's name, which may be empty."""

    def __init__(self, path: Path, dialect: Dialect, *, keeps_hollow_rows: bool = False) -> None:
        self.path, self._decimal = path, dialect.decimal
        with reading(path), path.open("rb") as file:
            table = _table.read_table(
                file,
                header=True,
                delimiter=dialect.delimiter,
                encoding=dialect.encoding,
                skip_rows=dialect.skip_rows,
            )
            if (count := len(table.positions)) > MOST_COLUMNS:
                raise self.error(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}")
            self.names = {at: _tidy(table.name(at) or "") for at in table.positions}
        if not table.rows:
            raise self.error("it has no rows below its header")
        self._table = table.with_hollow_rows() if keeps_hollow_rows else table
        self._named: dict[str, list[int]] = {}
        for at, name in self.names.items():
            self._named.setdefault(loosely(name), []).append(at)
        self._refuse_second_header()

    def __len__(self) -> int:
        return len(self._table.rows)

    def error(self, cause: str) -> JobError:
        return JobError(f"{self.path}: {cause}")

    def error_at(self, row: int, position: int, cause: str) -> JobError:
        line = self._table.rows[row].line
        return self.error(f"line {line}, column {shown(self.names[position])}: {cause}")

    def has(self, name: str) -> bool:
        return loosely(name) in self._named

    def find(self, name: str) -> int:
        """The column of this name, or else the only one that differs in case or spacing."""
        name = _tidy(name)
        similar = self._named.get(loosely(name), [])
        found = [at for at in similar if self.names[at] == name] or similar
        if len(found) > 1:
            first, second = (at + 1 for at in found[:2])
            raise self.error(f"columns {first} and {second} are both named {shown(name)}")
        if found:
            return found[0]
        names = list(self.names.values())
        if any(map(_numbers.is_number, names)):
            advice = f"; its first row must name the columns, and has {listed(names, 4)}"
        else:
            advice = suggestion(name, names)
        raise self.error(f"no column is named {shown(name)}{advice}")

    def keep(self, rows: Array) -> None:
        """Leave out all but the rows where `rows` is true."""
        kept = [row for row, is_kept in zip(self._table.rows, rows, strict=True) if is_kept]
        self._table = replace(self._table, rows=kept)

    def cells(self, position: int) -> list[str]:
        """As they were spelt, without padding."""
        with reading(self.path):
            return self._table.labels(position)

    def texts(self, position: int) -> list[str]:
        """With an empty one for each that stands for no value."""
        cells = self.cells(position)
        blanks = {each for each in set(cells) if is_blank(each)}
        return ["" if each in blanks else each for each in cells]

    def is_numeric(self, position: int) -> bool:
        """Whether a column is meant as numbers. A few slips must not turn it into categories."""
        counts = Counter(self._table.column(position))
        others = [each for each in counts if not _is_readable(each)]
        if not others:
            return True
        words = [each for each in others if not _ADORNED.fullmatch(each.strip())]
        filled = [each for each in counts if not _numbers.is_missing(each)]
        are_rare = 10 * sum(counts[x] for x in words) <= sum(counts[x] for x in filled)
        return len(filled) - len(words) > 10 and (are_rare or len(words) <= 2)

    def numbers(self, positions: Sequence[int], remedy: str = "") -> dict[int, Array]:
        """NaN stands for no value. The columns are read together, as they share a decimal mark."""
        for at in positions:
            cells = self._table.column(at)
            if bad := next((x for x in dict.fromkeys(cells) if not _is_readable(x)), None):
                cause = f"{shown(bad)} is not a plain number; correct it{remedy}"
                raise self.error_at(cells.index(bad), at, cause)
        with reading(self.path):
            matrix = _conversion.to_array(
                self._table, positions, dtypes.float64, np.nan, self._decimal
            )
        for row, place in np.argwhere(abs(matrix) > _LARGEST)[:1]:
            cause = f"{matrix[row, place]} is beyond ±{_LARGEST}; correct it, or empty the cell"
            raise self.error_at(row, positions[place], cause)
        return dict(zip(positions, matrix.T, strict=True))

    def _refuse_second_header(self) -> None:
        header = self._table.header
        for row in self._table.rows if header and len(self.names) > 1 else ():
            if header and row.cells == header.cells and not _numbers.is_number(row.cells[-1]):
                raise self.error(f"line {row.line} repeats the header; remove it")


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _is_readable(cell: str) -> bool:
    return _numbers.is_number(cell) or _numbers.is_missing(cell)
