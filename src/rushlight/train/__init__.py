"""The trainer behind `rushlight train`: jobs, checkpoints that resume bit for bit, and recipes."""

from typing import TYPE_CHECKING, Any

from rushlight import _lazy
from rushlight.train._errors import JobError
from rushlight.train._job import Data, Generation, Job, Source

if TYPE_CHECKING:
    from rushlight.train._trainer import Trainer

__all__ = ["Data", "Generation", "Job", "JobError", "Source", "Trainer"]


def __getattr__(name: str) -> Any:
    """Every `rushlight` command reads the flags in this package, and most need no more of it."""
    if name != "Trainer":
        return _lazy.submodules(__name__)(name)
    from rushlight.train._trainer import Trainer

    return Trainer
