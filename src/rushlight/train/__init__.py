"""The trainer behind `rushlight train`: jobs, checkpoints that resume bit for bit, and recipes."""

from rushlight.train._errors import JobError
from rushlight.train._job import Data, Generation, Job, Source
from rushlight.train._trainer import Trainer

__all__ = ["Data", "Generation", "Job", "JobError", "Source", "Trainer"]
