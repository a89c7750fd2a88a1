"""Attributes of a package that are looked up late: submodules, and names that are not built."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType

NOT_BUILT = "it is not built yet in Rushlight"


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
                for name, each in names.items()
                if isinstance(each, ModuleType) and each.__name__ == f"{module.__name__}.{name}"
                if not name.startswith("_")
            )
        )
