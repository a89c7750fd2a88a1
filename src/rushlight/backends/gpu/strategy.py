"""How programs are lowered for a GPU."""

from functools import partial

from rushlight.backends.gpu import (
    foreign,
    gemm,
    padding,
    products,
    reductions,
    scan,
    scatter,
    sorting,
)
from rushlight.backends.gpu.target import Target
from rushlight.compiler.reduce import reduction_rules
from rushlight.compiler.strategy import Rule, Strategy
from rushlight.compiler.tasks import Nest
from rushlight.graph.indexing import SCATTERS
from rushlight.graph.joining import PAD
from rushlight.graph.ordering import ARGSORT, CUMSUM, FIRST_OCCURRENCE
from rushlight.graph.primitive import Primitive, Shape
from rushlight.graph.products import CONTRACT, MATMUL
from rushlight.graph.scans import BY_DOUBLING
from rushlight.graph.shapes import replaced

#: Each may bring four buffers, and OpenCL promises a kernel only 128 parameters.
_MOST_ASSIGNMENTS = 30


def strategy(target: Target, *, has_gemm: bool) -> Strategy:
    rules: dict[Primitive, Rule] = {
        **reduction_rules(partial(reductions.along, target)),
        CONTRACT: partial(products.contract, target),
        **{op: partial(scatter.scatter, op) for op in SCATTERS},
        ARGSORT: sorting.argsort,
        FIRST_OCCURRENCE: sorting.first_occurrence,
        CUMSUM: scan.cumsum,
        PAD: padding.pad,
        foreign.FOREIGN: foreign.lower,
    }
    if has_gemm:
        rules[gemm.GEMM] = partial(gemm.lower, target)
    else:
        rules[MATMUL] = partial(products.matmul, target)
    rewrites = BY_DOUBLING | ({MATMUL: gemm.rewrite} if has_gemm else {})
    return Strategy(rules, _blocks, _MOST_ASSIGNMENTS, rewrites)


def _blocks(nest: Nest, _: int) -> Shape:
    """Only a reduction's span is settled here. Each kernel's `grid` does the rest."""
    return nest.domain if nest.axis is None else replaced(nest.domain, nest.axis, nest.span)
