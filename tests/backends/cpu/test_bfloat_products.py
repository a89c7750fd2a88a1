"""Products of bfloat16 by pairs. Without the instruction, its definition stands in for it."""

import dataclasses

import numpy as np
import pytest

import rushlight as rl
from rushlight.backends.cpu import assembler, backend
from rushlight.backends.cpu.render import render
from rushlight.backends.cpu.target import Target, host
from rushlight.engine import execute
from rushlight.ir.builder import Builder
from rushlight.ir.types import F32, I32
from support import schedules

PAIRING = backend.CpuBackend(dataclasses.replace(host(), multiplies_pairs=True))


def dot_pairs(k, total, a, b):
    for half in (lambda x: x & -0x10000, lambda x: x << 16):
        total = k.fma(*(half(x.reinterpret(I32)).reinterpret(F32) for x in (a, b)), total)
    return total


@pytest.fixture
def _pairing(monkeypatch):
    apply = Builder.apply
    if not host().multiplies_pairs:
        monkeypatch.setattr(
            Builder,
            "apply",
            lambda k, op, *x: dot_pairs(k, *x) if op == "dot_pairs" else apply(k, op, *x),
        )
    monkeypatch.setattr(execute, "backend", lambda *_, **__: PAIRING)


def whole_numbers(*shape):
    """So small that every sum of their products is exact in float32."""
    return rl.randint(-9, 10, shape).bfloat16()


def assert_rounded_once(got, a, b, bias=0):
    exact = np.array(a.tolist()) @ np.array(b.tolist()) + bias
    assert got.tolist() == rl.tensor(exact).bfloat16().tolist()


@pytest.mark.usefixtures("_pairing")
@pytest.mark.parametrize(
    "sizes", [(2, 2, 2), (7, 1, 9), (33, 131, 70), (9, 4200, 19), (150, 600, 301)]
)
def test_every_layout(sizes):
    m, k, n = sizes
    lefts = whole_numbers(m, k), whole_numbers(k, m).T, whole_numbers(m, k + 3)[:, 1 : k + 1]
    for a in lefts:
        for b in whole_numbers(k, n), whole_numbers(n, k).T:
            rl.synchronize()
            assert_rounded_once(a @ b, a, b)


@pytest.mark.usefixtures("_pairing")
def test_batches_and_layers():
    a, b = whole_numbers(2, 3, 5, 8), whole_numbers(3, 8, 21)
    assert_rounded_once(a @ b, a, b)
    weight, bias = whole_numbers(21, 8), whole_numbers(21)
    for x in (a, a, a, a[0, 0, 0]):  # the weight comes to be kept packed
        y = rl.nn.functional.linear(x, weight, bias)
        assert_rounded_once(y, x, weight.T, np.array(bias.tolist()))


def test_the_instruction_is_used_where_it_exists():
    features = "+avx", "+avx512f", "+avx512vl", "+avx512bf16"
    target = Target.of("x86_64-unknown-linux-gnu", "znver4", features)
    program = schedules.program_of(lambda: whole_numbers(70, 64) @ whole_numbers(64, 64))
    launches = schedules.launches(schedules.schedule_of(program, target).tasks)
    (product,) = (x.kernel for x in launches if type(x.kernel).__name__ == "Product")
    source = render(backend.generate(product, target), target)
    machine = assembler.machine_for(target.processor)
    assembly = machine.emit_assembly(assembler.llvm.parse_assembly(source))
    assert "vdpbf16ps" in assembly
    assert "vfmadd" not in assembly
