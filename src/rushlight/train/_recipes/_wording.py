"""Phrases for what recipes report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rushlight.io._errors import shown


def listed(names: Sequence[Any], most: int = 10) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_class(name: object, classes: Sequence[Any]) -> str:
    return (
        f"the model has no class {shown(name)}, only {listed(classes)}; to learn other classes, "
        "train a new last layer with --init-model-path and --reinit"
    )
