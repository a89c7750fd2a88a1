"""Recurrent layers."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

from rushlight.dtypes import dtype as DType
from rushlight.graph.cells import CELLS
from rushlight.nn import _recurrent, functional as F, init
from rushlight.nn._arguments import DeviceLike, changed_settings
from rushlight.nn._packing import PackedSequence, Positions
from rushlight.nn.modules.module import Module
from rushlight.nn.modules.rnn_cells import GRUCell, LSTMCell, RNNCell, RNNCellBase
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, autocasting, empty
from rushlight.tensor.assembling import cat, stack

# Scripts import the cells from here, where PyTorch has them.
__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]


class RNNBase(Module):
    """Layers that run a cell along a sequence, each on the outputs of the one before.

    `output, state = rnn(input, state)` maps `(T, N, input_size)`, or a `PackedSequence`, to
    `(T, N, directions * hidden_size)`. `batch_first` swaps `T` and `N` in those two. A state is
    `(num_layers * directions, N, hidden_size)` and defaults to zeros. Unbatched input leaves out
    `N` everywhere. All parameters start uniform within `±1 / sqrt(hidden_size)`.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        self._check_settings(dropout)

        rows, width = CELLS[mode].gates * hidden_size, proj_size or hidden_size
        suffixes = ["", "_reverse"] if bidirectional else [""]
        #: The names of the parameters of each layer in each direction.
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            features = len(suffixes) * width if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {
                "weight_ih": (rows, features),
                "weight_hh": (rows, width),
                **({"bias_ih": (rows,), "bias_hh": (rows,)} if bias else {}),
                **({"weight_hr": (proj_size, hidden_size)} if proj_size else {}),
            }
            for suffix in suffixes:
                self._all_weights.append([f"{name}_l{layer}{suffix}" for name in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                    setattr(self, name, Parameter(empty(shape, device=device, dtype=dtype)))
        self.reset_parameters()

    def _check_settings(self, dropout: object) -> None:
        mode = self.mode
        if mode not in CELLS:
            raise ValueError(f"RNNBase: mode is one of {', '.join(CELLS)}, not {mode!r}")
        if isinstance(dropout, bool) or not isinstance(dropout, Real) or not 0 <= self.dropout <= 1:
            raise ValueError(f"{mode}: dropout must be a probability, not {dropout!r}")
        for name in ("input_size", "hidden_size", "num_layers", "bias", "batch_first"):
            value, kind = getattr(self, name), bool if name.startswith("b") else int
            if not isinstance(value, kind):
                raise TypeError(f"{mode}: {name} must be {kind.__name__}, not {value!r}")
            if kind is int and value <= 0:
                raise ValueError(f"{mode}: {name} must be positive, not {value}")
        if not 0 <= self.proj_size < (self.hidden_size if mode == "LSTM" else 1):
            raise ValueError(f"{mode}: proj_size is for an LSTM, and must be below hidden_size")
        if self.dropout and self.num_layers == 1:
            warnings.warn(f"{mode}: dropout acts between layers, and there is one", stacklevel=4)

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def flatten_parameters(self) -> None:
        """Do nothing: this is a hint about memory layout, which the compiler chooses."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer in each direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        given = self._given_states(hx)
        if isinstance(input, PackedSequence):
            output, states = self._run_packed(input, given)
        elif input.ndim == 2:
            output, states = self._run(input.unsqueeze(1), [each.unsqueeze(1) for each in given])
            output, states = output.squeeze(1), [each.squeeze(1) for each in states]
        elif input.ndim != 3:
            raise ValueError(f"{self.mode}: expected 2D or 3D input, not {tuple(input.shape)}")
        elif self.batch_first:
            output, states = self._run(input.transpose(0, 1), given)
            output = output.transpose(0, 1)
        else:
            output, states = self._run(input, given)
        return output, tuple(states) if self.mode == "LSTM" else states[0]

    def _given_states(self, hx: Any) -> list[Tensor]:
        if hx is None:
            return []
        if self.mode != "LSTM":
            return [hx]
        if len(hx) != 2:
            raise RuntimeError("LSTM: the initial state must be a pair (h0, c0)")
        return list(hx)

    def _run_packed(self, input: PackedSequence, given: list[Tensor]) -> tuple[Any, list[Tensor]]:
        """Sequences go back to their places in the batch, so the states need no reordering."""
        positions = Positions.of(input)
        output, states = self._run(positions.spread(input.data), given, positions.active())
        return input._replace(data=positions.collect(output)), states

    def _run(
        self, input: Tensor, given: list[Tensor], active: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        weights, directions = self.all_weights, 1 + self.bidirectional
        self._check_sequence(input, weights[0][0])
        initial, finals = self._initial_states(input, given), []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                input = F.dropout(input, self.dropout, self.training)
            outputs: list[Tensor] = []
            for n in range(layer * directions, (layer + 1) * directions):
                direction = _recurrent.Direction(bool(outputs), active)
                if self.proj_size:
                    found = _recurrent.projected_layer(input, initial[n], weights[n], direction)
                else:
                    found = _recurrent.layer(self.mode, input, initial[n], weights[n], direction)
                outputs.append(found[0])
                finals.append(found[1])
            input = cat(outputs, 2) if self.bidirectional else outputs[0]
        if len(finals) == 1:
            return input, [each.unsqueeze(0) for each in finals[0]]
        return input, [stack(each) for each in zip(*finals, strict=True)]

    def _check_sequence(self, input: Tensor, weight: Tensor) -> None:
        steps, _, features = input.shape
        if input.dtype != weight.dtype and not autocasting.state.narrow:
            raise ValueError(
                f"{self.mode}: the input is {input.dtype} but the weights are {weight.dtype}; "
                "convert one of them with .to()"
            )
        if features != self.input_size:
            raise RuntimeError(
                f"{self.mode}: the input has {features} features, not {self.input_size}"
            )
        if steps == 0:
            raise RuntimeError(f"{self.mode}: the sequence is empty")

    def _initial_states(self, input: Tensor, given: list[Tensor]) -> Sequence[Sequence[Tensor]]:
        """Those of each layer in each direction."""
        count, batch = len(self._all_weights), input.shape[1]
        widths = [self.proj_size or self.hidden_size, self.hidden_size][: CELLS[self.mode].states]
        if not given:
            blank = {width: input.new_zeros(batch, width) for width in set(widths)}
            return [[blank[width] for width in widths]] * count
        for state, width in zip(given, widths, strict=True):
            if state.shape != (count, batch, width):
                raise RuntimeError(
                    f"{self.mode}: an initial state must have the shape {(count, batch, width)}, "
                    f"without the batch if the input has none; got {tuple(state.shape)}"
                )
        return [[state[n] for state in given] for n in range(count)]

    def extra_repr(self) -> str:
        changed = changed_settings(
            self,
            proj_size=0,
            num_layers=1,
            bias=True,
            batch_first=False,
            dropout=0,
            bidirectional=False,
        )
        return ", ".join([f"{self.input_size}, {self.hidden_size}", *changed])


class RNN(RNNBase):
    """Elman's network: `h = nonlinearity(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)`.

    The nonlinearity is `tanh` or `relu`. See `RNNBase` for the shapes.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"RNN: nonlinearity is 'tanh' or 'relu', not {nonlinearity!r}")
        settings = num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype
        super().__init__(f"RNN_{nonlinearity.upper()}", input_size, hidden_size, *settings)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent units. With `a` and `b` the input's and the state's products, in thirds:

        r, z = sigmoid(a_r + b_r), sigmoid(a_z + b_z)
        h = (1 - z) * tanh(a_n + r * b_n) + z * h

    See `RNNBase` for the shapes.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype
        super().__init__("GRU", input_size, hidden_size, *settings)


class LSTM(RNNBase):
    """Long short-term memory, whose state is a pair `(h, c)`. At each time step:

        i, f, g, o = split(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    With `proj_size`, `weight_hr` then maps `h` to that width. See `RNNBase` for the shapes.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype
        super().__init__("LSTM", input_size, hidden_size, *settings)
