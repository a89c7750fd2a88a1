"""A graph attention network over a list of edges, on a random graph of the size of Cora."""

from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.workloads import Workload

_NODES, _LINKS, _FEATURES, _CLASSES = 2708, 5278, 1433, 7
_DROPOUT = 0.6


def _graph() -> tuple[np.ndarray, np.ndarray]:
    """Bags of some 18 words, and edges that go both ways and from each node to itself."""
    rng = np.random.default_rng(0)
    features = np.zeros((_NODES, _FEATURES), np.float32)
    np.put_along_axis(features, rng.integers(_FEATURES, size=(_NODES, 18)), 1 / 18, axis=1)
    links, loops = rng.integers(_NODES, size=(2, _LINKS)), np.tile(np.arange(_NODES), (2, 1))
    return features, np.concatenate([links, links[::-1], loops], axis=1)


def _gat(framework: ModuleType) -> Any:
    """(batch,) ids of labelled nodes -> (batch, 7), computed on the whole graph."""
    nn, functional = framework.nn, framework.nn.functional

    class Attention(nn.Module):
        def __init__(self, inputs: int, heads: int, width: int) -> None:
            super().__init__()
            self.project = nn.Linear(inputs, heads * width, bias=False)
            self.as_source = nn.Parameter(0.1 * framework.randn(heads, width))
            self.as_target = nn.Parameter(0.1 * framework.randn(heads, width))
            self.dropout = nn.Dropout(_DROPOUT)

        def forward(self, x: Any, edges: Any) -> Any:
            source, target = edges[0], edges[1]
            x = self.project(self.dropout(x)).view(len(x), *self.as_source.shape)
            sent, received = (x * self.as_source).sum(-1), (x * self.as_target).sum(-1)
            scores = functional.leaky_relu(sent[source] + received[target], 0.2)
            weights = (scores - scores.detach().max()).exp()
            totals = framework.zeros_like(sent).index_add_(0, target, weights)
            weights = self.dropout(weights / (totals[target] + 1e-16))
            messages = x[source] * weights.unsqueeze(-1)
            return framework.zeros_like(x).index_add_(0, target, messages).flatten(1)

    class GAT(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            features, edges = _graph()
            self.register_buffer("features", framework.tensor(features))
            self.register_buffer("edges", framework.tensor(edges))
            self.first = Attention(_FEATURES, heads=8, width=8)
            self.second = Attention(64, heads=1, width=_CLASSES)

        def forward(self, nodes: Any) -> Any:
            hidden = functional.elu(self.first(self.features, self.edges))
            return self.second(hidden, self.edges)[nodes]

    return GAT()


GAT = Workload(
    name="gat",
    model=_gat,
    optimizer_name="Adam",
    optimizer_options={"lr": 5e-3, "weight_decay": 5e-4},
    input_shape=(140,),
    classes=_CLASSES,
    vocabulary=_NODES,
)
