"""A transformer language model of the bytes in a text file."""

from __future__ import annotations

from typing import Any, ClassVar

from rushlight import nn, optim
from rushlight.nn import functional as F
from rushlight.tensor import Tensor, assembling, factories
from rushlight.train._recipes import _arguments
from rushlight.train._recipes._text_job import VOCABULARY, TextJob

#: One layer's keys and values, each of shape (batch, heads, length, width / heads).
Memory = list[Tensor]


class Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, memory: Memory | None = None) -> Any:
        """`memory` is brought up to date. If it holds anything, `x` is the one next position."""
        query, key, value = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in self.qkv(self.attention_norm(x)).chunk(3, 2)
        )
        if memory:
            key, value = assembling.cat([memory[0], key], 2), assembling.cat([memory[1], value], 2)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=not memory)
        if memory is not None:
            memory[:] = key, value
        x = x + self.dropout(self.project(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.mlp(self.mlp_norm(x)))


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, heads: int, context: int, dropout: float) -> None:
        super().__init__()
        self.context = context
        self.tokens = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Embedding(context, width)
        self.blocks = nn.ModuleList([Block(width, heads, dropout) for _ in range(layers)])
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY)
        for table in self.tokens, self.positions:
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, tokens: Tensor, start: int = 0, memories: list[Memory] | None = None) -> Any:
        places = factories.arange(start, start + tokens.shape[1], device=tokens.device)
        x = self.tokens(tokens.long()) + self.positions(places)
        for number, block in enumerate(self.blocks):
            x = block(x, memories[number] if memories else None)
        return self.head(self.norm(x))

    def step(self, tokens: Tensor, cache: Any) -> tuple[Tensor, Any]:
        """The cache holds the tokens in view, and each layer's memory of them."""
        if cache is None:
            return self._afresh(tokens[:, -self.context :])
        earlier, memories = cache
        in_view = assembling.cat([earlier, tokens], 1)
        if in_view.shape[1] > self.context:
            # Positions are absolute, so a shifted view spoils every key. Dropping a quarter at
            # once makes that rare.
            return self._afresh(in_view[:, -(self.context - self.context // 4) :])
        return self(tokens, earlier.shape[1], memories), (in_view, memories)

    def _afresh(self, tokens: Tensor) -> tuple[Tensor, Any]:
        memories: list[Memory] = [[] for _ in self.blocks]
        return self(tokens, 0, memories), (tokens, memories)


class Gpt(TextJob):
    defaults: ClassVar = {
        "capture": True,
        "num_passes": 5,
        "batch_size": 16,
        "learning_rate_schedule": "linear",
        "warmup": 0.05,
        "validation_split": 0.1,
    }
    cache_axis = 0

    def __init__(
        self,
        *,
        width: int = 128,
        layers: int = 4,
        heads: int = 4,
        context: int = 128,
        dropout: float = 0.0,
        encoding: str = "",
    ) -> None:
        super().__init__(context, dropout, encoding)
        self._width = _arguments.whole("width", width, 2, 8192)
        self._layers = _arguments.whole("layers", layers, 1, 64)
        self._heads = _arguments.whole("heads", heads, 1, 128)
        _arguments.require("width", width, width % heads == 0, f"a multiple of the {heads} heads")
        _arguments.require_parameters(12 * width * width * layers)

    def model(self) -> nn.Module:
        return Transformer(self._width, self._layers, self._heads, self.context, self.dropout)

    def optimizer(self, model: nn.Module) -> optim.Optimizer:
        # A wider layer sums more terms, so each must move less.
        rate = 4e-3 * min(1, 128 / self._width)
        return optim.AdamW(model.parameters(), lr=rate, betas=(0.9, 0.95))
