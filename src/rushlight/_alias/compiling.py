"""The modules through which scripts tune `torch.compile`. Here they are hints, and do nothing."""

from types import ModuleType
from typing import Any

from rushlight import _runtime
from rushlight._alias import internals


class _Options(ModuleType):
    """Takes any setting, at any depth."""

    def __getattr__(self, name: str) -> "_Options":
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, inner := _Options(f"{self.__name__}.{name}"))
        return inner


def _nothing() -> None:
    """There are no graphs of Python code to mark or to forget."""


def _module(name: str) -> ModuleType:
    names: dict[str, Any] = {
        **dict.fromkeys(("allow_in_graph", "compile", "disable"), _runtime.compile),
        **dict.fromkeys(("cudagraph_mark_step_begin", "graph_break", "reset"), _nothing),
        **dict.fromkeys(("is_compiling", "is_dynamo_compiling", "is_exporting"), lambda: False),
    }
    return internals.module_of(name, config=_Options(f"{name}.config"), **names)


HINTS = {name: _module(name) for name in ("torch.compiler", "torch._dynamo", "torch._inductor")}
