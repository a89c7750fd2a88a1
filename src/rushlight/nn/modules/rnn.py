"""Recurrent layers."""

from __future__ import annotations

import math
import warnings
from numbers import Real

from rushlight.dtypes import dtype as DType
from rushlight.nn import init
from rushlight.nn._arguments import DeviceLike, changed_settings
from rushlight.nn._recurrent import lstm_layer
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, empty, zeros

__all__ = ["LSTM"]


class LSTM(Module):
    """Long short-term memory, of one layer and one direction. At each time step:

        i, f, g, o = split(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    `output, (h, c) = lstm(input, (h0, c0))` maps `(T, N, input_size)` to `(T, N, hidden_size)`.
    `batch_first` swaps `T` and `N` in those two. States are `(1, N, hidden_size)` and default to
    zeros. Unbatched input leaves out `N` everywhere. All parameters start uniform within
    `±1 / sqrt(hidden_size)`.
    """

    weight_ih_l0: Parameter
    weight_hh_l0: Parameter
    bias_ih_l0: Parameter
    bias_hh_l0: Parameter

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
        super().__init__()
        self.mode = "LSTM"
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = float(dropout)
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        self._check_settings()
        if isinstance(dropout, bool) or not isinstance(dropout, Real) or not 0 <= dropout <= 1:
            raise ValueError(f"LSTM: dropout must be a probability, not {dropout!r}")
        if dropout > 0:
            warnings.warn("LSTM: dropout acts between layers, and there is only one", stacklevel=2)

        def per_gate(*columns: int) -> Parameter:
            return Parameter(empty((4 * hidden_size, *columns), device=device, dtype=dtype))

        self.weight_ih_l0 = per_gate(input_size)
        self.weight_hh_l0 = per_gate(hidden_size)
        if bias:
            self.bias_ih_l0 = per_gate()
            self.bias_hh_l0 = per_gate()
        self.reset_parameters()

    def _check_settings(self) -> None:
        for name in ("input_size", "hidden_size", "num_layers"):
            size = getattr(self, name)
            if not isinstance(size, int):
                raise TypeError(f"LSTM: {name} must be an int, not {type(size).__name__}")
            if size <= 0:
                raise ValueError(f"LSTM: {name} must be positive, not {size}")
        if not 0 <= self.proj_size < self.hidden_size:
            raise ValueError(f"LSTM: proj_size={self.proj_size} is not in [0, {self.hidden_size})")
        if unbuilt := changed_settings(self, num_layers=1, bidirectional=False, proj_size=0):
            raise NotImplementedError(f"LSTM: not implemented: {', '.join(unbuilt)}")

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def flatten_parameters(self) -> None:
        """Do nothing: this is a hint about memory layout, which the compiler chooses."""

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        if input.ndim not in (2, 3):
            raise ValueError(f"LSTM: expected 2D or 3D input, not shape {tuple(input.shape)}")
        batched = input.ndim == 3
        if not batched:
            input = input.unsqueeze(1)
        elif self.batch_first:
            input = input.transpose(0, 1)
        self._check_sequence(input)

        h, c = self._initial_state(input, hx, batched)
        bias_ih, bias_hh = (self.bias_ih_l0, self.bias_hh_l0) if self.bias else (None, None)
        output, h, c = lstm_layer(
            input, h, c, self.weight_ih_l0, self.weight_hh_l0, bias_ih, bias_hh
        )

        if not batched:
            # The states' batch axis, of size one, doubles as their axis of layers.
            return output.squeeze(1), (h, c)
        if self.batch_first:
            output = output.transpose(0, 1)
        return output, (h.unsqueeze(0), c.unsqueeze(0))

    def _check_sequence(self, input: Tensor) -> None:
        steps, _, features = input.shape
        if input.dtype != self.weight_ih_l0.dtype:
            raise ValueError(
                f"LSTM: the input is {input.dtype} but the weights are {self.weight_ih_l0.dtype}; "
                "convert one of them with .to()"
            )
        if features != self.input_size:
            raise RuntimeError(
                f"LSTM: the input has {features} features but input_size is {self.input_size}"
            )
        if steps == 0:
            raise RuntimeError("LSTM: the sequence is empty")

    def _initial_state(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None, batched: bool
    ) -> tuple[Tensor, Tensor]:
        """Return `h` and `c` as `(N, hidden_size)`, for `input` of `(T, N, input_size)`."""
        shape = (input.shape[1], self.hidden_size)
        if hx is None:
            blank = zeros(shape, device=input.device, dtype=input.dtype)
            return blank, blank
        if len(hx) != 2:
            raise RuntimeError("LSTM: the initial state must be a pair (h0, c0)")
        h, c = hx
        expected = (1, *shape) if batched else shape
        for name, state in (("h0", h), ("c0", c)):
            if state.shape != expected or state.dtype != input.dtype:
                raise RuntimeError(
                    f"LSTM: {name} must be {expected} of {input.dtype}, "
                    f"not {tuple(state.shape)} of {state.dtype}"
                )
        return (h.squeeze(0), c.squeeze(0)) if batched else (h, c)

    def extra_repr(self) -> str:
        changed = changed_settings(self, bias=True, batch_first=False, dropout=0)
        return ", ".join([f"{self.input_size}, {self.hidden_size}", *changed])
