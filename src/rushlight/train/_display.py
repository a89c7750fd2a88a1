"""Where the trainer's words go."""

from __future__ import annotations

from collections.abc import Sequence


class Display:
    """Plain lines on standard output. The command line draws a bar too, on a terminal."""

    def line(self, text: str) -> None:
        print(text, flush=True)

    def advance(self, done: int, total: int | None) -> None:
        """Training has taken so many of its steps."""


class Silence(Display):
    def line(self, text: str) -> None:
        """Another trainer says the same."""


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is set to the left, and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows]
