"""A recurrent language model of the bytes in a text file."""

from __future__ import annotations

from typing import Any, ClassVar

from rushlight import nn, optim
from rushlight.tensor import Tensor
from rushlight.train._recipes import _arguments
from rushlight.train._recipes._text_job import VOCABULARY, TextJob

_EMBEDDING = 64


class Recurrent(nn.Module):
    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        between = dropout if layers > 1 else 0.0
        self.embedding = nn.Embedding(VOCABULARY, _EMBEDDING)
        self.lstm = nn.LSTM(_EMBEDDING, width, layers, batch_first=True, dropout=between)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(width, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.step(tokens, None)[0]

    def step(self, tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
        outputs, state = self.lstm(self.embedding(tokens.long()), state)
        return self.head(self.dropout(outputs)), state


class Lstm(TextJob):
    defaults: ClassVar = {
        "capture": True,
        "num_passes": 5,
        "batch_size": 32,
        "learning_rate_schedule": "linear",
        "clip_norm": 1.0,
        "validation_split": 0.1,
    }
    cache_axis = 1

    def __init__(
        self,
        *,
        width: int = 256,
        layers: int = 1,
        context: int = 64,
        dropout: float = 0.0,
        encoding: str = "",
    ) -> None:
        super().__init__(context, dropout, encoding)
        self._width = _arguments.whole("width", width, 1, 8192)
        self._layers = _arguments.whole("layers", layers, 1, 16)
        _arguments.require_parameters(8 * width * width * layers)

    def model(self) -> nn.Module:
        return Recurrent(self._width, self._layers, self.dropout)

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        return optim.Adam(model.parameters(), lr=1e-2)
