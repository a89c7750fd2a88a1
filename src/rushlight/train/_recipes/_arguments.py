"""Check the arguments that `--config-args` gives a recipe."""

from __future__ import annotations

from collections.abc import Sequence

from rushlight.io._errors import shown
from rushlight.train._errors import JobError

MOST_PARAMETERS = 10**9


def require(name: str, value: object, holds: bool, wanted: str) -> None:
    if not holds:
        raise JobError(f"--config-args: {name} must be {wanted}, not {shown(value)}")


def whole(name: str, value: int, least: int, most: int) -> int:
    holds = type(value) is int and least <= value <= most
    require(name, value, holds, f"a whole number from {least} to {most:,}")
    return value


def share(name: str, value: float) -> float:
    require(name, value, type(value) in (int, float) and 0 <= value < 1, "from 0 to below 1")
    return float(value)


def switch(name: str, value: bool) -> bool:
    require(name, value, isinstance(value, bool), "true or false")
    return value


def one_of(name: str, value: str, choices: Sequence[str]) -> str:
    require(name, value, value in choices, f"{', '.join(choices[:-1])} or {choices[-1]}")
    return value


def text_encoding(value: str) -> str | None:
    try:
        is_known = not value or bool("a".encode(value))
    except (LookupError, TypeError, ValueError):
        is_known = False
    require("encoding", value, is_known, "the name of one, such as cp1251")
    return value or None


def require_parameters(count: int) -> None:
    if count > MOST_PARAMETERS:
        raise JobError(
            f"the model would have about {count:,} parameters, and the limit is "
            f"{MOST_PARAMETERS:,}; make it smaller with --config-args"
        )
