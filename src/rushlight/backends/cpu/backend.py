"""The CPU back end's parts, put together for one processor."""

import functools
from collections.abc import Hashable
from typing import Any

from rushlight.backends import timing
from rushlight.backends.cpu import chunks, jit, nest_kernel, products, sparse_kernels, winograd
from rushlight.backends.cpu.encode import Template
from rushlight.backends.cpu.first_occurrence import first_occurrence
from rushlight.backends.cpu.plan import Arena, CompiledPlan, TimedPlan
from rushlight.backends.cpu.pool import Pool
from rushlight.backends.cpu.target import Target
from rushlight.backends.interface import built
from rushlight.caching import BoundedCache
from rushlight.compiler.kernels import NestKernel
from rushlight.compiler.reduce import reduction_rules
from rushlight.compiler.schedule import Schedule, ScheduleCache
from rushlight.compiler.strategy import Rule, Strategy
from rushlight.graph.convolution import CORRELATE_3X3, CORRELATE_3X3_GRADIENT
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.graph.primitive import Primitive
from rushlight.graph.products import CONTRACT, MATMUL, TRIANGULAR_MATMUL
from rushlight.graph.program import Program
from rushlight.graph.sparse import SAMPLED_MATMUL, SPARSE_MATMUL
from rushlight.ir.function import Function

_MOST_KERNELS = 4096
#: LLVM's time grows faster than a kernel's length, and long kernels run out of registers.
_MOST_ASSIGNMENTS = 64


def strategy(target: Target, parallel_from: int = 0) -> Strategy:
    rules: dict[Primitive, Rule] = {
        **reduction_rules(chunks.along),
        **chunks.SCATTER_RULES,
        MATMUL: functools.partial(products.matmul, target),
        TRIANGULAR_MATMUL: functools.partial(products.matmul, target),
        CONTRACT: functools.partial(products.contract, target),
        CORRELATE_3X3: functools.partial(winograd.correlate, target),
        CORRELATE_3X3_GRADIENT: functools.partial(winograd.weight_gradient, target),
        FIRST_OCCURRENCE: first_occurrence,
        SPARSE_MATMUL: functools.partial(sparse_kernels.product, target),
        SAMPLED_MATMUL: functools.partial(sparse_kernels.sampled_product, target),
    }
    return Strategy(rules, functools.partial(chunks.blocks, parallel_from), _MOST_ASSIGNMENTS)


def generate(kernel: Any, target: Target) -> Function:
    if isinstance(kernel, NestKernel):
        return nest_kernel.generate(kernel, target)
    function: Function = kernel.generate(target)
    return function


class CpuBackend:
    def __init__(self, target: Target, parallel_from: int = 0) -> None:
        self._target = target
        self._schedules = ScheduleCache(strategy(target, parallel_from), self._encode)
        self._kernels: BoundedCache[Hashable, jit.Code] = BoundedCache(_MOST_KERNELS)

    def prepare(self, program: Program) -> CompiledPlan:
        built["plans"] += 1
        if timing.is_profiled(program):
            return TimedPlan(program, *self._schedules.bind(program), *_shared())
        return CompiledPlan(*self._schedules.bind(program), *_shared())

    def _encode(self, schedule: Schedule) -> Template:
        built["schedules"] += 1
        return Template(schedule, self._load)

    def _load(self, kernel: Hashable) -> jit.Code:
        key = type(kernel), kernel
        code = self._kernels.get(key)
        if code is None:
            built["kernels"] += 1
            code = jit.load(generate(kernel, self._target), self._target)
            self._kernels.put(key, code)
        return code


@functools.cache
def _shared() -> tuple[Pool, Arena]:
    return Pool(), Arena()
