"""Run a script or a module as `python` would, but in this process and under the alias."""

from __future__ import annotations

import builtins
import runpy
import signal
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from rushlight._alias.installing import install


def run(target: str, arguments: Sequence[str], *, is_module: bool = False) -> int:
    """The exit status, unless the program raises `SystemExit` itself."""
    install()
    sys.argv[:] = [target, *arguments]
    # It stays `__main__` afterwards: threads and exit handlers may still pickle its classes.
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins)
    try:
        if is_module:
            _search_first(Path.cwd())
            runpy._run_module_as_main(target)  # type: ignore[attr-defined]  # what `python -m` calls
        else:
            path = Path(target).absolute()
            _search_first(path.resolve().parent)
            vars(main).update(__file__=str(path), __loader__=SourceFileLoader("__main__", target))
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        below = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(below), below)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _search_first(folder: Path) -> None:
    """Put the program's folder where Python put that of the `rushlight` command."""
    if not sys.flags.safe_path:
        sys.path[0] = str(folder)
