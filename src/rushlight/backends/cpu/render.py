"""Render a function of the kernel IR as the text of an LLVM module."""

import struct

import numpy as np

from rushlight.backends.cpu.target import Target
from rushlight.ir.function import Function, Instruction, Register
from rushlight.ir.types import BOOL, I64, Type

#: LLVM's spelling of an operation on floats, on signed and on unsigned integers.
_BINARY = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": ("frem", "srem", "urem"),
    "and": ("", "and", "and"),
    "or": ("", "or", "or"),
    "xor": ("", "xor", "xor"),
    "shl": ("", "shl", "shl"),
    "shr": ("", "ashr", "lshr"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "ne": ("fcmp une", "icmp ne", "icmp ne"),
}

_INTRINSICS = {"fma": "fmuladd", "abs": "fabs"} | {
    name: name
    for name in ("sqrt", "copysign", "floor", "ceil", "trunc", "rint", "pow", "sin", "cos")
}


def render(function: Function, target: Target) -> str:
    return _Renderer(target).module(function)


def _spell(of: Type) -> str:
    if of.kind == "pointer":
        return "ptr"
    scalar = {32: "float", 64: "double"}[of.bits] if of.is_float else f"i{of.bits}"
    return scalar if of.lanes == 1 else f"<{of.lanes} x {scalar}>"


def _suffix(of: Type) -> str:
    """A type as it appears in the name of an overloaded intrinsic."""
    return f"{f'v{of.lanes}' if of.lanes > 1 else ''}{'f' if of.is_float else 'i'}{of.bits}"


def _literal(number: int | float, of: Type) -> str:
    if not of.is_float:
        half = 1 << (of.bits - 1)
        return str((int(number) + half) % (2 * half) - half)
    with np.errstate(over="ignore"):
        exact = float(np.float32(number)) if of.bits == 32 else float(number)
    return "0x" + struct.pack(">d", exact).hex().upper()


class _Renderer:
    """Has a method `_<op>` for each instruction that the tables above do not cover."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._declarations: dict[str, str] = {}
        self._cells: list[str] = []
        self._lines: list[str] = []
        self._texts: dict[Register, str] = {}
        self._exits: list[str] = []
        self._names = 0

    def module(self, function: Function) -> str:
        self._texts = {each: f"%p{each.number}" for each in function.parameters}
        parameters = ", ".join(map(self._typed, function.parameters))
        self._block(function.body)
        width = f'"min-legal-vector-width"="{8 * self._target.vector_bytes}"'
        header = f"define i64 @{function.name}({parameters}) nounwind {width} {{"
        lines = [*self._declarations.values(), header, *self._cells, *self._lines, "ret i64 0", "}"]
        return "\n".join([f'target triple = "{self._target.triple}"', *lines])

    def _block(self, block: list[Instruction]) -> None:
        for each in block:
            if each.op in _BINARY:
                text = self._binary(each)
            elif each.op in _INTRINSICS:
                of = each.operands[0].type
                name = f"{_INTRINSICS[each.op]}.{_suffix(of)}"
                text = self._intrinsic(name, _spell(of), *map(self._pair, each.operands))
            else:
                text = getattr(self, f"_{each.op}")(each, *each.operands)
            if each.result is not None:
                self._texts[each.result] = text

    # Plumbing

    def _name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def _value(self, text: str) -> str:
        name = self._name("%v")
        self._lines.append(f"{name} = {text}")
        return name

    def _cell(self, spelling: str) -> str:
        name = self._name("%cell")
        self._cells.append(f"{name} = alloca {spelling}")
        return name

    def _pair(self, register: Register) -> tuple[str, str]:
        return _spell(register.type), self._texts[register]

    def _typed(self, register: Register) -> str:
        return " ".join(self._pair(register))

    def _intrinsic(self, name: str, result: str, *arguments: tuple[str, str]) -> str:
        types = ", ".join(spelling for spelling, _ in arguments)
        self._declarations[name] = f"declare {result} @llvm.{name}({types})"
        call = f"call {result} @llvm.{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self._value(call)
        self._lines.append(call)
        return ""

    @staticmethod
    def _type(instruction: Instruction) -> Type:
        assert instruction.result is not None
        return instruction.result.type

    # Values

    def _binary(self, instruction: Instruction) -> str:
        left, right = instruction.operands
        op = _BINARY[instruction.op][{"float": 0, "signed": 1}.get(left.type.kind, 2)]
        return self._value(f"{op} {self._typed(left)}, {self._texts[right]}")

    def _constant(self, instruction: Instruction) -> str:
        of, numbers = self._type(instruction), instruction.detail
        if not isinstance(numbers, tuple):
            numbers = (numbers,) * of.lanes
        if of.lanes == 1:
            return _literal(numbers[0], of)
        return f"<{', '.join(f'{_spell(of.scalar)} {_literal(n, of)}' for n in numbers)}>"

    def _neg(self, _: Instruction, x: Register) -> str:
        return self._value(f"fneg {self._typed(x)}")

    def _select(self, _: Instruction, *operands: Register) -> str:
        return self._value(f"select {', '.join(map(self._typed, operands))}")

    def _convert(self, instruction: Instruction, x: Register) -> str:
        source, target = x.type, self._type(instruction)
        signed = source.kind == "signed"
        if source.is_float and target.is_float:
            op = "fpext" if target.bits > source.bits else "fptrunc"
        elif source.is_float:
            # Out of range the result is poison, which `freeze` turns into some plain number.
            op = "fptosi" if target.kind == "signed" else "fptoui"
            whole = self._value(f"{op} {self._typed(x)} to {_spell(target)}")
            return self._value(f"freeze {_spell(target)} {whole}")
        elif target.is_float:
            op = "sitofp" if signed else "uitofp"
        elif target.bits == source.bits:
            return self._texts[x]
        else:
            op = "trunc" if target.bits < source.bits else "sext" if signed else "zext"
        return self._value(f"{op} {self._typed(x)} to {_spell(target)}")

    def _reinterpret(self, instruction: Instruction, x: Register) -> str:
        target = self._type(instruction)
        pointers = x.type.kind == "pointer", target.kind == "pointer"
        op = {(True, False): "ptrtoint", (False, True): "inttoptr"}.get(pointers, "bitcast")
        return self._value(f"{op} {self._typed(x)} to {_spell(target)}")

    def _splat(self, instruction: Instruction, x: Register) -> str:
        of = self._type(instruction)
        first = self._value(f"insertelement {_spell(of)} poison, {self._typed(x)}, i32 0")
        order = f"<{of.lanes} x i32> zeroinitializer"
        return self._value(f"shufflevector {_spell(of)} {first}, {_spell(of)} poison, {order}")

    def _shuffle(self, instruction: Instruction, x: Register, y: Register) -> str:
        lanes = instruction.detail
        order = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self._value(f"shufflevector {self._typed(x)}, {self._typed(y)}, {order}")

    def _lane(self, instruction: Instruction, x: Register) -> str:
        return self._value(f"extractelement {self._typed(x)}, i32 {instruction.detail}")

    def _any(self, _: Instruction, x: Register) -> str:
        return self._intrinsic(f"vector.reduce.or.{_suffix(x.type)}", "i1", self._pair(x))

    def _dot_pairs(self, _: Instruction, total: Register, *factors: Register) -> str:
        of = total.type
        halves = f"<{2 * of.lanes} x bfloat>"
        pairs = [(halves, self._value(f"bitcast {self._typed(x)} to {halves}")) for x in factors]
        name = f"x86.avx512bf16.dpbf16ps.{of.bits * of.lanes}"
        return self._intrinsic(name, _spell(of), self._pair(total), *pairs)

    # Memory

    def _advance(self, _: Instruction, pointer: Register, offset: Register) -> str:
        assert pointer.type.pointee is not None
        element = _spell(pointer.type.pointee)
        return self._value(
            f"getelementptr {element}, {self._typed(pointer)}, {self._typed(offset)}"
        )

    def _mask(self, mask: Register | None, lanes: int) -> tuple[str, str]:
        return self._pair(mask) if mask else (_spell(BOOL.vector(lanes)), "splat (i1 true)")

    def _load(
        self, instruction: Instruction, pointer: Register, mask: Register | None = None
    ) -> str:
        of = self._type(instruction)
        if mask is None:
            return self._value(f"load {_spell(of)}, {self._typed(pointer)}, align {of.bits // 8}")
        zeros = _spell(of), "zeroinitializer"
        name = f"masked.load.{_suffix(of)}.p0"
        return self._intrinsic(name, _spell(of), self._pair(pointer), self._pair(mask), zeros)

    def _store(
        self, _: Instruction, pointer: Register, x: Register, mask: Register | None = None
    ) -> None:
        if mask is None:
            alignment = x.type.bits // 8
            self._lines.append(f"store {self._typed(x)}, {self._typed(pointer)}, align {alignment}")
        else:
            name = f"masked.store.{_suffix(x.type)}.p0"
            self._intrinsic(name, "void", self._pair(x), self._pair(pointer), self._pair(mask))

    def _gather(
        self, instruction: Instruction, base: Register, at: Register, mask: Register | None = None
    ) -> str:
        of = self._type(instruction)
        pointers = f"<{of.lanes} x ptr>", self._advance(instruction, base, at)
        name = f"masked.gather.{_suffix(of)}.v{of.lanes}p0"
        zeros = _spell(of), "zeroinitializer"
        return self._intrinsic(name, _spell(of), pointers, self._mask(mask, of.lanes), zeros)

    def _scatter(
        self,
        instruction: Instruction,
        base: Register,
        at: Register,
        x: Register,
        mask: Register | None = None,
    ) -> None:
        lanes = x.type.lanes
        pointers = f"<{lanes} x ptr>", self._advance(instruction, base, at)
        name = f"masked.scatter.{_suffix(x.type)}.v{lanes}p0"
        self._intrinsic(name, "void", self._pair(x), pointers, self._mask(mask, lanes))

    def _prefetch(self, _: Instruction, pointer: Register) -> None:
        read, into_all_levels, data = ("i32", "0"), ("i32", "3"), ("i32", "1")
        self._intrinsic("prefetch.p0", "void", self._pair(pointer), read, into_all_levels, data)

    def _variable(self, instruction: Instruction) -> str:
        return self._cell(_spell(self._type(instruction)))

    def _get(self, _: Instruction, cell: Register) -> str:
        return self._value(f"load {_spell(cell.type)}, ptr {self._texts[cell]}")

    def _set(self, _: Instruction, cell: Register, x: Register) -> None:
        self._lines.append(f"store {self._typed(x)}, ptr {self._texts[cell]}")

    # Threads and the floating-point environment

    def _load_acquire(self, _: Instruction, pointer: Register) -> str:
        return self._value(f"load atomic i64, {self._typed(pointer)} acquire, align 8")

    def _store_release(self, _: Instruction, pointer: Register, x: Register) -> None:
        self._lines.append(
            f"store atomic {self._typed(x)}, {self._typed(pointer)} release, align 8"
        )

    def _fetch_add(self, _: Instruction, pointer: Register, x: Register) -> str:
        return self._value(f"atomicrmw add {self._typed(pointer)}, {self._typed(x)} acq_rel")

    def _pause(self, _: Instruction) -> None:
        if self._target.is_x86:
            self._intrinsic("x86.sse2.pause", "void")
        elif self._target.is_arm:
            self._intrinsic("aarch64.hint", "void", ("i32", "1"))

    def _get_float_mode(self, _: Instruction) -> str:
        if self._target.is_x86:
            cell = self._cell("i32")
            self._intrinsic("x86.sse.stmxcsr", "void", ("ptr", cell))
            return self._value(f"zext i32 {self._value(f'load i32, ptr {cell}')} to i64")
        return self._intrinsic("aarch64.get.fpcr", _spell(I64)) if self._target.is_arm else "0"

    def _set_float_mode(self, _: Instruction, mode: Register) -> None:
        if self._target.is_x86:
            cell, narrow = self._cell("i32"), self._value(f"trunc {self._typed(mode)} to i32")
            self._lines.append(f"store i32 {narrow}, ptr {cell}")
            self._intrinsic("x86.sse.ldmxcsr", "void", ("ptr", cell))
        elif self._target.is_arm:
            self._intrinsic("aarch64.set.fpcr", "void", self._pair(mode))

    # Control

    def _call(self, _: Instruction, address: Register, *arguments: Register) -> str:
        callee = self._value(f"inttoptr {self._typed(address)} to ptr")
        return self._value(f"call i64 {callee}({', '.join(map(self._typed, arguments))})")

    def _if(self, instruction: Instruction, condition: Register) -> None:
        arms, after = (self._name("then"), self._name("else")), self._name("after")
        self._lines.append(f"br {self._typed(condition)}, label %{arms[0]}, label %{arms[1]}")
        for label, block in zip(arms, instruction.blocks, strict=True):
            self._lines.append(f"{label}:")
            self._block(block)
            self._lines.append(f"br label %{after}")
        self._lines.append(f"{after}:")

    def _repeat(self, instruction: Instruction) -> None:
        top = self._name("loop")
        self._exits.append(self._name("exit"))
        self._lines += [f"br label %{top}", f"{top}:"]
        self._block(instruction.blocks[0])
        self._lines += [f"br label %{top}", f"{self._exits.pop()}:"]

    def _break(self, _: Instruction) -> None:
        self._lines += [f"br label %{self._exits[-1]}", f"{self._name('dead')}:"]

    def _return(self, _: Instruction, x: Register) -> None:
        self._lines += [f"ret {self._typed(x)}", f"{self._name('dead')}:"]
