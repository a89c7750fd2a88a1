"""Write kernel IR as ordinary Python expressions and `with` blocks.

    k = Builder("double", F32.pointer(), I64)
    data, count = k.parameters
    with k.loop(count) as i:
        (data + i).store((data + i).load() * 2)

Where a scalar meets a vector it is broadcast, and a Python number takes the type of the operand
beside it. Nothing else converts implicitly. Float arithmetic is IEEE's, exactly as written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from rushlight.ir.function import Function, Instruction, Register
from rushlight.ir.types import BOOL, I64, Type

Operand: TypeAlias = "Expr | int | float"


class Expr:
    """A register of the function being built, with operators that append instructions."""

    __slots__ = ("k", "register", "type")

    def __init__(self, k: Builder, register: Register) -> None:
        self.k = k
        self.register = register
        self.type = register.type

    def __bool__(self) -> bool:
        raise TypeError("an IR value is not known yet: branch on it with `when` or `select`")

    def __add__(self, other: Operand) -> Expr:
        """Add numbers, or advance a pointer by a number of elements."""
        if self.type.kind == "pointer":
            return self.k.emit("advance", self.type, self, self.k.index(other))
        return self.k.apply("add", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return self.k.apply("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return self.k.apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return self.k.apply("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return self.k.apply("mul", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return self.k.apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return self.k.apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return self.k.apply("div", other, self)

    def __floordiv__(self, other: Operand) -> Expr:
        """Integer division as in C: toward zero, and undefined for a zero divisor."""
        return self.k.apply("div", self, other)

    def __mod__(self, other: Operand) -> Expr:
        """The remainder as in C: it has the sign of the dividend."""
        return self.k.apply("rem", self, other)

    def __neg__(self) -> Expr:
        return self.k.apply("neg", self) if self.type.is_float else 0 - self

    def __and__(self, other: Operand) -> Expr:
        return self.k.apply("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return self.k.apply("or", self, other)

    def __xor__(self, other: Operand) -> Expr:
        return self.k.apply("xor", self, other)

    def __invert__(self) -> Expr:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Expr:
        return self.k.apply("shl", self, other)

    def __rshift__(self, other: Operand) -> Expr:
        return self.k.apply("shr", self, other)

    def __lt__(self, other: Operand) -> Expr:
        return self.k.compare("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return self.k.compare("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return self.k.compare("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return self.k.compare("le", other, self)

    def equals(self, other: Operand) -> Expr:
        return self.k.compare("eq", self, other)

    def differs(self, other: Operand) -> Expr:
        """The negation of `equals`: true where either side is NaN."""
        return self.k.compare("ne", self, other)

    def select(self, if_true: Operand, if_false: Operand) -> Expr:
        """Choose lane by lane. At least one alternative must be an `Expr`."""
        first, second = self.k.unify(if_true, if_false)
        lanes = max(self.type.lanes, first.type.lanes)
        first, second = first.splat(lanes), second.splat(lanes)
        return self.k.emit("select", first.type, self.splat(lanes), first, second)

    def at_most(self, limit: Operand) -> Expr:
        """The smaller of the two; a NaN in `self` is kept."""
        return (self > limit).select(limit, self)

    def at_least(self, limit: Operand) -> Expr:
        """The greater of the two; a NaN in `self` is kept."""
        return (self < limit).select(limit, self)

    def to(self, element: Type) -> Expr:
        """Convert the value. A float that no integer can hold becomes an arbitrary one."""
        target = element.vector(self.type.lanes)
        if target == self.type:
            return self
        if target.kind == "bool":
            return self.differs(0)
        return self.k.emit("convert", target, self)

    def reinterpret(self, element: Type) -> Expr:
        """See the same bits as another type of the same width, pointers included."""
        return self.k.emit("reinterpret", element.vector(self.type.lanes), self)

    def splat(self, lanes: int) -> Expr:
        if self.type.lanes == lanes:
            return self
        assert self.type.lanes == 1, f"cannot widen {self.type} to {lanes} lanes"
        return self.k.emit("splat", self.type.vector(lanes), self)

    def shuffle(self, other: Expr, lanes: Sequence[int]) -> Expr:
        """Pick lanes from this vector followed by `other`."""
        return self.k.emit("shuffle", self.type.vector(len(lanes)), self, other, detail=(*lanes,))

    def fold(self, combine: Callable[[Expr, Expr], Expr]) -> Expr:
        """Combine the lanes of a vector by halving it."""
        vector = self
        while (lanes := vector.type.lanes) > 2:
            halves = range(lanes // 2), range(lanes // 2, lanes)
            vector = combine(*(vector.shuffle(vector, half) for half in halves))
        return combine(vector.lane(0), vector.lane(1))

    def lane(self, position: int) -> Expr:
        if self.type.lanes == 1:
            return self
        return self.k.emit("lane", self.type.scalar, self, detail=position)

    def load(self, lanes: int = 1, mask: Expr | None = None) -> Expr:
        """Read consecutive elements. Masked-off lanes are not touched, and read as zero."""
        return self.k.emit("load", self.pointee.vector(lanes), self, *_masks(mask))

    def store(self, value: Operand, mask: Expr | None = None) -> None:
        self.k.effect("store", self, self._element(value), *_masks(mask))

    def gather(self, offsets: Expr, mask: Expr | None = None) -> Expr:
        """Read one element at each of a vector of offsets."""
        return self.k.emit(
            "gather", self.pointee.vector(offsets.type.lanes), self, offsets, *_masks(mask)
        )

    def scatter(self, offsets: Expr, value: Expr, mask: Expr | None = None) -> None:
        self.k.effect("scatter", self, offsets, self._element(value), *_masks(mask))

    def __getitem__(self, offset: Operand) -> Expr:
        return (self + offset).load()

    def __setitem__(self, offset: Operand, value: Operand) -> None:
        (self + offset).store(value)

    def load_acquire(self) -> Expr:
        return self.k.emit("load_acquire", self.pointee, self)

    def store_release(self, value: Operand) -> None:
        self.k.effect("store_release", self, self._element(value))

    def fetch_add(self, value: Operand) -> Expr:
        """Add atomically, ordering memory both ways, and give the value before."""
        return self.k.emit("fetch_add", self.pointee, self, self._element(value))

    def prefetch(self) -> None:
        self.k.effect("prefetch", self)

    def call(self, *arguments: Expr) -> Expr:
        """Call the function at this address."""
        return self.k.emit("call", I64, self, *arguments)

    @property
    def pointee(self) -> Type:
        assert self.type.pointee is not None, f"{self.type} is not a pointer"
        return self.type.pointee

    def _element(self, value: Operand) -> Expr:
        element = value if isinstance(value, Expr) else self.k.constant(value, self.pointee)
        assert element.type.scalar == self.pointee, f"cannot store {element.type} in {self.type}"
        return element


def fold_strands(strands: Sequence[Expr], combine: Callable[[Expr, Expr], Expr]) -> Expr:
    """Combine a power of two of values in the order in which `Expr.fold` combines lanes."""
    while half := len(strands) // 2:
        strands = list(map(combine, strands[:half], strands[half:]))
    return strands[0]


def _masks(mask: Expr | None) -> tuple[Expr, ...]:
    assert mask is None or mask.type.lanes > 1, "a single element is guarded with `when`"
    return () if mask is None else (mask,)


class Variable:
    """A register that can be assigned again: what a loop carries."""

    __slots__ = ("_cell",)

    def __init__(self, initial: Expr) -> None:
        self._cell = initial.k.emit("variable", initial.type)
        self.value = initial

    @property
    def value(self) -> Expr:
        return self._cell.k.emit("get", self._cell.type, self._cell)

    @value.setter
    def value(self, new: Operand) -> None:
        cell, new = self._cell.k.unify(self._cell, new)
        cell.k.effect("set", cell, new)


class Builder:
    """Appends instructions to one function."""

    #: The type of positions and loop counters.
    index_type = I64
    has_float64 = True

    def __init__(self, name: str, *parameters: Type) -> None:
        self._registers = 0
        self.parameters = tuple(self._fresh(each) for each in parameters)
        self.function = Function(name, tuple(each.register for each in self.parameters))
        self._block = self.function.body

    def emit(self, op: str, result: Type, *operands: Expr, detail: Any = None) -> Expr:
        """Append an instruction that gives a value."""
        value = self._fresh(result)
        registers = tuple(each.register for each in operands)
        self._block.append(Instruction(op, value.register, registers, detail))
        return value

    def effect(self, op: str, *operands: Expr, detail: Any = None) -> None:
        """Append an instruction that gives none."""
        registers = tuple(each.register for each in operands)
        self._block.append(Instruction(op, None, registers, detail))

    def constant(self, number: int | float, of: Type) -> Expr:
        return self.emit("constant", of, detail=number)

    def index(self, value: Operand) -> Expr:
        """An operand as a position."""
        of = self.index_type
        return value.to(of) if isinstance(value, Expr) else self.constant(value, of)

    def lane_numbers(self, lanes: int, element: Type = I64) -> Expr:
        """The vector 0, 1, 2, and so on."""
        return self.emit("constant", element.vector(lanes), detail=tuple(range(lanes)))

    def unify(self, *operands: Operand) -> list[Expr]:
        """Bring operands to one type, by typing numbers and broadcasting scalars."""
        types = [each.type for each in operands if isinstance(each, Expr)]
        common = max(types, key=lambda each: each.lanes)
        assert all(each.scalar == common.scalar for each in types), f"mixed types: {types}"
        return [
            each.splat(common.lanes) if isinstance(each, Expr) else self.constant(each, common)
            for each in operands
        ]

    def apply(self, op: str, *operands: Operand) -> Expr:
        """An operation whose result has the type of its operands.

        Beside the operators: `fma`, `sqrt`, `abs`, `copysign`, `floor`, `ceil`, `trunc` and `rint`.
        On some processors, `dot_pairs` adds to each lane the products of two pairs of bfloat16.
        """
        unified = self.unify(*operands)
        return self.emit(op, unified[0].type, *unified)

    def compare(self, op: Literal["lt", "le", "eq", "ne"], left: Operand, right: Operand) -> Expr:
        unified = self.unify(left, right)
        return self.emit(op, BOOL.vector(unified[0].type.lanes), *unified)

    def fma(self, a: Operand, b: Operand, c: Operand) -> Expr:
        """`a * b + c`, rounded once on processors that can."""
        return self.apply("fma", a, b, c)

    def library(self, name: Literal["pow", "sin", "cos"], *operands: Operand) -> Expr:
        """A function of the platform's maths library: accurate everywhere, but not vectorised."""
        return self.apply(name, *operands)

    def any(self, condition: Expr) -> Expr:
        """Whether any lane is true."""
        return condition if condition.type.lanes == 1 else self.emit("any", BOOL, condition)

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        assert condition.type == BOOL, f"cannot branch on {condition.type}"
        branch = Instruction("if", None, (condition.register,), blocks=([], []))
        self._block.append(branch)
        with self._inside(branch.blocks[0]):
            yield

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other arm of the `when` block that has just ended."""
        assert self._block[-1].op == "if", "`otherwise` must follow `when`"
        with self._inside(self._block[-1].blocks[1]):
            yield

    @contextmanager
    def repeat(self) -> Iterator[None]:
        """Loop until `leave_if` or `finish`."""
        loop = Instruction("repeat", None, (), blocks=([],))
        self._block.append(loop)
        with self._inside(loop.blocks[0]):
            yield

    def leave_if(self, condition: Expr) -> None:
        with self.when(condition):
            self.effect("break")

    @contextmanager
    def loop(self, stop: Operand, *, start: Operand = 0, step: Operand = 1) -> Iterator[Expr]:
        """Count upward, like `range`."""
        counter = Variable(self.index(start))
        with self.repeat():
            position = counter.value
            self.leave_if(position >= stop)
            yield position
            counter.value = position + step

    def finish(self, result: Operand = 0) -> None:
        """Return from the function."""
        self.effect("return", self.index(result))

    def _fresh(self, of: Type) -> Expr:
        self._registers += 1
        return Expr(self, Register(self._registers, of))

    @contextmanager
    def _inside(self, block: list[Instruction]) -> Iterator[None]:
        outer, self._block = self._block, block
        try:
            yield
        finally:
            self._block = outer
