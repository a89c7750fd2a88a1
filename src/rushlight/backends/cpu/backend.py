"""The CPU back end's parts, put together for one processor."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

from rushlight.backends import timing
from rushlight.backends.cpu import (
    attention,
    bfloat_products,
    chunks,
    depthwise,
    jit,
    nest_kernel,
    products,
    sparse_kernels,
    winograd,
)
from rushlight.backends.cpu.abi import SYMBOL
from rushlight.backends.cpu.archive import Archive
from rushlight.backends.cpu.chain import Chain
from rushlight.backends.cpu.encode import KernelKey, Template
from rushlight.backends.cpu.first_occurrence import first_occurrence
from rushlight.backends.cpu.plan import Arena, CompiledPlan, TimedPlan
from rushlight.backends.cpu.pool import Pool
from rushlight.backends.cpu.target import Target
from rushlight.backends.interface import built
from rushlight.caching import BoundedCache
from rushlight.compiler import pieces
from rushlight.compiler.kernels import NestKernel
from rushlight.compiler.reduce import reduction_rules
from rushlight.compiler.schedule_cache import ScheduleCache
from rushlight.compiler.simplify import simplify
from rushlight.compiler.strategy import Rule, Strategy
from rushlight.graph.convolution import (
    CORRELATE_3X3,
    CORRELATE_3X3_GRADIENT,
    DEPTHWISE,
    DEPTHWISE_GRADIENT,
)
from rushlight.graph.ordering import FIRST_OCCURRENCE
from rushlight.graph.primitive import Primitive
from rushlight.graph.products import CONTRACT, MATMUL, ROW_PRODUCT, WIDENED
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
        bfloat_products.PAIRED_MATMUL: functools.partial(bfloat_products.matmul, target),
        ROW_PRODUCT: functools.partial(products.matmul, target),
        CONTRACT: functools.partial(products.contract, target),
        CORRELATE_3X3: functools.partial(winograd.correlate, target),
        CORRELATE_3X3_GRADIENT: functools.partial(winograd.weight_gradient, target),
        DEPTHWISE: functools.partial(depthwise.correlate, target),
        DEPTHWISE_GRADIENT: functools.partial(depthwise.filter_gradient, target),
        attention.TILED: functools.partial(attention.forward, target),
        attention.TILED_BACKWARD: functools.partial(attention.backward, target),
        FIRST_OCCURRENCE: first_occurrence,
        SPARSE_MATMUL: functools.partial(sparse_kernels.product, target),
        SAMPLED_MATMUL: functools.partial(sparse_kernels.sampled_product, target),
    }
    rewrites = dict(attention.REWRITES)
    if target.multiplies_pairs:
        rewrites[WIDENED] = bfloat_products.rewrite
    blocks = functools.partial(chunks.blocks, target.cores, parallel_from)
    branches = functools.partial(chunks.branches, target.cores)
    return Strategy(rules, blocks, _MOST_ASSIGNMENTS, rewrites, transposes=True, branches=branches)


def generate(kernel: Any, target: Target) -> Function:
    if isinstance(kernel, NestKernel):
        return nest_kernel.generate(kernel, target)
    function: Function = kernel.generate(target)
    return function


class CpuBackend:
    def __init__(self, target: Target, parallel_from: int = 0) -> None:
        self._target = target
        self._archive = Archive(target, target.cores, parallel_from)
        self._schedules = ScheduleCache(strategy(target, parallel_from), Template, self._archive)
        self._kernels: BoundedCache[KernelKey, jit.Code] = BoundedCache(_MOST_KERNELS)

    def prepare(self, program: Program) -> CompiledPlan | Chain:
        built["plans"] += 1
        parts = pieces.cut(program := simplify(program))
        return Chain(program, parts, self._whole, _shared()[1]) if parts else self._whole(program)

    def _whole(self, program: Program) -> CompiledPlan:
        template, values = self._schedules.bind(program)
        if not template.is_linked:
            built["schedules"] += 1
            template.link(self._load)
        if timing.is_profiled(program):
            return TimedPlan(program, template, values, *_shared())
        return CompiledPlan(template, values, *_shared())

    def _load(self, keys: Sequence[KernelKey]) -> list[jit.Code]:
        return self._kernels.get_all(keys, self._link)

    def _link(self, keys: Sequence[KernelKey]) -> list[jit.Code]:
        built["kernels"] += len(keys)
        images = self._archive.images([kernel for _, kernel in keys], self._compile)
        return [jit.Code(image, SYMBOL) for image in images]

    def _compile(self, kernels: Sequence[Hashable]) -> list[bytes]:
        return jit.compiled((generate(each, self._target) for each in kernels), self._target)


@functools.cache
def _shared() -> tuple[Pool, Arena]:
    return Pool(), Arena()
