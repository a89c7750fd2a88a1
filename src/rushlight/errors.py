"""Exceptions of our own, and the means to blame the user's line for one."""

import itertools
import sys
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent)
#: These parts of the package call ops as users do.
_CALLERS = tuple(str(Path(_PACKAGE, each)) for each in ("nn/modules", "capture", "train"))
#: The trainer and its recipes stand for a user's script, whose own lines would be those of the
#: command line's library. Only the default methods of a job are called by a user's lines.
_TRAINER, _JOB = str(Path(_PACKAGE, "train")), str(Path(_PACKAGE, "train", "_job.py"))


class CaptureError(RuntimeError):
    """A captured step did something that a replay could not repeat."""


class ExpressionError(ValueError):
    """The text of an expression is malformed, or a derivative of it cannot be given."""

    #: Where in its line the text is at fault, counted from 1.
    column: int | None = None


class LinAlgError(RuntimeError):
    """A matrix is singular, is not positive definite, or defeats an iteration."""


class OutOfMemoryError(RuntimeError):
    """A device has too little memory. The work that needed it has not run, and stays pending."""


def suggestion(unknown: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the most alike, or else the first few."""
    import difflib

    # Comparing is slow, so only so many are compared, and only by their beginnings.
    spelt = {str(each)[:100].casefold(): each for each in itertools.islice(known, 20_000)}
    if alike := difflib.get_close_matches(str(unknown)[:100].casefold(), spelt, n=1):
        return f"; did you mean {spelt[alike[0]]!r}?"
    listed = [repr(each) for each in itertools.islice(spelt.values(), 6)]
    more = ", ..." if len(spelt) > len(listed) else ""
    return f"; the choices are {', '.join(listed)}{more}" if listed else ""


def user_line() -> str:
    """The innermost place on the call stack that is a user's or the trainer's, as `file:line`."""
    frame, _ = _user_frame()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"


def user_op() -> str:
    """The name of the op under way, past wrappers and private helpers."""
    frames = _op_frames()
    for frame in reversed(frames):
        code = frame.f_code
        is_private = code.co_name.startswith("_") and not code.co_name.endswith("__")
        if "<" not in code.co_qualname and not is_private:
            return code.co_qualname.removeprefix("Tensor.")
    return frames[-1].f_code.co_name


def op_frame() -> FrameType:
    """The call of the op under way: what the user's code or a built-in module has called."""
    return _op_frames()[-1]


def _op_frames() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while (caller := frames[-1].f_back) is not None:
        file = caller.f_code.co_filename
        if not file.startswith(_PACKAGE) or file.startswith(_CALLERS):
            break
        frames.append(caller)
    return frames


def user_stack_level() -> int:
    """The `stacklevel` at which the caller's warning names that place."""
    return _user_frame()[1]


def _user_frame() -> tuple[FrameType | None, int]:
    frame: FrameType | None = sys._getframe(2)
    level = 1
    while frame is not None and (file := frame.f_code.co_filename).startswith(_PACKAGE):
        if file.startswith(_TRAINER) and file != _JOB:
            break
        frame, level = frame.f_back, level + 1
    return frame, level
