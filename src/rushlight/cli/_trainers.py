"""The trainer as the commands use it. It is imported only once one of them runs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rushlight.cli._terminal import display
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


def trained(job: str, flags: Flags) -> Trainer:
    folder = None if "init_model_path" in flags else _folder.newest_for
    return CommandTrainer(job, flags, Aside(), folder)


def untrained(job: str, flags: Flags) -> Trainer:
    return CommandTrainer(job, flags, Aside())


@contextmanager
def training(job: str, flags: Flags) -> Iterator[Trainer]:
    folder = _folder.newest_for if flags.get("resume") else _folder.new_for
    with display() as shown:
        yield CommandTrainer(job, flags, shown, folder)
