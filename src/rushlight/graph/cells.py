"""The elementwise part of each recurrent cell, forward and backward.

A cell is given two products, the input's and the hidden state's, each of (B, gates × H).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rushlight.graph.elementwise import sigmoid, tanh, where
from rushlight.graph.joining import CONCATENATE
from rushlight.graph.value import Value

Values = Sequence[Value]


class Slopes(NamedTuple):
    """What a cell's backward gives."""

    of_input: Value
    #: The same object as `of_input`, if the cell only adds the two products.
    of_hidden: Value
    #: Of each earlier state, leaving out what reaches it through the hidden state's product.
    of_states: Sequence[Value | None]


class Cell(NamedTuple):
    name: str
    gates: int
    #: How many states it has, the hidden one first, and how many more values its backward needs.
    states: int
    kept: int
    #: From both products and the states, to the next states and those values.
    forward: Callable[[Value, Value, Values], tuple[Values, Values]]
    #: From the next states' gradients, the states before and after, and those values.
    backward: Callable[[Values, Values, Values, Values], Slopes]
    #: Whether it only adds the two products, so that both biases can go with the input's.
    adds: bool = True


def _gates(z: Value, count: int) -> list[Value]:
    width = z.shape[1] // count
    return [z.slice(1, gate * width, width) for gate in range(count)]


def _lstm(input: Value, hidden: Value, states: Values) -> tuple[Values, Values]:
    i, f, u, o = _gates(hidden + input, 4)
    i, f, u, o = sigmoid(i), sigmoid(f), tanh(u), sigmoid(o)
    c = f * states[1] + i * u
    return (o * tanh(c), c), (i, f, u, o)


def _lstm_backward(gradients: Values, before: Values, after: Values, kept: Values) -> Slopes:
    (dh, dc), (i, f, u, o), squashed = gradients, kept, tanh(after[1])
    dc = dc + dh * o * (1 - squashed * squashed)
    dz = CONCATENATE(
        dc * u * (1 - i) * i,
        dc * before[1] * (1 - f) * f,
        dc * i * (1 - u * u),
        dh * squashed * (1 - o) * o,
        attrs=1,
    )
    return Slopes(dz, dz, (None, dc * f))


def _gru(input: Value, hidden: Value, states: Values) -> tuple[Values, Values]:
    (xr, xz, xn), (hr, hz, hn) = _gates(input, 3), _gates(hidden, 3)
    r, z = sigmoid(hr + xr), sigmoid(hz + xz)
    n = tanh(xn + r * hn)
    return (n + z * (states[0] - n),), (r, z, n, hn)


def _gru_backward(gradients: Values, before: Values, _: Values, kept: Values) -> Slopes:
    (dh,), (r, z, n, hn) = gradients, kept
    dn = dh * (1 - z) * (1 - n * n)
    dr, dz = dn * hn * (1 - r) * r, dh * (before[0] - n) * (1 - z) * z
    return Slopes(CONCATENATE(dr, dz, dn, attrs=1), CONCATENATE(dr, dz, dn * r, attrs=1), [dh * z])


def _elman(
    name: str, activation: Callable[[Value], Value], slope: Callable[[Value, Value], Value]
) -> Cell:
    def forward(input: Value, hidden: Value, _: Values) -> tuple[Values, Values]:
        return (activation(hidden + input),), ()

    def backward(gradients: Values, _: Values, after: Values, __: Values) -> Slopes:
        dz = slope(gradients[0], after[0])
        return Slopes(dz, dz, [None])

    return Cell(name, 1, 1, 0, forward, backward)


#: By PyTorch's name for the mode.
CELLS = {
    "LSTM": Cell("lstm", 4, 2, 4, _lstm, _lstm_backward),
    "GRU": Cell("gru", 3, 1, 4, _gru, _gru_backward, adds=False),
    "RNN_TANH": _elman("rnn_tanh", tanh, lambda g, h: g * (1 - h * h)),
    "RNN_RELU": _elman("rnn_relu", lambda z: where(z <= 0, 0, z), lambda g, h: where(h <= 0, 0, g)),
}
