"""Add to the traceback of a script that died because Rushlight is not PyTorch."""

from __future__ import annotations

import sys
import traceback
from pathlib import Path
from types import ModuleType, TracebackType

from rushlight._lazy import NOT_BUILT

#: What a compiled extension that is linked against PyTorch complains of.
_NATIVE_PARTS = ("libtorch", "libc10")
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


def install() -> None:
    show = sys.excepthook

    def advise(kind: type[BaseException], error: BaseException, at: TracebackType | None) -> None:
        for note in _notes(error):
            error.add_note(note)
        show(kind, error, at)

    sys.excepthook = advise


def _notes(last: BaseException) -> list[str]:
    causes = [last]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    lacks = list(filter(_is_a_lack, causes))
    if library := next(filter(None, map(_library_behind, lacks)), None):
        return [
            f"rushlight: the library {library} needs parts of the real PyTorch that Rushlight does "
            "not have. Run this script with python instead of `rushlight run`, or without it."
        ]
    is_unexplained = last in lacks and NOT_BUILT not in str(last)
    return [f"rushlight: if PyTorch has this, {NOT_BUILT}."] if is_unexplained else []


def _is_a_lack(error: BaseException) -> bool:
    if any(each in str(error) for each in (NOT_BUILT, *_NATIVE_PARTS)):
        return True
    if isinstance(error, ImportError):
        return _is_ours(error.name)
    if not isinstance(error, AttributeError):
        return False
    if isinstance(owner := error.obj, ModuleType):
        return _is_ours(owner.__name__)
    return _is_ours((owner if isinstance(owner, type) else type(owner)).__module__)


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "rushlight"


def _library_behind(error: BaseException) -> str | None:
    """The installed package that the script called into, if the error arose inside it."""
    library = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module, file = frame.f_globals.get("__name__", ""), Path(frame.f_code.co_filename)
        if module == "__main__":
            library = None
        elif not _is_ours(module) and any(each in file.parts for each in _LIBRARY_FOLDERS):
            library = library or module.partition(".")[0]
    return library
