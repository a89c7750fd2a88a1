"""Answer imports of PyTorch's modules with ours.

`torch` and `torchvision` are modules of their own, since scripts compare their versions with
PyTorch's. Everything below them is the very module that `rushlight` has.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import rushlight
from rushlight import _lazy
from rushlight._alias import compiling, internals

#: Each of their packages with ours, and with the release whose behaviour we follow.
PACKAGES = {"torch": ("rushlight", "2.13.0"), "torchvision": ("rushlight.vision", "0.28.0")}
#: The modules that exist only under the alias.
_EXTRAS = compiling.HINTS | internals.MODULES


class Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in PACKAGES:
            return None
        ours = None if name in PACKAGES else _counterpart(name)
        return ModuleSpec(name, self, loader_state=ours, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in PACKAGES:
            _mirror(module, *PACKAGES[name])
        elif module.__spec__ is not None:
            # The import system hands out whatever it finds here afterwards.
            sys.modules[name] = ours = module.__spec__.loader_state
            # Importing a submodule would bind its name, which may be that of a function in it.
            for own, inner in list(sys.modules.items()):
                if own.startswith(f"{ours.__name__}.") and "._" not in own:
                    sys.modules.setdefault(name + own.removeprefix(ours.__name__), inner)


def _counterpart(name: str) -> ModuleType:
    if name in _EXTRAS:
        return _EXTRAS[name]
    outer, _, last = name.rpartition(".")
    parent = importlib.import_module(outer)
    found = getattr(parent, last, None)
    if found is None and outer not in PACKAGES and not last.startswith("_"):
        inner = f"{parent.__name__}.{last}"
        found = importlib.import_module(inner) if importlib.util.find_spec(inner) else None
    if not isinstance(found, ModuleType):
        raise ModuleNotFoundError(f"No module named {name!r}. If PyTorch has it, {_lazy.NOT_BUILT}")
    _lazy.explain_missing(found)
    return found


def _mirror(facade: ModuleType, package: str, version: str) -> None:
    ours = importlib.import_module(package)
    vars(facade).update(
        {name: getattr(ours, name) for name in ours.__all__},
        __all__=ours.__all__,
        __doc__=ours.__doc__,
        __file__=ours.__file__,
        __getattr__=_later_names(facade.__name__, ours),
        __version__=_Version(f"{version}+rushlight.{rushlight.__version__}"),
    )
    for name, extra in _EXTRAS.items():
        outer, _, last = name.rpartition(".")
        if outer.startswith(f"{facade.__name__}."):
            setattr(getattr(ours, outer.partition(".")[2]), last, extra)


def _later_names(alias: str, ours: ModuleType) -> Callable[[str], Any]:
    def find(name: str) -> Any:
        private = internals.function(name) if ours is rushlight else None
        return private or _EXTRAS.get(f"{alias}.{name}") or ours.__getattr__(name)

    return find


def _numbers(version: object) -> tuple[int, ...]:
    parts = version if isinstance(version, tuple) else str(version).partition("+")[0].split(".")
    return (*(int(each) for each in parts if str(each).isdecimal()), 0, 0, 0)[:3]


class _Version(str):
    """Ordered by its numbers, as PyTorch's is: as text, 2.13 would come before 2.9."""

    __slots__ = ()

    def __lt__(self, other: object) -> bool:
        return _numbers(self) < _numbers(other)

    def __le__(self, other: object) -> bool:
        return _numbers(self) <= _numbers(other)

    def __gt__(self, other: object) -> bool:
        return _numbers(self) > _numbers(other)

    def __ge__(self, other: object) -> bool:
        return _numbers(self) >= _numbers(other)
