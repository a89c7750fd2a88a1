"""Measures the machine's float32 FMA peak, independently of Rushlight's own code generator."""

import ctypes
import os
import platform
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from llvmlite import binding, ir

_ITERATIONS = 40_000_000  # about a tenth of a second
_TRIALS = 10


@dataclass(frozen=True)
class Vectors:
    """A vector instruction set, with enough independent sums to hide the latency of an FMA."""

    name: str
    lanes: int
    accumulators: int


@dataclass(frozen=True)
class Peak:
    """The most arithmetic per second that all cores did together."""

    flops: float
    threads: int
    vectors: Vectors


def _widest_vectors(features: dict[str, bool]) -> Vectors:
    if platform.machine().lower() in ("aarch64", "arm64"):
        return Vectors("NEON", lanes=4, accumulators=24)
    if features.get("avx512f"):
        return Vectors("AVX-512", lanes=16, accumulators=24)
    if features.get("avx2"):
        return Vectors("AVX2", lanes=8, accumulators=12)
    return Vectors("128-bit vectors", lanes=4, accumulators=12)


def _fma_loop(vectors: Vectors) -> ir.Module:
    """Build `spin(iterations, memory)`, which repeats `sum += factor * factor` in registers.

    The factor and the sums are loaded from memory and the sums stored back, so that the compiler
    can neither merge the chains nor drop them.
    """
    vector, index = ir.VectorType(ir.FloatType(), vectors.lanes), ir.IntType(64)
    module = ir.Module()
    fma = ir.Function(
        module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{vectors.lanes}f32"
    )
    spin = ir.Function(module, ir.FunctionType(ir.VoidType(), [index, vector.as_pointer()]), "spin")
    iterations, memory = spin.args
    entry, loop, done = (spin.append_basic_block(name) for name in ("entry", "loop", "done"))

    builder = ir.IRBuilder(entry)
    factor = builder.load(memory, align=4)
    slots = [builder.gep(memory, [index(1 + i)]) for i in range(vectors.accumulators)]
    initial_sums = [builder.load(slot, align=4) for slot in slots]
    builder.branch(loop)

    builder.position_at_end(loop)
    count = builder.phi(index)
    sums = [builder.phi(vector) for _ in slots]
    next_count = builder.add(count, index(1))
    next_sums = [builder.call(fma, [factor, factor, total]) for total in sums]
    for phi, initial, following in zip(
        [count, *sums], [index(0), *initial_sums], [next_count, *next_sums], strict=True
    ):
        phi.add_incoming(initial, entry)
        phi.add_incoming(following, loop)
    builder.cbranch(builder.icmp_signed("<", next_count, iterations), loop, done)

    builder.position_at_end(done)
    for total, slot in zip(next_sums, slots, strict=True):
        builder.store(total, slot, align=4)
    builder.ret_void()
    return module


def _best_seconds(work: Callable[[], None], threads: int) -> float:
    """The shortest time in which every thread did `work` once: noise only ever adds to it."""
    trials = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(_TRIALS):
            start = time.perf_counter()
            for future in [pool.submit(work) for _ in range(threads)]:
                future.result()
            trials.append(time.perf_counter() - start)
    return min(trials)


def measure_peak() -> Peak:
    """Run a loop of nothing but FMAs on every core that this process may use."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features()
    vectors = _widest_vectors(features)
    machine = binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(), features=features.flatten(), opt=2
    )
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = threads or 1

    module = binding.parse_assembly(str(_fma_loop(vectors)))
    with binding.create_mcjit_compiler(module, machine) as engine:
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)
        spin = signature(engine.get_function_address("spin"))
        memory_type = ctypes.c_float * (vectors.lanes * (1 + vectors.accumulators))
        seconds = _best_seconds(lambda: spin(_ITERATIONS, memory_type()), threads)

    flops = 2 * vectors.lanes * vectors.accumulators * _ITERATIONS * threads
    return Peak(flops / seconds, threads, vectors)
