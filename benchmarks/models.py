"""The reference models, each built from the framework module (`torch` or `rushlight`) given.

Classes are defined inside their builders because their base class belongs to that framework.
"""

from types import ModuleType
from typing import Any


def mlp(framework: ModuleType) -> Any:
    """(batch, 784) -> (batch, 10)."""
    nn = framework.nn
    return nn.Sequential(
        nn.Linear(784, 256),
        nn.ReLU(),
        nn.Linear(256, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def cnn(framework: ModuleType) -> Any:
    """(batch, 1, 28, 28) -> (batch, 10)."""
    nn = framework.nn
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(64 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def resnet20(framework: ModuleType, blocks: int = 3) -> Any:
    """(batch, 3, 32, 32) -> (batch, 10)."""
    nn, functional = framework.nn, framework.nn.functional

    def conv_norm(inputs: int, outputs: int, window: int, stride: int = 1) -> Any:
        return nn.Sequential(
            nn.Conv2d(inputs, outputs, window, stride=stride, padding=window // 2, bias=False),
            nn.BatchNorm2d(outputs),
        )

    class Block(nn.Module):
        def __init__(self, inputs: int, outputs: int, stride: int) -> None:
            super().__init__()
            self.first = conv_norm(inputs, outputs, 3, stride)
            self.second = conv_norm(outputs, outputs, 3)
            self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

        def forward(self, x: Any) -> Any:
            residual = self.second(functional.relu(self.first(x)))
            return functional.relu(residual + self.shortcut(x))

    def stage(inputs: int, outputs: int, stride: int) -> Any:
        first = Block(inputs, outputs, stride)
        return nn.Sequential(first, *(Block(outputs, outputs, 1) for _ in range(blocks - 1)))

    return nn.Sequential(
        conv_norm(3, 16, 3),
        nn.ReLU(),
        stage(16, 16, stride=1),
        stage(16, 32, stride=2),
        stage(32, 64, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


def gpt(framework: ModuleType, layers: int = 4) -> Any:
    """(batch, length) token ids -> (batch, length, 256), for any length up to 128."""
    nn, functional = framework.nn, framework.nn.functional
    vocabulary, max_length, width, heads = 256, 128, 128, 4

    class Attention(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.qkv = nn.Linear(width, 3 * width)
            self.project = nn.Linear(width, width)

        def forward(self, x: Any) -> Any:
            batch, length, _ = x.shape
            query, key, value = (
                part.view(batch, length, heads, width // heads).transpose(1, 2)
                for part in self.qkv(x).split(width, dim=2)
            )
            mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
            return self.project(mixed.transpose(1, 2).reshape(batch, length, width))

    class Block(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.attention_norm = nn.LayerNorm(width)
            self.attention = Attention()
            self.mlp_norm = nn.LayerNorm(width)
            self.mlp = nn.Sequential(
                nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
            )

        def forward(self, x: Any) -> Any:
            x = x + self.attention(self.attention_norm(x))
            return x + self.mlp(self.mlp_norm(x))

    class GPT(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.tokens = nn.Embedding(vocabulary, width)
            self.positions = nn.Embedding(max_length, width)
            self.blocks = nn.ModuleList([Block() for _ in range(layers)])
            self.norm = nn.LayerNorm(width)
            self.head = nn.Linear(width, vocabulary)

        def forward(self, ids: Any) -> Any:
            x = self.tokens(ids) + self.positions(framework.arange(ids.shape[1], device=ids.device))
            for block in self.blocks:
                x = block(x)
            return self.head(self.norm(x))

    return GPT()


def lstm(framework: ModuleType) -> Any:
    """(batch, length) character ids -> (batch, length, 96)."""
    nn = framework.nn

    class CharacterModel(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(96, 64)
            self.lstm = nn.LSTM(64, 256, batch_first=True)
            self.head = nn.Linear(256, 96)

        def forward(self, ids: Any) -> Any:
            states, _ = self.lstm(self.embedding(ids))
            return self.head(states)

    return CharacterModel()


def recsys(framework: ModuleType) -> Any:
    """(batch, 26) ids below a million -> (batch, 2)."""
    nn = framework.nn
    return nn.Sequential(
        nn.Embedding(1_000_000, 16, sparse=True),
        nn.Flatten(),
        nn.Linear(26 * 16, 128),
        nn.ReLU(),
        nn.Linear(128, 2),
    )
