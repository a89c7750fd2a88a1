"""Find and read a recipe's data, with whatever is wrong as an error for the user."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rushlight.io._errors import FormatError
from rushlight.train._errors import JobError
from rushlight.train._job import Source

#: Recipes hold their data in memory, and refuse any that would take more.
MOST_BYTES = 8 << 30


def require_memory(size: int, remedy: str) -> None:
    if size > MOST_BYTES:
        raise JobError(
            f"the data would take {size / 2**30:,.1f} GiB, and the limit is {MOST_BYTES >> 30}; "
            f"{remedy}"
        )


def path_of(source: Source, kind: str) -> Path:
    if source.path is None:
        raise JobError(f"pass {kind} with --data")
    return source.path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Make whatever is wrong with a file the user's to put right."""
    try:
        yield
    except FormatError as error:
        # The readers' advice names their keywords, which recipes take as arguments too.
        is_advice = re.search(r"(delimiter|decimal|encoding|skip_rows)=", str(error))
        raise JobError(f"{path}: {error}{' (in --config-args)' if is_advice else ''}") from None
    except OSError as error:
        raise JobError(f"{error.filename or path}: {error.strerror or error}") from None
