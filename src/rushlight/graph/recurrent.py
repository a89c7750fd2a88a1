"""Recurrent primitives, made from each cell: a layer over a whole sequence, and one step of it.

Both take the input, both weights, both biases and the (B, H) states, in that order. They give the
states, and then what the cell keeps for its backward.

A layer's input is (T, B, I), and its states come back as (T + 1, B, H) histories. Its attribute
says whether it runs in reverse. It may take one more operand, of (T, B, 1) truth values: where
that is false, the states pass through unchanged. Only the recurrent product is inside its loop.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rushlight.graph.cells import CELLS, Cell, Values
from rushlight.graph.control import loop
from rushlight.graph.elementwise import where
from rushlight.graph.primitive import EVERY_OPERAND, Call, Gradients, Primitive, TensorType
from rushlight.graph.products import LINEAR, PRODUCT_DISCOUNT, matmul
from rushlight.graph.value import Value

#: How many operands come before the states.
_LEADING = 5


def _split(values: Values, *counts: int) -> list[Values]:
    """Runs of these lengths, and the rest."""
    parts = []
    for count in counts:
        parts.append(values[:count])
        values = values[count:]
    return [*parts, values]


def _projected(cell: Cell, leading: Values) -> tuple[Value, Values]:
    """The input's product, and the weight and bias of the hidden state's."""
    x, w_ih, w_hh, b_ih, b_hh = leading
    if cell.adds:
        return LINEAR(x, w_ih, b_ih + b_hh), (w_hh,)
    return LINEAR(x, w_ih, b_ih), (w_hh, b_hh)


def _turn_backward(
    cell: Cell, gradients: Values, before: Values, results: Values, w_hh: Value, *active: Value
) -> tuple[Values, Values]:
    """The gradients of the earlier states, and those of the products: one, if they are equal."""
    slopes = cell.backward(gradients, before, *_split(results, cell.states))
    products = [slopes.of_input] if cell.adds else [slopes.of_input, slopes.of_hidden]
    products = [where(active[0], each, 0) if active else each for each in products]
    through, (direct, *others) = matmul(products[-1], w_hh), slopes.of_states
    states = [through if direct is None else through + direct, *filter(None, others)]
    if active:
        states = [where(active[0], *pair) for pair in zip(states, gradients, strict=True)]
    return states, products


def _leading_gradients(products: Values, x: Value, w_ih: Value, h: Value) -> list[Value]:
    rows = [each.rows() for each in products]
    biases = [each.sum(0).reshape(w_ih.shape[:1]) for each in rows]
    return [
        matmul(rows[0], w_ih).reshape(x.shape),
        matmul(rows[0].mT, x.rows()),
        matmul(rows[-1].mT, h.rows()),
        *biases,
    ]


# One step


def _step_type(cell: Cell, _: None, *operands: TensorType) -> list[TensorType]:
    return [operands[_LEADING]] * (cell.states + cell.kept)


def _step(cell: Cell, _: None, *operands: Value) -> tuple[Value, ...]:
    leading, states = _split(operands, _LEADING)
    input, recurrent = _projected(cell, leading)
    after, kept = cell.forward(input, LINEAR(states[0], *recurrent), states)
    return (*after, *kept)


def _step_backward(cell: Cell, _: None, *operands: Value) -> tuple[Value, ...]:
    (x, w_ih, w_hh), before, gradients, results = _split(operands, 3, cell.states, cell.states)
    states, products = _turn_backward(cell, gradients, before, results, w_hh)
    return (*_leading_gradients(products, x, w_ih, before[0]), *states)


# A layer


def _layer_type(cell: Cell, _: bool, *operands: TensorType) -> list[TensorType]:
    turns, (shape, dtype) = operands[0].shape[0], operands[_LEADING]
    history, stack = TensorType((turns + 1, *shape), dtype), TensorType((turns, *shape), dtype)
    return [history] * cell.states + [stack] * cell.kept


def _layer(cell: Cell, reverse: bool, *operands: Value) -> tuple[Value, ...]:
    leading, initial, masks = _split(operands, _LEADING, cell.states)
    inputs, weights = _projected(cell, leading)
    counts = cell.states, 1, len(masks)

    def turn(*given: Value) -> tuple[Values, Values]:
        states, (input,), active, recurrent = _split(given, *counts)
        after, kept = cell.forward(input, LINEAR(states[0], *recurrent), states)
        if active:
            after = [where(active[0], *pair) for pair in zip(after, states, strict=True)]
        return after, kept

    return loop(turn, initial, (inputs, *masks), weights, reverse=reverse, by_rows=True)


def _layer_backward(cell: Cell, reverse: bool, *operands: Value) -> tuple[Value, ...]:
    n = cell.states
    (x, w_ih, w_hh), initial, outer, histories, kept, masks = _split(
        operands, 3, n, n, n, cell.kept
    )
    turns, counts = x.shape[0], (n, n, n, n + cell.kept, len(masks))

    def turn(*given: Value) -> tuple[Values, Values]:
        carried, arriving, before, results, active, (weight,) = _split(given, *counts)
        gradients = [a + b for a, b in zip(carried, arriving, strict=True)]
        return _turn_backward(cell, gradients, before, results, weight, *active)

    earlier = [each.slice(0, int(reverse), turns) for each in histories]
    later = [each.slice(0, int(not reverse), turns) for each in (*outer, *histories)]
    sequences = (*later[:n], *earlier, *later[n:], *kept, *masks)
    zeros = [x.zeros(each.shape) for each in initial]
    results = loop(turn, zeros, sequences, (w_hh,), reverse=not reverse, by_rows=True)
    inner, products = _split(results, n)
    start = turns if reverse else 0
    states = [a.select(0, start) + b.select(0, start) for a, b in zip(inner, outer, strict=True)]
    return (*_leading_gradients(products, x, w_ih, earlier[0]), *states)


# What both share


def _backward_type(cell: Cell, _: Any, *operands: TensorType) -> list[TensorType]:
    x, w_ih, w_hh = operands[:3]
    biases = [TensorType(w_hh.shape[:1], x.dtype)] * (1 if cell.adds else 2)
    return [x, w_ih, w_hh, *biases, *operands[3 : 3 + cell.states]]


def _gradient(cell: Cell, twin: Primitive, call: Call, *gradients: Value | None) -> Gradients:
    count = cell.states + cell.kept
    leading, states, masks = _split(call.saved[:-count], _LEADING, cell.states)
    results = call.saved[-count:]
    given = [g or results[0].zeros(results[0].shape) for g in gradients[: cell.states]]
    found = twin.several(*leading[:3], *states, *given, *results, *masks, attrs=call.attrs)
    return (*found[:4], *found[3:]) if cell.adds else found


def _work(cell: Cell, _: Any, x: TensorType, *weights: TensorType) -> int:
    rows, depth = x.numel // max(x.shape[-1], 1), weights[0].shape[1] + weights[1].shape[1]
    return rows * weights[0].shape[0] * (PRODUCT_DISCOUNT + depth) // PRODUCT_DISCOUNT


def _define(cell: Cell, name: str, *rules: Callable[..., Sequence[Any]]) -> Primitive:
    infer, forward, backward = (partial(rule, cell) for rule in rules)
    twin = Primitive(f"{name}_backward", partial(_backward_type, cell), decomposition=backward)
    return Primitive(
        name,
        infer,  # type: ignore[arg-type]
        decomposition=forward,
        gradient=partial(_gradient, cell, twin),
        saves=EVERY_OPERAND,
        saves_results=tuple(range(cell.states + cell.kept)),
        work=partial(_work, cell),
    )


LAYERS = {
    mode: _define(cell, cell.name, _layer_type, _layer, _layer_backward)
    for mode, cell in CELLS.items()
}
STEPS = {
    mode: _define(cell, f"{cell.name}_cell", _step_type, _step, _step_backward)
    for mode, cell in CELLS.items()
}
