"""The tensor-level calls under the recurrent modules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rushlight import dtypes
from rushlight.graph import views
from rushlight.graph.cells import CELLS
from rushlight.graph.primitive import Primitive, Sizes
from rushlight.graph.recurrent import LAYERS, STEPS
from rushlight.nn.functional.linear import linear
from rushlight.scanning import scan
from rushlight.tensor import Tensor, autocasting, dispatch, promotion, viewing

States = Sequence[Tensor]


def step(mode: str, input: Tensor, states: States, weights: Sequence[Tensor]) -> States:
    """From a (B, I) input and (B, H) states to the next states. Biases may follow the weights."""
    apply = _wide if mode in ("LSTM", "GRU") and _is_wide(states) else _narrow
    return apply(STEPS, mode, input, states, weights)[: len(states)]


class Direction(NamedTuple):
    """How one layer runs over its input."""

    reverse: bool
    #: For sequences of different lengths, (T, B, 1) truth values: whether each has that position.
    active: Tensor | None


def layer(
    mode: str, input: Tensor, states: States, weights: Sequence[Tensor], direction: Direction
) -> tuple[Tensor, States]:
    """From (T, B, I) inputs and (B, H) states to the (T, B, H) outputs and the last states."""
    turns, (reverse, active) = len(input), direction
    apply = _wide if mode == "GRU" and _is_wide(states) else _narrow
    histories = apply(LAYERS, mode, input, states, weights, reverse, active)[: len(states)]
    last = [_turns(each, 0 if reverse else turns, 1) for each in histories]
    output = _turns(histories[0], int(not reverse), turns)
    return output, [viewing.in_shape(each, states[0]._shape) for each in last]


def projected_layer(
    input: Tensor, states: States, weights: Sequence[Tensor], direction: Direction
) -> tuple[Tensor, States]:
    """The same for an LSTM whose hidden state is made narrower by a last weight."""
    w_ih, w_hh, *biases, w_hr = weights

    def turn(before: States, given: tuple[Tensor, Tensor | None]) -> tuple[States, Tensor]:
        (h, c), (z, active) = before, given
        i, f, u, o = (z + linear(h, w_hh, *biases[1:])).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * u.tanh()
        after = [linear(o.sigmoid() * c.tanh(), w_hr).to(h.dtype), c]
        if active is not None:
            after = [new.where(active, old) for new, old in zip(after, before, strict=True)]
        return after, after[0]

    inputs = linear(input, w_ih, *biases[:1]), direction.active
    last, output = scan(turn, list(states), inputs, reverse=direction.reverse)
    return output, last


def _is_wide(states: States) -> bool:
    """Under autocast on the CPU, PyTorch's gates leave a float32 state in float32."""
    return states[-1].dtype is dtypes.float32 and states[-1].is_cpu


def _apply(
    primitives: dict[str, Primitive],
    mode: str,
    input: Tensor,
    states: States,
    weights: Sequence[Tensor],
    reverse: bool | None = None,
    active: Tensor | None = None,
) -> list[Tensor]:
    op, width = primitives[mode], states[0]._shape[-1]
    rows, (batch, features) = CELLS[mode].gates * width, input._shape[-2:]
    biases = weights[2:] or [input.new_zeros(rows)] * 2
    operands = [input, *weights[:2], *biases, *states]
    promotion.require_floats(op.name, *operands)
    expected = [(rows, features), (rows, width), (rows,), (rows,)] + [(batch, width)] * len(states)
    if (shapes := [each._shape for each in operands[1:]]) != expected:
        raise RuntimeError(
            f"{op}: for an input of {input._shape}, the weights, biases and states must have the "
            f"shapes {expected}, not {shapes}"
        )
    operands += [] if active is None else [active]
    return dispatch.apply_several(op, operands, reverse, differentiable=len(states))


_narrow, _wide = autocasting.narrowed(_apply), autocasting.in_float32(_apply)


def _turns(history: Tensor, first: int, count: int) -> Tensor:
    return dispatch.apply(views.SLICE, (history,), views.Slice(0, 1, Sizes((first, count))))
