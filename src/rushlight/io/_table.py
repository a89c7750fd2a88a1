"""Find the table in a delimited text file: its header, its rows and its columns, all as text.

Only blank rows and titles are left out. Where a row could be data as well as a title or a header,
the file is refused.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BufferedReader

from rushlight.errors import suggestion
from rushlight.io import _cells, _formulas, _numbers
from rushlight.io._cells import Row
from rushlight.io._errors import FormatError, shown

#: How many rows below a header are searched for numbers, to tell that it is one.
_ROWS_BELOW = 100
#: What Cyrillic, Greek or East Asian text looks like when it is taken for Windows-1252.
_GARBLED = re.compile(r"[^\0-\x7f]{3}")


@dataclass(frozen=True)
class Table:
    header: Row | None
    rows: list[Row]
    #: Where the columns are in each row. Empty ones at either side are not among them.
    positions: range
    delimiter: str
    is_encoding_assumed: bool
    #: The lines that hold nothing but delimiters. They are not among the rows.
    hollow_lines: Sequence[int]

    def with_hollow_rows(self) -> Table:
        """With a row for each such line between the header and the last row."""
        first = self.header.line if self.header else 0
        last = self.rows[-1].line if self.rows else 0
        empty = [""] * self.positions.stop
        hollow = [Row(line, empty) for line in self.hollow_lines if first < line < last]
        return replace(self, rows=sorted(self.rows + hollow), hollow_lines=())

    def column(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows]

    def labels(self, position: int) -> list[str]:
        return [self._text(row, position) for row in self.rows]

    def name(self, position: int) -> str | None:
        return None if self.header is None else self._text(self.header, position)

    def _text(self, row: Row, position: int) -> str:
        cell = row.cells[position]
        if self.is_encoding_assumed and _GARBLED.search(cell):
            raise row.error(
                position,
                f"{shown(cell)} seems to be in neither Unicode nor Windows-1252; pass encoding=, "
                "such as 'cp1251' or 'shift_jis'",
            )
        return _formulas.restored(cell)

    def find(self, column: str | int, among: Sequence[int]) -> int:
        """The position of a column that is given by its name, or by its place `among` some."""
        if not isinstance(column, str):
            if not -len(among) <= column < len(among):
                raise FormatError(f"there is no column {column}, as it has {len(among)}")
            return among[column]
        if self.header is None:
            raise FormatError(f"there is no header in which to find the column {column!r}")
        found = [position for position in among if self.name(position) == column]
        if len(found) > 1:
            raise self.header.error(found[1], f"a second column is named {column!r}")
        if not found:
            hint = suggestion(column, [self.name(position) for position in among])
            raise FormatError(f"line {self.header.line}: no column is named {column!r}{hint}")
        return found[0]


def read_table(
    file: BufferedReader,
    *,
    header: bool | None = None,
    index: bool = False,
    expects_header: bool = False,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    limit: int = _cells.MOST_BYTES,
) -> Table:
    """With `index` or `expects_header`, a first row of numbers may be a header, such as years."""
    if skip_rows is not None and skip_rows < 0:
        raise ValueError(f"read: skip_rows cannot be negative, and is {skip_rows}")
    text, is_assumed = _cells.text_of(file, encoding, limit)
    rows, hollow, used = _cells.split(text, delimiter, skip_rows or 0)
    if not rows:
        raise FormatError("it holds no rows")
    width = _width(rows)
    if skip_rows is None and (titles := _titles(rows, width, header, index)):
        if delimiter is None and used == ",":
            _refuse_decimal_commas(rows[titles:])
        rows = rows[titles:]
    _require_width(rows, width)
    is_filled = (any(row.cells[at].strip() for row in rows) for at in range(width))
    positions = range(next((at for at, filled in enumerate(is_filled) if filled), 0), width)
    if header is None:
        header = _has_header(rows, positions[1:] if index else positions, index or expects_header)
    names, body = (rows[0], rows[1:]) if header else (None, rows)
    return Table(names, body, positions, used, is_assumed, hollow)


def _used(row: Row) -> int:
    """How many cells a row has, without the empty ones at its end."""
    count = len(row.cells)
    while count > 1 and not row.cells[count - 1].strip():
        count -= 1
    return count


def _width(rows: list[Row]) -> int:
    """The number of cells that most rows have, without columns at the end that all leave empty."""
    body = [row for row in rows if len(row.cells) > 1 or not _numbers.is_word(row.cells[0])] or rows
    counts = Counter(len(row.cells) for row in body)
    usual = max(counts, key=lambda length: (counts[length], length))
    return max(used for used in map(_used, body) if used <= usual)


def _require_width(rows: list[Row], width: int) -> None:
    for row in rows:
        if len(row.cells) != width and (len(row.cells) < width or _used(row) > width):
            count = max(_used(row), min(len(row.cells), width))
            advice = "; if it is no part of the table, pass skip_rows=" * (row is rows[0])
            cause = f"this row has {count} cell{'s' * (count != 1)}, and the others {width}{advice}"
            raise row.error(min(count, width), cause)


def _is_header(rows: list[Row], positions: Sequence[int]) -> bool:
    """Whether the first row is mostly words, has no numbers, and stands above some."""
    first, *below = (row.cells for row in rows[: 1 + _ROWS_BELOW])
    named = [at for at in positions if at < len(first) and first[at].strip()]
    if any(_numbers.is_value(first[at]) for at in named):
        return False
    words = [at for at in named if _numbers.is_word(first[at])]
    cells = (row[at] for row in below for at in words if at < len(row))
    return 2 * len(words) >= len(named) and any(map(_numbers.is_number, cells))


def _has_header(rows: list[Row], positions: range, is_expected: bool) -> bool:
    if _is_header(rows, positions):
        return True
    first = rows[0]
    words = [at for at in positions if _numbers.is_word(first.cells[at])]
    if not words and not is_expected:
        return False
    position = words[0] if words else 0
    raise first.error(
        position,
        f"the row with {shown(first.cells[position])} could be a header or data; pass header=True "
        "or header=False",
    )


def _titles(rows: list[Row], width: int, header: bool | None, index: bool) -> int:
    """How many of the first rows stand above the table: text that does not span its columns."""
    count = 0
    while count < len(rows) - 1 and _could_be_title(rows[count], width):
        count += 1
    if not count:
        return 0
    above, first = rows[:count], rows[count]
    if header is not False and _is_header(rows[count:], range(index, width)):
        return count
    is_alone = all(_used(row) == 1 and _numbers.is_word(row.cells[0]) for row in above)
    # A word above a number cannot be a row's label, unless numbers are labels too.
    if is_alone and not header and not index and _numbers.is_number(first.cells[0]):
        return count
    if is_alone and header is not False:
        raise above[0].error(
            0,
            f"{shown(above[0].cells[0])} could be a title, a header or data; pass "
            f"skip_rows={first.line - 1} to leave it out, or skip_rows=0 to keep it",
        )
    return 0


def _could_be_title(row: Row, width: int) -> bool:
    has_text = any(character.isalpha() for cell in row.cells for character in cell)
    return _used(row) != width and has_text and not any(map(_numbers.is_value, row.cells))


def _refuse_decimal_commas(rows: list[Row]) -> None:
    """Under a single name, `1,5` may be one number just as well as two under a title."""
    if all(_numbers.is_number(",".join(row.cells)) for row in rows):
        raise rows[0].error(
            0,
            f"{shown(','.join(rows[0].cells))} could be one number or several; pass "
            "delimiter=';' for one, or delimiter=',' for several",
        )
