"""Attributes of a package that are looked up late: submodules, and names that are not built."""

from __future__ import annotations

import gc
import importlib
from collections.abc import Callable
from types import ModuleType

NOT_BUILT = "it is not built yet in Rushlight"


def import_quickly(package: str, *names: str) -> None:
    """Import submodules without the garbage collector, which would add a sixth to the time."""
    pauses = gc.isenabled() and not gc.get_freeze_count()
    if pauses:
        gc.disable()
    try:
        for name in names:
            importlib.import_module(f"{package}.{name}")
    finally:
        if pauses:
            gc.freeze()  # with the next line, this makes all objects old without visiting them
            gc.unfreeze()
            gc.enable()


def submodules(package: str, *names: str) -> Callable[[str], ModuleType]:
    """A package's `__getattr__`: it imports these on first use, which keeps start-up short."""

    def find(name: str) -> ModuleType:
        if name not in names:
            raise AttributeError(
                f"module {package!r} has no attribute {name!r}. If PyTorch has it, {NOT_BUILT}"
            )
        explain_missing(module := importlib.import_module(f"{package}.{name}"))
        return module

    return find


def explain_missing(*modules: ModuleType) -> None:
    """Have these, and the public modules inside them, say why they lack a name."""
    for module in modules:
        names = vars(module)
        names.setdefault("__getattr__", submodules(module.__name__))
        explain_missing(
            *(
                each
                for name, each in (names.items() if "__path__" in names else ())
                if isinstance(each, ModuleType) and each.__name__ == f"{module.__name__}.{name}"
                if not name.startswith("_")
            )
        )
