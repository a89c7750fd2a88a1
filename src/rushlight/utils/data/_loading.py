"""Keep the ops that loading records out of the training step's graph.

Otherwise that graph would change with every random augmentation and never meet its plan again,
and a value that a dataset reads would cut it in two.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rushlight.engine.flush import flush
from rushlight.engine.node import Recording, local
from rushlight.errors import CaptureError, user_line

#: A graph whose ops average fewer bytes than this is sure to be interpreted.
_TINY_BYTES = 1024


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
    if not is_loading():
        return list(samples)
    recording, result = local.recording, []
    for each in samples:
        result.append(each)
        # Samples take few paths through a transform, so their graphs repeat. Those of whole
        # batches would not, and each would be compiled anew.
        if recording.nodes and recording.nbytes > _TINY_BYTES * len(recording.nodes):
            flush(recording)
    return result
