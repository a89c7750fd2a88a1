"""What a job tells the trainer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from rushlight import io, optim
from rushlight.nn import Module, functional as F
from rushlight.tensor import Tensor, metadata
from rushlight.train._errors import JobError


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where the data is, and the flags that bear on how it is read."""

    path: Path | None = None
    #: The column to predict.
    target: str | None = None
    #: The share of the training data to hold out. The trainer does that, unless the job has.
    validation_split: float = 0.0
    seed: int = 0
    #: Of all workers together.
    batch_size: int = 1
    #: Batches will not be shuffled, and row i of each should go on where the last one's stopped.
    in_order: bool = False
    #: Shows the user a line.
    report: Callable[[str], None] = print


class Data(NamedTuple):
    """Each part is a dataset, a `DataLoader`, or a tuple of tensors with a row for each sample."""

    train: Any
    validation: Any = None
    test: Any = None


@dataclass(frozen=True, kw_only=True)
class Generation:
    """What `generate` was asked for. A `beam_size` above 1 asks for a search and not a sample."""

    prompt: str = ""
    length: int = 200
    beam_size: int = 1
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None


class Job:
    """Subclass this, and define at least `data` and `model`.

    The constructor's arguments come from `--config-args`. A batch is by default the model's inputs
    followed by the target.
    """

    #: The job's own defaults for the trainer's flags, such as `{"batch_size": 32}`.
    defaults: ClassVar[Mapping[str, Any]] = {}
    #: The metrics that are better when higher. All others are better when lower.
    maximized: ClassVar[Sequence[str]] = ("accuracy",)
    #: A classifier's names for its outputs, which `predict` writes.
    classes: Sequence[Any] | None = None

    # Training

    def data(self, source: Source) -> Data:
        """Called before `model`, so it may learn what that needs, such as a vocabulary."""
        raise JobError(f"{type(self).__name__} must define data(self, source)")

    def model(self) -> Module:
        raise JobError(f"{type(self).__name__} must define model(self)")

    def optimizer(self, model: Module) -> optim.Optimizer | Sequence[optim.Optimizer]:
        """One or several. By default, Adam."""
        return optim.Adam(model.parameters())

    def schedulers(self, optimizers: Sequence[optim.Optimizer]) -> Sequence[Any]:
        """They are stepped after every update."""
        return ()

    def loss(self, output: Any, target: Any) -> Tensor:
        """A mean over the batch. By default, cross-entropy."""
        return F.cross_entropy(output, target)

    def metrics(self, output: Any, target: Any) -> Mapping[str, Tensor]:
        """More means over the batch."""
        return {}

    def forward(self, model: Module, batch: Any) -> Mapping[str, Any]:
        """The batch's `"loss"` and metrics."""
        if not isinstance(batch, list | tuple) or len(batch) < 2:
            raise JobError(
                "a batch must be the model's inputs followed by the target, unless the job "
                f"defines forward(self, model, batch); this is a {type(batch).__name__}"
            )
        *inputs, target = batch
        output = model(*inputs)
        return {"loss": self.loss(output, target), **self.metrics(output, target)}

    def count(self, batch: Any) -> int | None:
        """How many items the batch's means are over, if that is not its number of samples."""
        return None

    def step(
        self, model: Module, optimizers: Sequence[optim.Optimizer], batch: Any
    ) -> Mapping[str, Any]:
        """Define this to zero the gradients, run backward and update. It returns as `forward`."""
        raise NotImplementedError

    def summarize(self, means: Mapping[str, float]) -> Mapping[str, float]:
        """The metrics to report, from their means over many batches: a root, say."""
        return means

    def layer_devices(self) -> Mapping[str, str]:
        """For `--parallel-nn`: the device of each layer whose name matches a pattern."""
        return {}

    # What is kept with the weights

    def state_dict(self) -> dict[str, Any]:
        """What `data` has learnt: numbers, text and tensors, in lists, tuples and dicts."""
        return {} if self.classes is None else {"classes": list(self.classes)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Called first of all when there is a checkpoint. Afterwards `data` may not be called."""
        if self.classes is None:
            self.classes = state.get("classes")

    def retained(self, state: Mapping[str, Any], renewed: Mapping[str, bool]) -> Mapping[str, Any]:
        """For `--reinit`: the part of a checkpoint's `state` that its remaining weights depend on.

        `renewed` says for each key of the model's `state_dict` whether it starts from new values.
        By default all is kept, but that a new last layer has None for its classes.
        """
        has_new_classes = "classes" in state and [*renewed.values()][-1]
        return {**state, "classes": None} if has_new_classes else state

    # Using a trained model

    def examples(self, source: Source) -> Any:
        """Samples with targets, for `test --data` and `--test-data`."""
        data = self.data(source)
        return data.train if data.test is None else data.test

    def inputs(self, source: Source) -> Any:
        """Samples without targets, for `predict --data`. By default, the rows of an array."""
        assert source.path is not None
        rows = io.read(source.path)
        if not isinstance(rows, Tensor):
            raise JobError(f"{source.path}: expected one array, with a row for each sample")
        return (rows.to(metadata.get_default_dtype()) if rows.is_floating_point() else rows,)

    def predict(
        self, model: Module, inputs: Sequence[Any], top_k: int
    ) -> Mapping[str, Sequence[Any]]:
        """Named columns, with a cell for each sample: the best classes, or else the outputs."""
        output = model(*inputs)
        if self.classes is None and top_k == 1:
            columns = output.reshape(len(output), -1).T.tolist()
            if len(columns) == 1:
                return {"prediction": columns[0]}
            return {f"output_{n}": each for n, each in enumerate(columns)}
        names = range(output.shape[1]) if self.classes is None else self.classes
        chances, numbers = output.softmax(1).topk(min(top_k, len(names)), 1)
        table: dict[str, Sequence[Any]] = {}
        for rank in range(numbers.shape[1]):
            suffix = f"_{rank + 1}" if rank else ""
            table[f"prediction{suffix}"] = [names[each] for each in numbers[:, rank].tolist()]
            table[f"probability{suffix}"] = [round(each, 6) for each in chances[:, rank].tolist()]
        return table

    def generate(self, model: Module, request: Generation) -> Sequence[str]:
        """Texts, the best first."""
        raise JobError(f"{type(self).__name__} does not define generate(self, model, request)")
