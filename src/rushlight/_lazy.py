"""Attributes of a package that are looked up late: submodules, and names that are not built."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType


def not_built(owner: str, name: str) -> AttributeError:
    return AttributeError(
        f"{owner} has no attribute {name!r}. If PyTorch has it, it is not built yet in Rushlight",
        name=name,
    )


def submodules(package: str, *names: str) -> Callable[[str], ModuleType]:
    """A package's `__getattr__`: it imports these on first use, which keeps start-up short."""

    def find(name: str) -> ModuleType:
        if name not in names:
            raise not_built(f"module {package!r}", name)
        return importlib.import_module(f"{package}.{name}")

    return find
