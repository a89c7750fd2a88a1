"""The text of a labelled tensor: a table for its last two axes, and a page for each of the rest."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from rushlight.graph.primitive import Array
from rushlight.labelled._axis import Axis
from rushlight.tensor import _printing, dispatch, factories
from rushlight.tensor.core import Tensor

_GAP = "..."
_BETWEEN = "  "
_LONGEST_LABEL = 24

#: The positions of an axis that are shown, with None where some are left out.
_Shown = Sequence[int | None]


def describe(tensor: Tensor, axes: Sequence[Axis]) -> str:
    facts = [f"{_text(axis.name)}: {axis.size}" for axis in axes] + [f"dtype={tensor.dtype}"]
    facts += [] if tensor.is_cpu else [f"device='{tensor.device}'"]
    facts += ["requires_grad=True"] if tensor.requires_grad else []
    if not axes:
        facts[:0] = _printing.format_elements(dispatch.peek(tensor))
    title = f"LabelledTensor({', '.join(facts)})"
    if not axes or not tensor.numel():
        return title
    shown = [_printing.shown_positions(axis.size, tensor.numel()) for axis in axes]
    blocks = _pages(_excerpt(tensor, shown), axes, shown)
    return title + "\n" + "\n\n".join(blocks)


def _excerpt(tensor: Tensor, shown: Sequence[_Shown]) -> Array:
    """Only what is shown leaves the device. A gap holds an element that is never printed."""
    tensor = tensor.detach()
    for dim, positions in enumerate(shown):
        if None in positions:
            index = factories.tensor([each or 0 for each in positions], device=tensor.device)
            tensor = tensor.index_select(dim, index)
    return np.array(dispatch.peek(tensor))


def _pages(values: Array, axes: Sequence[Axis], shown: Sequence[_Shown]) -> Iterator[str]:
    if len(axes) == 1:
        stub = [_text(axes[0].name), *_headers(axes[0], shown[0])]
        yield _lines(stub, [["", *_cells(values, shown[0])]])
    elif len(axes) == 2:
        yield from _tables(values, axes, shown)
    else:
        name, labels = _text(axes[0].name), _headers(axes[0], shown[0])
        for part, position, label in zip(values, shown[0], labels, strict=True):
            if position is None:
                yield _GAP
                continue
            for page in _pages(part, axes[1:], shown[1:]):
                joint = "\n" if len(axes) == 3 else ", "
                yield page if page == _GAP else f"{name} = {label}{joint}{page}"


def _tables(values: Array, axes: Sequence[Axis], shown: Sequence[_Shown]) -> Iterator[str]:
    """As many columns as fit in a line, and then the next ones with the row labels again."""
    (down, across), (rows, columns) = axes, shown
    stub = [_text(across.name), _text(down.name), *_headers(down, rows)]
    room = _printing.line_width() - max(map(_width, stub))
    batch: list[list[str]] = []
    left = room
    for part, position, header in zip(values.T, columns, _headers(across, columns), strict=True):
        column = [header, "", *([_GAP] * len(rows) if position is None else _cells(part, rows))]
        needed = len(_BETWEEN) + max(map(_width, column))
        if batch and needed > left:
            yield _lines(stub, batch)
            batch, left = [], room
        batch.append(column)
        left -= needed
    yield _lines(stub, batch)


def _headers(axis: Axis, shown: _Shown) -> list[str]:
    labels = range(axis.size) if axis.labels is None else axis.labels
    return [_GAP if position is None else _text(labels[position]) for position in shown]


def _cells(column: Array, shown: _Shown) -> list[str]:
    """Each column has its own notation, since the columns of a table seldom share a scale."""
    texts = iter(_printing.format_elements(column[[each is not None for each in shown]]))
    return [_GAP if position is None else next(texts) for position in shown]


def _lines(stub: list[str], columns: list[list[str]]) -> str:
    padded = [_padded(stub, left=True), *[_padded(column, left=False) for column in columns]]
    return "\n".join(_BETWEEN.join(row).rstrip() for row in zip(*padded, strict=True))


def _padded(column: list[str], *, left: bool) -> list[str]:
    width = max(map(_width, column))
    spaces = [" " * (width - _width(cell)) for cell in column]
    return [cell + pad if left else pad + cell for cell, pad in zip(column, spaces, strict=True)]


def _text(label: object) -> str:
    """A label on one short line, with whatever would steer a terminal spelt as an escape."""
    start = itertools.islice(str(label), _LONGEST_LABEL + 1)
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in start)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - len(_GAP)] + _GAP


def _width(text: str) -> int:
    """In a terminal's columns, of which an accent takes none and an ideograph two."""
    from rich.cells import cell_len

    return cell_len(text)
