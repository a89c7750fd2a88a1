"""The public names of a package that gathers those of its files."""

from types import ModuleType
from typing import Any


def list_exports(namespace: dict[str, Any]) -> None:
    namespace["__all__"] = sorted(
        name
        for name, value in namespace.items()
        if not name.startswith("_") and not isinstance(value, ModuleType)
    )
