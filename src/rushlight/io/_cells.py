"""Split a delimited text file into rows of cells, whatever its encoding and its delimiter."""

from __future__ import annotations

import codecs
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, StringIO
from typing import NamedTuple

from rushlight.io import _gzip, _raw
from rushlight.io._errors import FormatError

MOST_BYTES = 256 << 20
MOST_LINES = 10_000_000
MOST_COLUMNS = 1_000_000

#: A later one is chosen only if it fits more rows, since commas also occur inside numbers.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 100
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Row(NamedTuple):
    #: The line on which it starts, counted from 1.
    line: int
    cells: list[str]

    def error(self, position: int, cause: str) -> FormatError:
        return FormatError(f"line {self.line}, column {position + 1}: {cause}")


def text_of(file: BufferedReader, encoding: str | None, limit: int) -> tuple[str, bool]:
    """A file's text, and whether Windows-1252 was assumed for want of anything better."""
    content = bytearray()
    with _gzip.unpacked(file) as stream:
        while piece := stream.read(_raw.PIECE_BYTES):
            content += piece
            if len(content) > limit:
                raise FormatError(f"it has more than {limit:,} bytes, which is the limit")
    if content.startswith(_WORKBOOKS):
        raise FormatError("it is a workbook or a zip archive; export the sheet as CSV")
    text, is_assumed = _decoded(content, encoding)
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    if "\0" in text:
        raise FormatError(f"{_place(text[: text.index(chr(0))])}: a zero byte; it is not text")
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise FormatError(f"it has more than {MOST_LINES:,} lines, which is the limit")
    return text, is_assumed


def _decoded(content: bytearray, encoding: str | None) -> tuple[str, bool]:
    encoding = encoding or next((name for mark, name in _MARKS if content.startswith(mark)), None)
    if encoding is None and content[:2].count(0) == 1:  # UTF-16 without its mark
        encoding = "utf-16-le" if content[0] else "utf-16-be"
    if encoding is None:
        with suppress(UnicodeDecodeError):
            return content.decode(), False
    try:
        return content.decode(encoding or "cp1252"), encoding is None
    except UnicodeDecodeError as error:
        place = _place(content[: error.start].decode(encoding or "cp1252", "replace"))
        raise FormatError(
            f"{place}: not valid {encoding or 'UTF-8 or Windows-1252'}; pass the right encoding="
        ) from None


def _place(before: str) -> str:
    """Where some text ends."""
    line = 1 + before.count("\n") + before.count("\r") - before.count("\r\n")
    start = max(before.rfind("\n"), before.rfind("\r"))
    return f"line {line}, character {len(before) - start}"


def split(text: str, delimiter: str | None, skip: int) -> tuple[list[Row], list[int], str]:
    """The rows that are not blank, the lines that hold only delimiters, and the delimiter.

    That is a comma if no row shows one.
    """
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"read: delimiter must be one character, and no quote, not {delimiter!r}")
    if stated := re.match(r'("?)sep=([^"\r\n])\1[,;\t ]*[\r\n]', text, re.IGNORECASE):
        delimiter, skip = delimiter or stated[2], max(skip, 1)
    lines = list(StringIO(text, newline=""))[skip:]
    for number, line in enumerate(lines, skip + 1):
        if len(line) > MOST_COLUMNS <= max(map(line.count, delimiter or _DELIMITERS)):
            raise FormatError(f"line {number} has more than {MOST_COLUMNS:,} cells, the limit")
    if delimiter is None:
        fits = {each: _fit(lines, each) for each in _DELIMITERS}
        delimiter = max(fits, key=fits.__getitem__) if any(fits.values()) else ","
    hollow: list[int] = []
    return list(_rows(lines, delimiter, skip, hollow)), hollow, delimiter


def _fit(lines: list[str], delimiter: str) -> int:
    """How many of the first rows a delimiter cuts into one and the same number of cells."""
    widths: Counter[int] = Counter()
    with suppress(FormatError):
        for row in itertools.islice(_rows(lines, delimiter, 0, []), _SAMPLE_ROWS):
            widths[len(row.cells)] += len(row.cells) > 1
    return max(widths.values(), default=0)


def _rows(lines: list[str], delimiter: str, skipped: int, hollow: list[int]) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            # In a single column, "" is how an empty cell is told from a blank line.
            if any(map(str.strip, cells)) or (cells == [""] and '"' in lines[done]):
                yield Row(skipped + done + 1, cells)
            elif len(cells) > 1:
                hollow.append(skipped + done + 1)
            done = reader.line_num
    except csv.Error as error:
        position = _sound_cells("".join(lines[done : reader.line_num]), delimiter)
        if "limit" in str(error):
            cause = f"a cell has over {csv.field_size_limit():,} characters, or no closing quote"
        else:
            cause = "a quote is never closed, or text follows it; double a quote inside a cell"
        raise Row(skipped + done + 1, []).error(position, cause) from None


def _sound_cells(row: str, delimiter: str) -> int:
    """How many cells at the start of a faulty row are well formed."""
    end, most = re.escape(delimiter), csv.field_size_limit()
    cell = re.compile(rf' *+(?:"(?:[^"]|""){{,{most}}}+"|(?!")[^{end}]{{,{most}}}+){end}')
    count = position = 0
    while match := cell.match(row, position):
        count, position = count + 1, match.end()
    return count
