"""Say how a process ended."""

from __future__ import annotations

import signal


def signal_name(exit_code: int | None) -> str | None:
    """That of the signal that ended a process, if one did."""
    if exit_code is None or exit_code >= 0:
        return None
    return next((each.name for each in signal.Signals if each == -exit_code), str(-exit_code))


def how_it_ended(exit_code: int | None) -> str:
    name = signal_name(exit_code)
    return f"terminated with signal {name}" if name else f"terminated with exit code {exit_code}"
