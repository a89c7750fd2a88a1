"""An exported model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from rushlight import trees
from rushlight.graph.primitive import Array
from rushlight.io._atomic import replacing
from rushlight.tensor import Tensor, dispatch, factories

if TYPE_CHECKING:
    from onnx import ModelProto


class ONNXProgram:
    """What `export` returns. Calling it runs the model in ONNX Runtime, on the CPU."""

    def __init__(self, model_proto: ModelProto, argument_names: Sequence[str]) -> None:
        self.model_proto, self._argument_names = model_proto, argument_names
        self._session: Any = None

    def save(self, destination: str | os.PathLike[str] | BinaryIO) -> None:
        """A file is replaced whole or not at all."""
        contents = self.model_proto.SerializeToString()
        if isinstance(destination, str | os.PathLike):
            with replacing(destination) as file:
                file.write(contents)
        else:
            destination.write(contents)

    def optimize(self) -> None:
        """Does nothing: dead nodes are gone already, and runtimes fold constants as they load."""

    def __call__(self, *args: Any, **kwargs: Any) -> Sequence[Tensor]:
        later = self._argument_names[len(args) :]
        if unknown := [name for name in kwargs if name not in later]:
            raise TypeError(f"the model's further arguments are {later}, not {unknown}")
        leaves = trees.leaves_of((args, [kwargs.get(name) for name in later]))
        arrays = [dispatch.peek(each).copy() for each in leaves if isinstance(each, Tensor)]
        return tuple(map(factories.tensor, self._run(arrays)))

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        if self._session is None:
            try:
                import onnxruntime  # type: ignore[import-untyped]
            except ImportError as error:
                raise ModuleNotFoundError(
                    "running an ONNX model needs ONNX Runtime: pip install onnxruntime"
                ) from error
            contents = self.model_proto.SerializeToString()
            self._session = onnxruntime.InferenceSession(contents, None, ["CPUExecutionProvider"])
        names = [each.name for each in self._session.get_inputs()]
        if len(names) != len(arrays):
            raise TypeError(f"the model takes the tensors {names}, but was given {len(arrays)}")
        return list(self._session.run(None, dict(zip(names, arrays, strict=True))))
