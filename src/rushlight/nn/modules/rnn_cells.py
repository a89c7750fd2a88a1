"""One step of a recurrent layer."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rushlight.dtypes import dtype as DType
from rushlight.nn import _recurrent, init
from rushlight.nn._arguments import DeviceLike, changed_settings
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.tensor import Tensor, empty

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]


class RNNCellBase(Module):
    """Maps `(N, input_size)` and a state of `(N, hidden_size)` to the next state.

    The state defaults to zeros. Unbatched input leaves out `N`.
    """

    bias_ih: Parameter
    bias_hh: Parameter

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias

        def per_gate(*columns: int) -> Parameter:
            shape = (num_chunks * hidden_size, *columns)
            return Parameter(empty(shape, device=device, dtype=dtype))

        self.weight_ih = per_gate(input_size)
        self.weight_hh = per_gate(hidden_size)
        self.register_parameter("bias_ih", per_gate() if bias else None)
        self.register_parameter("bias_hh", per_gate() if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial values."""
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _step(self, mode: str, input: Tensor, states: Sequence[Tensor | None]) -> Sequence[Tensor]:
        for each in (input, *states):
            if each is not None and each.ndim not in (1, 2):
                raise ValueError(
                    f"{type(self).__name__}: operands must be 1D or 2D, not {tuple(each.shape)}"
                )
        if input.ndim == 1:
            rows = [None if each is None else each.unsqueeze(0) for each in states]
            return [each.squeeze(0) for each in self._step(mode, input.unsqueeze(0), rows)]
        given = [input.new_zeros(len(input), self.hidden_size) if x is None else x for x in states]
        biases = (self.bias_ih, self.bias_hh) if self.bias else ()
        return _recurrent.step(mode, input, given, (self.weight_ih, self.weight_hh, *biases))

    def extra_repr(self) -> str:
        activation = getattr(self, "nonlinearity", "tanh")
        changed = changed_settings(self, bias=True)
        changed += [] if activation == "tanh" else [f"nonlinearity={activation}"]
        return ", ".join([f"{self.input_size}, {self.hidden_size}", *changed])


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"RNNCell: {self.nonlinearity!r} is neither 'tanh' nor 'relu'")
        return self._step(f"RNN_{self.nonlinearity.upper()}", input, [hx])[0]


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step("GRU", input, [hx])[0]


class LSTMCell(RNNCellBase):
    """One step of `LSTM`. Its state is a pair `(h, c)`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        if hx is not None and (isinstance(hx, Tensor) or len(hx) != 2):
            kind = TypeError if isinstance(hx, Tensor) else RuntimeError
            raise kind("LSTMCell: the state must be a pair (h, c)")
        h, c = self._step("LSTM", input, hx or (None, None))
        return h, c
