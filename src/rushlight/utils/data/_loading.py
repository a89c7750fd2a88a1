"""Keep the ops that loading records out of the training step's graph.

Otherwise that graph would change with every random augmentation and never meet its plan again,
and a value that a dataset reads would cut it in two.
"""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from rushlight.engine.flush import flush
from rushlight.engine.node import Recording, local
from rushlight.engine.tiny import TINY_WORK
from rushlight.errors import CaptureError, user_line

_work_of = attrgetter("signature.work")


class Loading(Recording):
    """Stands in for the thread's recording inside a `with`, at whose end its work is run."""

    __slots__ = ("_outer",)

    def __enter__(self) -> None:
        outer = self._outer = local.recording
        if outer.trace is not None:
            raise CaptureError(
                f"capture: {user_line()} loads a batch, which a replay would not; "
                "pass the batch to the step"
            )
        self.grad_enabled, self.duals = outer.grad_enabled, outer.duals
        self.accounts, self.scope = outer.accounts, outer.scope
        local.recording = self

    def __exit__(self, *_: object) -> None:
        local.recording = self._outer
        if self.nodes or self.borrowed:
            flush(self)


def is_loading() -> bool:
    return local.recording.__class__ is Loading


def each_sample(dataset: Any, indices: Iterable[Any]) -> list[Any]:
    """Look samples up one by one."""
    return gathered(dataset[index] for index in indices)


def gathered(samples: Iterable[Any]) -> list[Any]:
    """A list of samples that are made as it is filled."""
    if not is_loading():
        return list(samples)
    recording, result, seen = local.recording, [], 0
    for each in samples:
        result.append(each)
        # Ops that may be compiled run now. Samples take few paths through a transform, so their
        # graphs repeat; those of whole batches would not, and each would be compiled anew.
        if (new := recording.nodes[seen:]) and max(map(_work_of, new)) > TINY_WORK:
            flush(recording)
        seen = len(recording.nodes)
    return result
