"""CSV and TSV files of numbers, with labels for their rows and columns."""

from __future__ import annotations

import functools
import numbers
import re
from collections.abc import Sequence
from io import BufferedReader
from typing import IO

import numpy as np

from rushlight import dtypes
from rushlight.graph.primitive import Array
from rushlight.io import _cells, _conversion, _formulas, _raw, _table
from rushlight.labelled import LabelledTensor
from rushlight.tensor import exchange, metadata

_ROWS, _COLUMNS = "row", "column"
_PLAIN_NUMBER = re.compile(r"-?[0-9.]+(e[-+][0-9]+)?")
#: A number that could be taken for thousands, where commas do not separate the cells.
_AMBIGUOUS = re.compile(r"(?<![0-9.])[1-9][0-9]{,2}\.[0-9]{3}(?![0-9e])")


def read(
    file: BufferedReader,
    *,
    header: bool | None = None,
    index: bool = False,
    labels: bool = False,
    columns: Sequence[str | int] | None = None,
    dtype: dtypes.dtype | None = None,
    missing: float | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    limit: int = _cells.MOST_BYTES,
) -> Array | LabelledTensor:
    for name, flag in ("header", header), ("index", index), ("labels", labels):
        if not isinstance(flag, bool | None):
            raise TypeError(f"read: {name} must be True or False, not {flag!r}")
    if isinstance(columns, str | int):
        raise TypeError(f"read: columns must be a list, such as [{columns!r}]")
    if header is None and any(isinstance(each, str) for each in columns or ()):
        header = True
    table = _table.read_table(
        file,
        header=header,
        index=index,
        expects_header=labels,
        delimiter=delimiter,
        encoding=encoding,
        skip_rows=skip_rows,
        limit=limit,
    )
    positions: Sequence[int] = table.positions[1:] if index else table.positions
    if columns is not None:
        positions = [table.find(each, positions) for each in columns]
    chosen = dtype or metadata.get_default_dtype()
    array = _conversion.to_array(table, positions, chosen, missing, decimal)
    if dtype is None:
        _conversion.warn_of_rounded_integers(table, positions, array)
    if not labels:
        return array
    rows = _ROWS
    found: dict[str, Sequence[str | None]] = {}
    if index:
        corner = table.name(table.positions[0])
        rows = corner if corner and corner != _COLUMNS else _ROWS
        found[rows] = table.labels(table.positions[0])
    if table.header is not None:
        found[_COLUMNS] = [table.name(position) for position in positions]
    return LabelledTensor(exchange.adopted(array), (rows, _COLUMNS), found)


def write(
    file: IO[bytes],
    array: Array,
    *,
    header: Sequence[object] | None = None,
    index: Sequence[object] | None = None,
    corner: str = _ROWS,
    delimiter: str = ",",
) -> None:
    """A vector becomes a column. Floats get the fewest digits that read back as the same bits."""
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"write: a table is a vector or a matrix with columns, not {array.shape}")
    if array.dtype.kind == "c":
        raise TypeError("write: a table cannot hold complex numbers; write real and imag apart")
    matrix = array if array.ndim == 2 else array[:, np.newaxis]
    starts = _labels("index", index, len(matrix))
    if (names := _labels("header", header, matrix.shape[1])) is not None:
        names = names if starts is None else [cell(corner), *names]
        file.write(f"{delimiter.join(names)}\n".encode())
    step = max(1, _raw.PIECE_BYTES // 16 // matrix.shape[1])
    for first in range(0, len(matrix), step):
        lines = [delimiter.join(row) for row in _spelt(matrix[first : first + step])]
        if delimiter != ",":
            lines = [_AMBIGUOUS.sub(r"\g<0>0", line) for line in lines]
        if starts is not None:
            lines = [f"{starts[first + n]}{delimiter}{line}" for n, line in enumerate(lines)]
        file.write("\n".join([*lines, ""]).encode())


read_tabbed = functools.partial(read, delimiter="\t")
write_tabbed = functools.partial(write, delimiter="\t")


def _spelt(matrix: Array) -> list[list[str]]:
    if matrix.dtype.kind in "bV":  # truth values, and floats that NumPy does not know
        matrix = matrix.astype(np.uint8 if matrix.dtype.kind == "b" else np.float32)
    rows: list[list[str]] = matrix.astype(str).tolist()
    return rows


def _labels(option: str, given: Sequence[object] | None, count: int) -> list[str] | None:
    if given is None:
        return None
    if isinstance(given, str | bool):
        raise TypeError(f"write: {option} must be a list of labels, not {given!r}")
    labels = given.tolist() if hasattr(given, "tolist") else given
    if len(labels) != count:
        raise ValueError(f"write: {option} needs {count} labels, and has {len(labels)}")
    return list(map(cell, labels))


def cell(label: object) -> str:
    if isinstance(label, numbers.Real) and _PLAIN_NUMBER.fullmatch(str(label)):
        return str(label)
    if "\0" in (text := str(label)):
        raise ValueError(f"write: the label {text!r} has a zero byte, which text files cannot hold")
    return '"{}"'.format(_formulas.defused(text).replace('"', '""'))
