"""Exceptions of our own, and the means to blame the user's line for one."""

import sys
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent)


class CaptureError(RuntimeError):
    """A captured step did something that a replay could not repeat."""


def user_line() -> str:
    """The innermost place on the call stack that lies outside this package, as `file:line`."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"
