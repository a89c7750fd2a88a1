"""Put the alias in place, and pass it on to child processes."""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rushlight._alias import advice
from rushlight._alias.finder import PACKAGES, Finder

_STAND_INS = str(Path(__file__).with_name("stand_ins"))
_finder = Finder()


def install() -> None:
    if _finder in sys.meta_path:
        return
    if taken := [name for name in PACKAGES if name in sys.modules]:
        raise RuntimeError(f"{taken[0]} has been imported already, so it cannot become Rushlight")
    sys.meta_path.insert(0, _finder)
    os.environ["PYTHONPATH"] = _with_stand_ins(os.environ)["PYTHONPATH"]
    if _STAND_INS not in sys.path:
        sys.path.insert(1, _STAND_INS)  # a process that `multiprocessing` spawns takes this list
    _reach_other_environments()
    advice.install()


def replace(stand_in: str) -> None:
    """Called by a stand-in as it is imported, in a child process."""
    del sys.modules[stand_in]
    install()
    importlib.import_module(stand_in)


def _with_stand_ins(environment: Mapping[Any, Any]) -> dict[Any, Any]:
    result = {os.fsdecode(key): value for key, value in environment.items()}
    folders = os.fsdecode(result.get("PYTHONPATH", "")).split(os.pathsep)
    others = [each for each in folders if each != _STAND_INS] if any(folders) else []
    return result | {"PYTHONPATH": os.pathsep.join([_STAND_INS, *others])}


def _reach_other_environments() -> None:
    """A child that is given an environment of its own would otherwise import the real PyTorch."""
    start = subprocess.Popen.__init__
    signature = inspect.signature(start)

    @functools.wraps(start)
    def start_aliased(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs)
        environment = given.arguments.get("env")
        if environment is not None or _STAND_INS not in os.environ.get("PYTHONPATH", ""):
            given.arguments["env"] = _with_stand_ins(
                os.environ if environment is None else environment
            )
        start(*given.args, **given.kwargs)

    subprocess.Popen.__init__ = start_aliased  # type: ignore[method-assign]
