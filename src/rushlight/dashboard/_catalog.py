"""Find the runs under a folder.

A request names a run by its key in what has been found, so no path is ever made from a request.
"""

from __future__ import annotations

import os
import re
import stat
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from rushlight import runs
from rushlight.runs._format import FILE_NAME, storable

MOST_RUNS, MOST_DEPTH, MOST_ENTRIES = 2000, 6, 200_000
_FRESH_SECONDS = 1.0
#: Folders that are many or large, and hold no runs.
_SKIPPED = re.compile(r"\..*|pass-\d{5}.*|__pycache__|node_modules|site-packages")
#: What SQLite opens beside the file.
_COMPANIONS = ("-wal", "-shm", "-journal")


class RunFile(NamedTuple):
    path: Path
    #: It changes when the run does, so that results can be cached by it.
    stamp: tuple[int, ...]


class Listing(NamedTuple):
    #: By id, which is the folder's path from the root.
    folders: dict[str, Path]
    is_complete: bool


class Catalog:
    def __init__(self, root: Path) -> None:
        """The root need not exist yet."""
        self.root = root.resolve()
        self._listing, self._stale_at = Listing({}, True), 0.0

    def listing(self) -> Listing:
        if (started := time.monotonic()) >= self._stale_at:
            self._listing = _search(self.root)
            # Beside a large set of data, searching must not become the server's main work.
            self._stale_at = started + max(_FRESH_SECONDS, 20 * (time.monotonic() - started))
        return self._listing

    def file(self, run: str) -> RunFile:
        """Links are checked at each use, since one may appear after the search."""
        if (folder := self._listing.folders.get(run) or self.listing().folders.get(run)) is None:
            raise FileNotFoundError(f"there is no run {run!r}")
        path = Path(os.path.realpath(folder / FILE_NAME))
        if not path.is_relative_to(self.root):
            raise runs.RunFileError(f"{FILE_NAME} is a link that leads outside the served folder")
        stamp: list[int] = []
        for each in (path, *(path.with_name(path.name + end) for end in _COMPANIONS)):
            try:
                found = each.lstat()
            except FileNotFoundError:
                continue
            if not stat.S_ISREG(found.st_mode):
                raise runs.RunFileError(f"{each.name} is not a plain file")
            if not each.name.endswith("-shm"):  # which readers write to
                stamp += found.st_ino, found.st_size, found.st_mtime_ns
        return RunFile(path, tuple(stamp))

    def reader(self, run: str) -> runs.Reader:
        return runs.read(self.file(run).path)

    def described(self, error: Exception) -> str:
        """An error's message, without the place of the root on this machine."""
        text = error.args[0] if isinstance(error, KeyError) else error
        return storable(str(text).replace(f"{self.root}{os.sep}", ""))


def _search(root: Path) -> Listing:
    """Shallow folders come first, and links to folders are not followed."""
    folders: dict[str, Path] = {}
    waiting, entries = deque([(root, 0)]), 0
    while waiting:
        folder, depth = waiting.popleft()
        if os.path.lexists(folder / FILE_NAME):
            if len(folders) == MOST_RUNS:
                return Listing(folders, False)
            folders[storable(folder.relative_to(root).as_posix())] = folder
        if depth == MOST_DEPTH or entries > MOST_ENTRIES:
            continue
        try:
            with os.scandir(folder) as inside:
                for each in inside:
                    if (entries := entries + 1) > MOST_ENTRIES:
                        break
                    if each.is_dir(follow_symlinks=False) and not _SKIPPED.fullmatch(each.name):
                        waiting.append((Path(each), depth + 1))
        except OSError:
            continue
    return Listing(folders, entries <= MOST_ENTRIES)
