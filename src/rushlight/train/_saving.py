"""Save a learner, and keep a recent state to go back to."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import nullcontext

from rushlight.train._checkpoint import Checkpoint
from rushlight.train._folder import BEST, Folder
from rushlight.train._learner import Learner

#: To explain a NaN, steps are run again from a copy of the state that is at most so many seconds
#: old. A state larger than this is not copied, and they run from the last checkpoint.
_COPY_SECONDS, _LARGEST_COPY = 20, 256 << 20


class Saver:
    """All trainers make the same calls, and the leader writes."""

    def __init__(self, learner: Learner, folder: Folder | None) -> None:
        self._learner, self._folder, self._team = learner, folder, learner.setup.team
        self._copy: Callable[[], Checkpoint] | None = None
        self._copied_at = time.monotonic()

    def save(self, name: str) -> None:
        if (folder := self._folder) is None:
            if self._copy is None and self._team.is_alone:
                self._copy = self._learner.packed().copied().unpacked
            return
        with folder.drafting(name) if self._team.leads else nullcontext():
            packed = self._learner.packed(folder.draft)
            if self._team.leads:
                packed.write(folder.draft)
        if self._team.leads and name != BEST:
            folder.prune(self._learner.setup.options.keep_checkpoints)
            self._copy = None
        self._team.meet()  # a step would wait for a slow disk only until the timeout

    def refresh(self) -> None:
        """Called between steps."""
        if self._team.is_alone and time.monotonic() > self._copied_at + _COPY_SECONDS:
            self._copied_at, packed = time.monotonic(), self._learner.packed()
            if packed.nbytes <= _LARGEST_COPY and not self._learner.stepper.updates.spoilt():
                self._copy = packed.copied().unpacked

    def recent(self) -> Checkpoint:
        if self._copy is not None:
            return self._copy()
        assert self._folder is not None
        return self._folder.recall()
