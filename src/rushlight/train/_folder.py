"""A run's folder: its lock, and the checkpoints that appear in it whole or not at all."""

from __future__ import annotations

import itertools
import re
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rushlight.io._atomic import sync_folder
from rushlight.runs._format import FILE_NAME
from rushlight.train import _checkpoint
from rushlight.train._checkpoint import Checkpoint, DamageError
from rushlight.train._errors import JobError

BEST = "best"
#: The state before the first step, so that a run that dies early still resumes with its flags.
START = ".start"

_NUMBERED = re.compile(r"pass-(\d+)(?:-batch-(\d+))?")
_DRAFT, _REPLACED, _DISCARDED, _LOCK = ".draft", ".replaced", ".discarded", ".lock"
_HOME = Path("runs")

Report = Callable[[str], None]


def name_for(passes: int, batches: int) -> str:
    """By the passes that are complete, and the batches since."""
    return f"pass-{passes:05}" + (f"-batch-{batches:06}" if batches else "")


def new_for(job: str) -> Path:
    stem = f"{job}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    return next(path for path in map(_HOME.joinpath, names) if not path.exists()).absolute()


def _runs_of(job: str) -> list[Path]:
    pattern = re.compile(re.escape(job) + r"-\d{8}-\d{6}(-\d+)?")
    return [each.absolute() for each in _HOME.glob("*") if pattern.fullmatch(each.name)]


def newest_for(job: str) -> Path:
    """To resume."""
    return max(_runs_of(job), default=None) or new_for(job)


def newest_trained_for(job: str) -> Path:
    if not (found := [each for each in _runs_of(job) if any(each.glob("pass-*"))]):
        raise JobError(f"there is no run of {job} under {_HOME}/; name its folder with --save-dir")
    return max(found)


class Folder:
    def __init__(self, path: Path, report: Report) -> None:
        self.path, self.draft, self._report = path, path / _DRAFT, report

    def numbered(self) -> list[Path]:
        """The oldest first."""
        matches = filter(
            None, (_NUMBERED.fullmatch(each.name) for each in self.path.glob("pass-*"))
        )
        order = sorted(matches, key=lambda each: (int(each[1]), int(each[2] or 0)))
        return [self.path / each[0] for each in order]

    def refuse_if_used(self) -> None:
        """A run that ended before its first checkpoint holds nothing to lose."""
        has_other_records = (self.path / FILE_NAME).exists() and not (self.path / START).exists()
        if self.numbered() or (self.path / BEST).exists() or has_other_records:
            raise JobError(
                f"{self.path} holds a run already; pass --resume to go on with it, or another "
                "--save-dir"
            )

    def clear(self) -> None:
        """Make way for a new run. The caller holds the lock."""
        self.refuse_if_used()
        for each in self.path.glob(f"{FILE_NAME}*"):
            each.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """SQLite's locks work on every system, end with their process, and pass to no child."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = sqlite3.connect(self.path / _LOCK, timeout=0, isolation_level=None)
        except sqlite3.Error as error:
            raise JobError(f"{self.path} cannot be written to: {error}") from None
        with closing(lock):
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise JobError(f"{self.path} cannot be locked: {error}") from None
                raise JobError(f"another trainer is using {self.path}") from None
            self._recover()
            yield

    def _recover(self) -> None:
        """Clear up after a trainer that was killed while it saved."""
        for old in self.path.glob(f"{_REPLACED}-*"):
            if not (target := self.path / old.name.partition("-")[2]).exists():
                old.rename(target)
        for pattern in (_DRAFT, _DISCARDED, f"{_REPLACED}-*"):
            for leftover in self.path.glob(pattern):
                shutil.rmtree(leftover)

    @contextmanager
    def drafting(self, name: str) -> Iterator[None]:
        """What the block writes into `draft` becomes a checkpoint."""
        draft, target = self.draft, self.path / name
        old = self.path / f"{_REPLACED}-{name}"
        try:
            draft.mkdir()
            yield
            if target.exists():  # no system replaces a folder in one step
                target.rename(old)
            draft.rename(target)
            sync_folder(self.path)
        except OSError as error:
            raise JobError(
                f"{target} could not be saved: {error.strerror}. Earlier checkpoints are intact; "
                "go on from there with --resume"
            ) from None
        finally:
            self._recover()

    def prune(self, keep: int) -> None:
        """Keep the newest so many, or with 0 all."""
        numbered = self.numbered()
        surplus = numbered[:-keep] if keep else []
        for each in [*(self.path.glob(START) if len(numbered) > 1 or surplus else ()), *surplus]:
            shutil.rmtree(each.rename(self.path / _DISCARDED))

    def latest(self) -> tuple[Path, Checkpoint] | None:
        """To resume from. Damaged ones that are newer are put aside, since they will be redone."""
        candidates = [*self.numbered()[::-1], *self.path.glob(START)]
        if not candidates:
            return None
        path, checkpoint = self._first_whole(candidates)
        for damaged in candidates[: candidates.index(path)]:
            names = (damaged.with_name(f"damaged-{n}-{damaged.name}") for n in itertools.count(1))
            damaged.rename(next(each for each in names if not each.exists()))
        return path, checkpoint

    def recall(self) -> Checkpoint:
        """The newest, which this trainer has just written or resumed from."""
        return _checkpoint.read([self.path / START, *self.numbered()][-1])

    def chosen(self) -> tuple[Path, Checkpoint]:
        """To use: the best, or else the newest. The folder may itself be a checkpoint."""
        if (self.path / _checkpoint.INDEX).exists():
            return self.path, _checkpoint.read(self.path).whole()
        best = [*self.path.glob(BEST)] or [*self.path.glob(f"{_REPLACED}-{BEST}")]
        if not (candidates := [*best, *self.numbered()[::-1]]):
            problem = "holds no checkpoint" if self.path.is_dir() else "is not a folder"
            raise JobError(f"{self.path} {problem}")
        path, checkpoint = self._first_whole(candidates)
        return path, checkpoint.whole()

    def _first_whole(self, candidates: list[Path]) -> tuple[Path, Checkpoint]:
        for path in candidates[:-1]:
            try:
                return path, _checkpoint.read(path)
            except DamageError as error:
                self._report(f"Warning: {error}. Trying another checkpoint.")
        return candidates[-1], _checkpoint.read(candidates[-1])
