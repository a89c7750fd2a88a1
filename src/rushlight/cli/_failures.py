"""Turn whatever goes wrong in a job into one line."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from rushlight.io import FormatError
from rushlight.train._errors import JobError, ReplicasError


@contextmanager
def explained(job: str, *, in_full: bool) -> Iterator[None]:
    try:
        yield
    except (BrokenPipeError, ReplicasError, typer.TyperException):
        raise
    except Exception as error:
        if in_full:
            traceback.print_exception(error)
        raise typer.TyperException(_described(error, Path(job).absolute())) from None


def _described(error: Exception, job: Path) -> str:
    if isinstance(error, JobError | FormatError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [each.lineno for each in frames if each.filename == str(job)]
    place = f"{job.name}:{lines[-1]}: " if lines else ""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{place}{error.filename}: {error.strerror}"
    # A worker's exception has its whole traceback in its message.
    *others, last = str(error).strip().splitlines() or [""]
    text = last if any("Traceback" in each for each in others) else " ".join([*others, last])
    text = text.removeprefix(f"{type(error).__name__}: ")
    return f"{place}{type(error).__name__}: {text} (--traceback shows more)"
