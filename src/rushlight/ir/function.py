"""A function in the kernel IR: nested blocks of instructions in single-assignment form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rushlight.ir.types import Type


class Register(NamedTuple):
    number: int
    type: Type

    def __str__(self) -> str:
        return f"%{self.number}"


@dataclass(slots=True)
class Instruction:
    """One operation. `if` and `repeat` own blocks; `break` leaves the innermost `repeat`."""

    op: str
    result: Register | None
    operands: tuple[Register, ...]
    detail: Any = None
    blocks: tuple[list["Instruction"], ...] = ()


@dataclass(slots=True)
class Function:
    """A function that returns a 64-bit integer: 0, unless a `return` gives another."""

    name: str
    parameters: tuple[Register, ...]
    body: list[Instruction] = field(default_factory=list)

    def instructions(self) -> Iterator[Instruction]:
        blocks = [self.body]
        while blocks:
            for each in blocks.pop():
                blocks += each.blocks
                yield each

    def __str__(self) -> str:
        parameters = ", ".join(f"{each}: {each.type}" for each in self.parameters)
        return "\n".join([f"function {self.name}({parameters})", *_lines(self.body, 1)])


def _lines(block: list[Instruction], depth: int) -> Iterator[str]:
    for each in block:
        words = [f"{each.result}: {each.result.type} ="] if each.result else []
        words += [each.op, *map(str, each.operands)]
        words += [] if each.detail is None else [repr(each.detail)]
        yield "  " * depth + " ".join(words)
        for inner in each.blocks:
            yield from _lines(inner, depth + 1)
