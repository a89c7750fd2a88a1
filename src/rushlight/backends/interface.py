"""What the engine asks of a back end."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

from rushlight.backends.memory import Block
from rushlight.graph.program import Program

#: How many `plans`, `schedules` and `kernels` this process has built. Tests assert on these.
built: Counter[str] = Counter()


class Plan(Protocol):
    """A program that is ready to run at its exact shapes."""

    def allocate(self) -> Any:
        """Take the memory for one run. If this fails, nothing has changed."""

    def run(self, inputs: Sequence[Any], allocation: Any) -> list[Block]:
        """Compute the outputs from a block or a Python number for each input."""


class Backend(Protocol):
    def prepare(self, program: Program) -> Plan: ...
