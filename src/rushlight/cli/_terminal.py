"""A progress bar below the trainer's lines."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from rushlight.train._display import Display, discard_output


class _Bar(Display):
    def __init__(self, console: Console) -> None:
        self.progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,  # drawing competes with training for the interpreter
        )
        self._task = self.progress.add_task("")

    def line(self, text: str) -> None:
        try:
            self.progress.console.print(text)
        except OSError:
            discard_output()

    def advance(self, done: int, total: int | None) -> None:
        self.progress.start()
        self.progress.update(self._task, completed=done, total=total)


@contextmanager
def display() -> Iterator[Display]:
    """Plain lines, unless the output is a terminal."""
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        yield Display()
        return
    bar = _Bar(console)
    try:
        yield bar
    finally:
        with suppress(OSError):  # the terminal may be gone
            bar.progress.stop()
