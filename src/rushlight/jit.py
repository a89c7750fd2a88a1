"""TorchScript's calls, as hints: the code stays Python, and its ops are compiled like any others.

Nothing is saved or loaded as TorchScript.
"""

from typing import Any, Final as Final, TypeVar

__all__ = [
    "Final",
    "annotate",
    "export",
    "ignore",
    "is_scripting",
    "is_tracing",
    "script",
    "trace",
    "unused",
]

_Thing = TypeVar("_Thing")


def script(obj: _Thing, optimize: bool | None = None, example_inputs: Any = None) -> _Thing:
    return obj


def trace(func: _Thing, example_inputs: Any = None, **options: Any) -> _Thing:
    return func


def export(fn: _Thing) -> _Thing:
    return fn


unused = export


def ignore(drop: Any = False) -> Any:
    return drop if callable(drop) else export


def annotate(the_type: Any, the_value: _Thing) -> _Thing:
    return the_value


def is_scripting() -> bool:
    return False


is_tracing = is_scripting
