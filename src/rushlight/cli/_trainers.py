"""The trainer as the commands use it. It is imported only once one of them runs."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rushlight.cli._dashboard import beside
from rushlight.cli._terminal import display
from rushlight.distributed._plan import launcher_rank
from rushlight.train import Trainer, _folder
from rushlight.train._display import Display

Flags = dict[str, Any]


class Aside(Display):
    """For a command whose result goes to standard output."""

    def line(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)


class CommandTrainer(Trainer):
    """With a display of the command's, and a way to find a folder from the job's name."""

    def __init__(
        self, job: str, flags: Flags, display: Display, folder: Callable[[str], Path] | None = None
    ) -> None:
        super().__init__(job, **flags)
        self._display = display
        if folder is not None and "save_dir" not in flags:
            self._given["save_dir"] = folder(self._found.name)

    @property
    def folder(self) -> Path:
        return Path(self._given["save_dir"])


def trained(job: str, flags: Flags) -> Trainer:
    folder = None if "init_model_path" in flags else _folder.newest_trained_for
    return CommandTrainer(job, flags, Aside(), folder)


def untrained(job: str, flags: Flags) -> Trainer:
    return CommandTrainer(job, flags, Aside())


@contextmanager
def training(job: str, flags: Flags, *, dashboard: bool) -> Iterator[Trainer]:
    folder = _folder.newest_for if flags.get("resume") else _folder.new_for
    with display() as shown:
        trainer = CommandTrainer(job, flags, shown, folder)
        is_served = dashboard and not launcher_rank()
        with beside(trainer.folder, shown.line) if is_served else nullcontext():
            yield trainer
        if is_served:
            shown.line(f"To see it again: rushlight dashboard {shlex.quote(str(trainer.folder))}")
