"""Where the trainer's words go."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence


class Display:
    """Plain lines on standard output. The command line draws a bar too, on a terminal."""

    def line(self, text: str) -> None:
        try:
            print(text, flush=True)
        except OSError:
            discard_output()

    def advance(self, done: int, total: int | None) -> None:
        """Training has taken so many of its steps."""


def discard_output() -> None:
    """Nobody reads it any more, as when Ctrl-C has ended `tee`. The run must still be saved."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


class Silence(Display):
    def line(self, text: str) -> None:
        """Another trainer says the same."""


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is set to the left, and the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows]
