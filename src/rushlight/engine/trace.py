"""What `capture` and `scan` learn while they watch a function being recorded."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from rushlight import dtypes
from rushlight.dtypes import Number
from rushlight.engine.node import Node, local, scalar

#: The traces under way in any thread. Hot paths look further only if this is not empty.
traces: list[Trace] = []
serials = itertools.count(1)


class Feed(NamedTuple):
    """Scalars whose numbers a replay gets by calling `source` again."""

    source: Callable[[], Sequence[Number]]
    nodes: list[Node]
    #: The generator that moves on when the source is called, if there is one.
    advances: object


class Trace(Protocol):
    serial: int
    feeds: list[Feed]
    #: Pairs of a function and what it gave. A replay is valid only while they all give the same.
    assumptions: list[tuple[Callable[[], object], object]]

    def unreadable(self) -> Exception:
        """The error for a step that needs a value."""

    def uses(self, tensor: Any) -> None:
        """The step is about to read, write or take a view of a tensor."""

    def uses_grad(self, tensor: Any, *, reads: bool) -> None:
        """The step is about to read or set a tensor's `grad`."""

    def calls(self, module: Any) -> None:
        """The step is about to call a module."""

    def watches(self, *containers: dict[Any, Any] | list[Any]) -> None:
        """A replay is valid only while these hold the very objects that they hold now."""


def current_trace() -> Trace | None:
    return local.recording.trace if traces else None


def fed(
    source: Callable[[], Sequence[Number]], dtype: dtypes.dtype, *, advances: object = None
) -> list[Node]:
    """Scalars that may differ from one replay of a captured step to the next."""
    nodes = [scalar(number, dtype) for number in source()]
    if trace := current_trace():
        trace.feeds.append(Feed(source, nodes[:], advances))
    return nodes


def assumed(observe: Callable[[], Any]) -> Any:
    """The result of `observe`, on which the structure of what is recorded next may depend."""
    result = observe()
    if trace := current_trace():
        trace.assumptions.append((observe, result))
    return result
