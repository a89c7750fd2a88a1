"""Write a trained model in a form that other programs read."""

from __future__ import annotations

from pathlib import Path

from rushlight import io, onnx, serialization
from rushlight.tensor import Tensor
from rushlight.train._errors import JobError
from rushlight.train._predicting import without_targets
from rushlight.train._setup import Setup

_SUFFIXES = (".onnx", ".safetensors", ".pt", ".pth")


def export(setup: Setup, path: Path) -> None:
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise JobError(f"--output: {path.name} must end in one of {', '.join(_SUFFIXES)}")
    if suffix == ".onnx":
        _to_onnx(setup, path)
    elif suffix == ".safetensors":
        io.write(path, setup.model.state_dict(), metadata={"format": "pt"})
    else:
        serialization.save(setup.model.cpu().state_dict(), path)


def _to_onnx(setup: Setup, path: Path) -> None:
    """The first axis of every input stays free."""
    (inputs,) = without_targets([setup.first_batch()])
    if not isinstance(inputs, list | tuple) or not all(isinstance(x, Tensor) for x in inputs):
        raise JobError("ONNX needs batches that are the model's inputs followed by the target")
    names = ["input"] if len(inputs) == 1 else [f"input_{n}" for n in range(len(inputs))]
    with setup.evaluating() as model:
        onnx.export(
            model,
            tuple(inputs),
            path,
            input_names=names,
            output_names=["output"],
            dynamic_axes={name: {0: "batch"} for name in names},
        )
