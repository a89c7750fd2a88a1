"""Lower attention to kernels that never store its scores, where those pay.

The two ways round differently, so the choice rests on shapes and dtype alone.
"""

from collections.abc import Callable, Sequence
from typing import Any

from rushlight.backends.cpu import attention_kernels as kernels, tiles
from rushlight.backends.cpu.attention_blocks import BLOCK, WIDEST_BYTES, Problem
from rushlight.backends.cpu.target import Target
from rushlight.compiler.emitter import Emitter
from rushlight.compiler.factors import batch_pair
from rushlight.compiler.refs import Ref
from rushlight.compiler.tasks import Launch
from rushlight.graph.attention import ATTENTION, ATTENTION_BACKWARD, Attention
from rushlight.graph.primitive import Primitive
from rushlight.graph.shapes import ceil_div
from rushlight.graph.value import Value

#: Fewer queries do not repay copying the keys and values.
_LEAST_QUERIES = 4
#: A lone key's gradient is exactly zero, where the tiles' way to it would leave rounding errors.
_LEAST_KEYS = 2

TILED = Primitive("tiled_attention", ATTENTION.infer)
#: Operands: as for the plain backward, with each query's `sum(g * output)` for the output.
TILED_BACKWARD = Primitive("tiled_attention_backward", lambda _, g, *saved: list(saved[:3]))


def _suits(q: Value, k: Value, v: Value) -> bool:
    narrow = max(q.shape[-1], v.shape[-1]) * q.dtype.itemsize <= WIDEST_BYTES
    enough = q.shape[-2] >= _LEAST_QUERIES and k.shape[-2] >= _LEAST_KEYS
    return narrow and enough and 0 not in (q.numel, k.numel, v.numel)


def _plain(op: Primitive, attrs: Attention, *operands: Value) -> Any:
    assert op.decomposition is not None
    return op.decomposition(attrs, *operands)


def _forward(attrs: Attention, *operands: Value) -> Any:
    if _suits(*operands[:3]):
        return TILED.several(*operands, attrs=attrs)
    return _plain(ATTENTION, attrs, *operands)


def _backward(attrs: Attention, g: Value, *saved: Value) -> Any:
    plain = _plain(ATTENTION_BACKWARD, attrs, g, *saved)
    if not _suits(*saved[:3]):
        return plain
    *operands, output, top, share = saved
    overlap = (g * output).sum(len(g.shape) - 1)
    # Only a bias that is being learnt needs the scores' gradient. Otherwise that work is dropped.
    return *TILED_BACKWARD.several(g, *operands, overlap, top, share, attrs=attrs), plain[-1]


REWRITES: dict[Primitive, Callable[..., Any]] = {ATTENTION: _forward, ATTENTION_BACKWARD: _backward}


def forward(target: Target, out: Emitter, attrs: Attention, *operands: Ref) -> list[Ref]:
    q, _, v = operands[:3]
    sources = _sources(out, attrs, *operands)
    top, share = (out.allocate(q.dtype, (*q.shape[:-1], 1)) for _ in range(2))
    results = [_like(out, q, v.shape[-1]), top, share]
    kernel = kernels.Forward(_problem(target, attrs, q, v))
    _launch(out, kernel, sources, results, ceil_div(q.shape[-2], BLOCK))
    return results


def backward(target: Target, out: Emitter, attrs: Attention, g: Ref, *saved: Ref) -> list[Ref]:
    q, k, v = saved[:3]
    sources = [*_sources(out, attrs, *saved[:6]), *(_rows(out, each) for each in (g, *saved[6:]))]
    results = [_like(out, each, each.shape[-1]) for each in (q, k, v)]
    _launch(out, kernels.Backward(_problem(target, attrs, q, v)), sources, results, 1)
    return results


def _problem(target: Target, attrs: Attention, q: Ref, v: Ref) -> Problem:
    tile = tiles.choose(target, q.dtype, 2 * target.lanes(q.dtype.itemsize))
    return Problem(tile, attrs, int(q.shape[-1]), int(v.shape[-1]))


def _sources(out: Emitter, attrs: Attention, *operands: Ref) -> list[Ref]:
    q, k, v, scale, bias, mask = operands
    scores = (*q.shape[:-1], k.shape[-2])
    found = [_rows(out, each) for each in (q, k, v)]
    found.append(_rows(out, out.in_memory(scale).expand((*q.shape[:-2], 1, 1))))
    for each in [bias] * attrs.biased + [mask] * attrs.dropped:
        lines = out.with_adjacent_last(each.expand((*each.shape[:-1], scores[-1])))
        found.append(_rows(out, lines.expand(scores)))
    return found


def _rows(out: Emitter, x: Ref) -> Ref:
    """With two batch axes, and rows whose elements are adjacent."""
    return out.reshape(out.with_adjacent_last(x), (*batch_pair(x.shape[:-2]), *x.shape[-2:]))


def _like(out: Emitter, x: Ref, width: int) -> Ref:
    """New rows in the order of some others, so that joining the heads again needs no copy."""
    last = len(x.shape) - 1
    order = [axis for axis in x.order if axis != last] if last <= 3 else range(last)
    return out.allocate(x.dtype, (*x.shape[:-1], width), [*order, last])


def _launch(
    out: Emitter, kernel: Any, sources: Sequence[Ref], results: Sequence[Ref], chunks_a_head: int
) -> None:
    targets = tuple(_rows(out, each) for each in results)
    operands, (outer, inner, queries, _) = (*sources, *targets), sources[0].shape
    strides = [stride for each in operands for stride in each.strides[:3]]
    extents = outer, inner, queries, sources[1].shape[2], *strides
    out.emit(Launch(kernel, operands, extents, outer * inner * chunks_a_head, targets))
