"""Two workloads whose Python drives many small ops: a network over trees, and an unrolled cell."""

import random
from types import ModuleType
from typing import Any

from benchmarks.modes import Plain
from benchmarks.workloads import Step, Workload, minimising_step

_WORDS, _WIDTH, _SENTIMENTS, _LONGEST = 2_000, 32, 5, 40


def _tree_network(framework: ModuleType) -> Any:
    """(1, 40) word ids -> (1, 5). Each call parses a new random tree over 10 to 40 of them."""
    nn = framework.nn
    shapes = random.Random(0)

    class TreeNetwork(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.embedding = nn.Embedding(_WORDS, _WIDTH)
            self.combine = nn.Linear(2 * _WIDTH, _WIDTH)
            self.head = nn.Linear(_WIDTH, _SENTIMENTS)

        def encode(self, ids: Any, start: int, stop: int) -> Any:
            if stop - start == 1:
                return self.embedding(ids[:, start])
            middle = shapes.randrange(start + 1, stop)
            children = self.encode(ids, start, middle), self.encode(ids, middle, stop)
            return framework.tanh(self.combine(framework.cat(children, dim=1)))

        def forward(self, ids: Any) -> Any:
            return self.head(self.encode(ids, 0, shapes.randint(10, _LONGEST)))

    return TreeNetwork()


def _forecaster(framework: ModuleType) -> Any:
    """(batch, length) values -> (batch, length) forecasts, by an `LSTMCell` in a Python loop."""
    nn = framework.nn

    class Forecaster(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.cell = nn.LSTMCell(1, 51)
            self.head = nn.Linear(51, 1)

        def forward(self, series: Any) -> Any:
            state, forecasts = None, []
            for value in series.split(1, dim=1):
                state = self.cell(value, state)
                forecasts.append(self.head(state[0]))
            return framework.cat(forecasts, dim=1)

    return Forecaster()


def _forecasting_loop(workload: Workload, mode: Plain) -> Step:
    framework = mode.framework
    model = mode.place(workload.model(framework))

    def loss_of(series: Any, _: Any) -> Any:
        return framework.nn.functional.mse_loss(model(series[:, :-1]), series[:, 1:])

    optimizer = workload.optimizer(framework, mode.parameters(model))
    return minimising_step(mode.forward(loss_of), optimizer)


TREE = Workload(
    name="tree",
    model=_tree_network,
    optimizer_name="Adam",
    input_shape=(1, _LONGEST),
    classes=_SENTIMENTS,
    vocabulary=_WORDS,
    is_capturable=False,
    is_compilable=False,
)
UNROLLED = Workload(
    name="unrolled",
    model=_forecaster,
    optimizer_name="Adam",
    input_shape=(30, 1001),
    classes=1,
    loop=_forecasting_loop,
    is_compilable=False,
)
