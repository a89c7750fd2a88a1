"""The six reference workloads. Importing this module imports neither framework.

Example::

    workload = WORKLOADS["cnn"]
    model = workload.model(torch)
    step = training_step(torch, model, workload.optimizer(torch, model.parameters()))
    for x, y in workload.batches(5):
        print(step(torch.from_numpy(x), torch.from_numpy(y)).item())
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import models
from benchmarks.modes import Plain

Batch = tuple[np.ndarray, np.ndarray]
Step = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Workload:
    """A model with its optimizer and the form of its batches."""

    name: str
    model: Callable[[ModuleType], Any]
    input_shape: tuple[int, ...]
    classes: int
    optimizer_name: str = "SGD"
    optimizer_options: Mapping[str, Any] = field(default_factory=dict)
    flops: int | None = None
    """The arithmetic of one step's matrix products and convolutions, forward and backward."""
    vocabulary: int | None = None
    """Inputs are ids below this number; without it, they are normally distributed floats."""
    has_pixels: bool = False
    """Floats are instead uniform between 0 and 1."""
    label_per_token: bool = False
    loop: Callable[["Workload", Plain], Step] | None = None
    """Builds a step that is not the usual one of a classifier."""
    is_capturable: bool = True
    is_compilable: bool = True
    """Whether `torch.compile` gets through it in minutes."""

    def step(self, mode: Plain) -> Step:
        """Build the model and return `step(x, y)`, whose result the caller reads."""
        return (self.loop or _classifier_loop)(self, mode)

    def optimizer(self, framework: ModuleType, parameters: Iterable[Any]) -> Any:
        """Build the optimizer over parameters or parameter groups."""
        return getattr(framework.optim, self.optimizer_name)(parameters, **self.optimizer_options)

    def batches(
        self, count: int, *, seed: int = 0, shape: tuple[int, ...] | None = None
    ) -> list[Batch]:
        """Draw `count` pairs of inputs and labels; `shape` sets another batch size or length."""
        rng = np.random.default_rng(seed)
        return [self._draw(rng, shape or self.input_shape) for _ in range(count)]

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Batch:
        if self.vocabulary is None:
            inputs = (rng.random if self.has_pixels else rng.standard_normal)(shape, np.float32)
        else:
            inputs = rng.integers(self.vocabulary, size=shape)
        return inputs, rng.integers(self.classes, size=shape if self.label_per_token else shape[0])


def loss_function(framework: ModuleType, model: Any) -> Step:
    """Return `loss(x, y)`: the mean cross-entropy over rows, or over tokens."""
    cross_entropy = framework.nn.functional.cross_entropy

    def loss(x: Any, y: Any) -> Any:
        logits = model(x)
        if logits.dim() == 3:
            logits, y = logits.flatten(0, 1), y.flatten()
        return cross_entropy(logits, y)

    return loss


def training_step(framework: ModuleType, model: Any, optimizer: Any) -> Step:
    """Return `step(x, y)`, which updates the model and returns the loss as a tensor."""
    return minimising_step(loss_function(framework, model), optimizer)


def minimising_step(loss_of: Step, optimizer: Any) -> Step:
    """Return `step(x, y)`, which takes one optimizer step on `loss_of(x, y)`."""

    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = loss_of(x, y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def _classifier_loop(workload: Workload, mode: Plain) -> Step:
    framework = mode.framework
    model = mode.place(workload.model(framework))
    optimizer = workload.optimizer(framework, mode.parameters(model))
    step = minimising_step(mode.forward(loss_function(framework, model)), optimizer)
    if len(workload.input_shape) != 4:
        return step
    return lambda x, y: step(mode.images(x), y)


def _flops(rows: int, *, first: int = 0, rest: int) -> int:
    """Count a step's arithmetic from the forward multiply-adds of one row.

    Backward repeats every product twice, except in a `first` layer that reads the data itself:
    nothing needs the gradient of its input.
    """
    return 2 * rows * (2 * first + 3 * rest)


def _resnet_stage(side: int, inputs: int, outputs: int) -> int:
    projection = inputs * outputs if inputs != outputs else 0
    return side * side * (9 * inputs * outputs + 5 * 9 * outputs * outputs + projection)


# Four projections and the MLP, then attention's two products over the unmasked half of the keys.
_GPT_LAYER = 12 * 128 * 128 + 2 * 64 * 128
_RESNET_STAGES = _resnet_stage(32, 16, 16) + _resnet_stage(16, 16, 32) + _resnet_stage(8, 32, 64)

WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for workload in (
        Workload(
            name="mlp",
            model=models.mlp,
            optimizer_name="Adam",
            optimizer_options={"lr": 1e-3},
            input_shape=(64, 784),
            classes=10,
            flops=_flops(64, first=784 * 256, rest=256 * 128 + 128 * 10),
        ),
        Workload(
            name="cnn",
            model=models.cnn,
            optimizer_name="Adam",
            optimizer_options={"lr": 1e-3},
            input_shape=(64, 1, 28, 28),
            classes=10,
            flops=_flops(
                64, first=28 * 28 * 9 * 32, rest=14 * 14 * 9 * 32 * 64 + 3136 * 128 + 128 * 10
            ),
        ),
        Workload(
            name="resnet20",
            model=models.resnet20,
            optimizer_name="SGD",
            optimizer_options={"lr": 0.01, "momentum": 0.9},
            input_shape=(64, 3, 32, 32),
            classes=10,
            flops=_flops(64, first=32 * 32 * 9 * 3 * 16, rest=_RESNET_STAGES + 64 * 10),
        ),
        Workload(
            name="gpt",
            model=models.gpt,
            optimizer_name="AdamW",
            optimizer_options={"lr": 1e-3},
            input_shape=(16, 128),
            classes=256,
            flops=_flops(16 * 128, rest=4 * _GPT_LAYER + 128 * 256),
            vocabulary=256,
            label_per_token=True,
        ),
        Workload(
            name="lstm",
            model=models.lstm,
            optimizer_name="Adam",
            optimizer_options={"lr": 1e-3},
            input_shape=(32, 64),
            classes=96,
            flops=_flops(32 * 64, rest=4 * 256 * (64 + 256) + 256 * 96),
            vocabulary=96,
            label_per_token=True,
        ),
        Workload(
            name="recsys",
            model=models.recsys,
            optimizer_name="Adagrad",
            optimizer_options={"lr": 0.01},
            input_shape=(512, 26),
            classes=2,
            flops=_flops(512, rest=416 * 128 + 128 * 2),
            vocabulary=1_000_000,
        ),
    )
}
