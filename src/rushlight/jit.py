"""TorchScript's calls, as hints: the code stays Python, and its ops are compiled like any others.

Nothing is saved or loaded as TorchScript.
"""

from typing import Any, Final as Final, TypeVar

from rushlight.nn import Module

__all__ = [
    "Final",
    "ScriptModule",
    "annotate",
    "export",
    "ignore",
    "is_scripting",
    "is_tracing",
    "script",
    "script_if_tracing",
    "script_method",
    "trace",
    "unused",
]

_Thing = TypeVar("_Thing")


class ScriptModule(Module):
    """An ordinary module. `script` and `trace` make none: they give back what they are given."""


def script(obj: _Thing, optimize: bool | None = None, example_inputs: Any = None) -> _Thing:
    return obj


def trace(func: _Thing, example_inputs: Any = None, **options: Any) -> _Thing:
    return func


def export(fn: _Thing) -> _Thing:
    return fn


script_if_tracing = script_method = unused = export


def ignore(drop: Any = False) -> Any:
    return drop if callable(drop) else export


def annotate(the_type: Any, the_value: _Thing) -> _Thing:
    return the_value


def is_scripting() -> bool:
    return False


is_tracing = is_scripting
