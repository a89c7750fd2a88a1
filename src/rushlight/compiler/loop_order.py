"""Order a nest's loops so that vectors along the innermost one follow its operands' memory."""

from collections.abc import Container, Sequence

from rushlight.compiler.nests import Loop, with_loops
from rushlight.compiler.refs import Buffer, Ref, Space
from rushlight.compiler.strategy import Strategy
from rushlight.compiler.symbols import is_one
from rushlight.compiler.tasks import Form, Nest

#: So many neighbours along the innermost loop fill whole vectors and cache lines.
INNER_UNIT = 16
#: The shortest loop that is worth transposing, and how many operands a kernel may transpose.
_LEAST_ACROSS, _MOST_TRANSPOSED = 8, 8
#: In `Form.ROWS_ACROSS` each reduction has totals for every lane, and scratch memory holds so many.
_MOST_RESULTS_ACROSS = 8


def ordered(nest: Nest, stored: Container[Buffer], strategy: Strategy) -> Nest:
    """The nest with its loops in the order that its kernel expects, and no needless ones."""
    order, form = list(range(len(nest.domain))), nest.form
    touched = list(
        {x: None for each in nest.body for x, _ in each.accesses() if x.buffer in stored}
    )
    if nest.producer is not None:
        order = [axis for axis in order[:-2] if not is_one(nest.domain[axis])] + order[-2:]
    elif nest.axis is not None and form is not Form.SCATTER:
        order.remove(nest.axis)
        if strategy.transposes and form is Form.ROWS and order and _lies_across(nest, touched):
            form = Form.ROWS_ACROSS
        order.insert(len(order) - (form is not Form.ROWS), nest.axis)
    elif form is Form.MAP and len(order) > 1:
        order = _best_order(nest, touched)
        if strategy.transposes:
            order = _for_transposing(nest, touched, order)
    result = with_loops(nest, [Loop(axis, nest.domain[axis]) for axis in order])
    result.form = form
    result.blocks = nest.blocks and tuple(nest.blocks[axis] for axis in order)
    return result


def _scattered(touched: Sequence[Ref], axis: int) -> list[Ref]:
    """The operands that vectors along an axis would have to gather or scatter."""
    return [ref for ref in touched if ref.strides[axis] != 0 and ref.strides[axis] != 1]


def _lies_across(nest: Nest, touched: Sequence[Ref]) -> bool:
    """Whether a reduction reads better along the innermost loop that it keeps."""
    assert nest.axis is not None
    kept = max(axis for axis in range(len(nest.domain)) if axis != nest.axis)
    results = [each.target for each in nest.body if not each.target_is_pointwise]
    if len(results) > _MOST_RESULTS_ACROSS:
        return False
    others = [ref for ref in touched if all(ref is not each for each in results)]
    fewer = len(_scattered(others, kept)) < len(_scattered(others, nest.axis))
    return fewer and nest.domain[kept] >= _LEAST_ACROSS


def _best_order(nest: Nest, touched: Sequence[Ref]) -> list[int]:
    """Follow the operand whose innermost axis leaves the fewest others to gather or scatter."""
    own = list(range(len(nest.domain)))
    if not _scattered(touched, own[-1]):
        return own
    others = [list(ref.order) for ref in touched if ref.is_dense]
    long_enough = [order for order in others if nest.domain[order[-1]] >= INNER_UNIT]
    choices = [own, *long_enough] if nest.domain[-1] >= _LEAST_ACROSS else [*long_enough, own]
    return min(choices, key=lambda order: len(_scattered(touched, order[-1])))


def _for_transposing(nest: Nest, touched: Sequence[Ref], order: list[int]) -> list[int]:
    """Put next to the innermost loop the one along which a gathered operand has no gaps."""
    for ref in _scattered(touched, order[-1]):
        for axis in order[:-1]:
            if ref.strides[axis] == 1 and nest.domain[axis] >= _LEAST_ACROSS:
                return [*(each for each in order[:-1] if each != axis), axis, order[-1]]
    return order


def transposable(nest: Nest) -> set[Ref]:
    """The operands that are only read, point by point, and lie across the innermost loop."""
    if nest.form is not Form.MAP or nest.producer or len(nest.domain) < 2:
        return set()
    accesses = [pair for each in nest.body for pair in each.accesses()]
    barred = {*nest.writes(), *(ref.buffer for ref, pointwise in accesses if not pointwise)}
    candidates = [
        ref
        for ref, _ in accesses
        if ref.buffer.space is Space.MEMORY and ref.buffer not in barred and ref.dtype.itemsize == 4
    ]
    found = [ref for ref in _scattered(candidates, -1) if ref.strides[-2] == 1]
    is_large = found and nest.domain[-2] >= _LEAST_ACROSS and nest.domain[-1] >= _LEAST_ACROSS
    return set(found[:_MOST_TRANSPOSED]) if is_large else set()
