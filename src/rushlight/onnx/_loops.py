"""Translations of loops and recurrent layers, which keep their length dynamic."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from onnx import helper
from rushlight import dtypes
from rushlight.graph.cells import CELLS
from rushlight.graph.control import GUARD, LOOP, Loop
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.primitive import Primitive, Sizes, TensorType
from rushlight.graph.recurrent import LAYERS
from rushlight.graph.value import Value
from rushlight.graph.views import Slice
from rushlight.onnx._graph import Graph, Rule, Term, described, needed
from rushlight.onnx._layers import with_first


def _loop(g: Graph, attrs: Loop, *operands: Term) -> list[Any]:
    body, carried, sequences, reverse, totals, _ = attrs
    fed = operands[: carried + sequences]
    inputs = [
        Term(g, g.fresh("turn"), x.type if n < carried else TensorType(x.shape[1:], x.dtype))
        for n, x in enumerate(fed)
    ]
    with g.body() as nodes:
        state, outputs = body(*inputs, *operands[len(fed) :])
        # The state is an output twice: to be carried on, and to be stacked as its history.
        results = [described(g.emit("Identity", x), x.type) for x in (*state, *state, *outputs)]
    kept = needed(nodes, {each.name for each in results})
    subgraph = helper.make_graph(
        kept, g.fresh("body"), [described(x.name, x.type) for x in inputs], results
    )
    names = g.emit_several(
        "Scan",
        len(results),
        *fed,
        body=subgraph,
        num_scan_inputs=sequences,
        scan_input_directions=[int(reverse)] * sequences,
        scan_output_directions=[int(reverse)] * (len(results) - carried),
    )[carried:]
    turns, stacked = operands[carried].shape[0], len(names) - totals
    stacks = [
        Term(g, name, TensorType((turns, *x.shape), x.dtype))
        for name, x in zip(names, (*state, *outputs), strict=True)
    ]
    histories = [
        _history(g, *pair, reverse) for pair in zip(operands, stacks[:carried], strict=False)
    ]
    sums = [each.sum(0).reshape(each.shape[1:]) for each in stacks[stacked:]]
    return [*histories, *stacks[carried:stacked], *sums]


def _history(g: Graph, first: Value, later: Value, reverse: bool) -> Any:
    parts = first.reshape((1, *first.shape)), later
    whole: Any = CONCATENATE(*parts[:: -1 if reverse else 1], attrs=0)
    g.slices[whole.name, Slice(0, 1, Sizes((int(not reverse), later.shape[0])))] = later
    return whole


class _Native(NamedTuple):
    op_type: str
    #: Our gates, in the order in which ONNX has them.
    gates: tuple[int, ...]
    attributes: dict[str, Any]


_NATIVE = {
    "LSTM": _Native("LSTM", (0, 3, 1, 2), {}),
    "GRU": _Native("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    "RNN_TANH": _Native("RNN", (0,), {"activations": ["Tanh"]}),
    "RNN_RELU": _Native("RNN", (0,), {"activations": ["Relu"]}),
}


def _layer(mode: str, g: Graph, reverse: bool, x: Term, *rest: Term) -> list[Any] | None:
    (op_type, gates, attributes), initial = _NATIVE[mode], rest[4:]
    is_masked = len(initial) > CELLS[mode].states
    if is_masked or x.dtype is not dtypes.float32:
        return None
    turns, (batch, width) = x.shape[0], initial[0].shape

    def in_gate_order(weight: Term) -> Value:
        parts = [weight.slice(0, gate * width, width) for gate in gates]
        return CONCATENATE(*parts, attrs=0).reshape((1, *weight.shape))

    w_ih, w_hh, *biases = map(in_gate_order, rest[:4])
    states = [each.reshape((1, batch, width)) for each in initial]
    inputs: list[Value | str] = [x, w_ih, w_hh, CONCATENATE(*biases, attrs=1), "", *states]
    output, *last = g.emit_several(
        op_type,
        1 + len(states),
        *inputs,
        hidden_size=width,
        direction="reverse" if reverse else "forward",
        **attributes,
    )
    later = Term(g, output, TensorType((turns, 1, batch, width), x.dtype))
    hidden = _history(g, initial[0], later.reshape((turns, batch, width)), reverse)
    results = with_first(LAYERS[mode], reverse, (x, *rest), hidden)
    # ONNX gives no history of the cell state, but all that a forward pass reads is its end.
    end = Slice(0, 1, Sizes((0 if reverse else turns, 1)))
    for whole, name, state in zip(results, last, states, strict=False):
        g.slices[whole.name, end] = Term(g, name, state.type)
    return results


RULES: dict[Primitive, Rule] = {
    LOOP: _loop,
    GUARD: lambda g, _, failed, *details: failed,  # nothing reads it, so it is dropped
    **{op: functools.partial(_layer, mode) for mode, op in LAYERS.items()},
}
