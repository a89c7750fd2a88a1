"""All that the reference workloads need compiles for processors that may not be at hand."""

import functools
import struct

import pytest

import rushlight as rl
from benchmarks.workloads import WORKLOADS, training_step
from rushlight.backends.cpu import assembler, runner
from rushlight.backends.cpu.backend import generate
from rushlight.backends.cpu.render import render
from rushlight.backends.cpu.target import Target
from support import schedules

AARCH64 = Target.of("aarch64-unknown-linux-gnu", "generic", ("+neon",))
AVX512 = Target.of("x86_64-unknown-linux-gnu", "skylake-avx512", ("+avx", "+avx512f"))


@functools.cache
def step_of(name):
    workload = WORKLOADS[name]
    model = workload.model(rl)
    step = training_step(rl, model, workload.optimizer(rl, model.parameters()))
    (batch,) = workload.batches(1, shape=(2, *workload.input_shape[1:]))
    return schedules.program_of(lambda: step(*map(rl.from_numpy, batch)))


@pytest.mark.parametrize(
    ("target", "elf_machine"), [(AARCH64, 183), (AVX512, 62)], ids=["arm", "avx512"]
)
def test_workloads_compile(target, elf_machine):
    tasks = [
        task for name in WORKLOADS for task in schedules.schedule_of(step_of(name), target).tasks
    ]
    kernels = {(type(x.kernel), x.kernel) for x in schedules.launches(tasks)}
    assert len(kernels) > 50
    functions = [runner.walker(target), runner.worker(target)]
    for function in functions + [generate(kernel, target) for _, kernel in kernels]:
        image = assembler.assemble(render(function, target), target.processor)
        assert struct.unpack_from("<4s14xH", image) == (b"\x7fELF", elf_machine)
