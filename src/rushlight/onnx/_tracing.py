"""Run a model's Python on inputs of given shapes, compute nothing, and keep the steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from rushlight import dtypes, trees
from rushlight.capture.tracer import Tracer
from rushlight.engine.flush import SOFT_BYTES, array_of, synchronize
from rushlight.engine.node import Node, abandon, local, placed
from rushlight.engine.trace import traces
from rushlight.errors import CaptureError, user_line
from rushlight.graph import elementwise, views
from rushlight.graph.control import GUARD
from rushlight.graph.placement import PLACE
from rushlight.graph.primitive import Shape, Sizes
from rushlight.graph.sources import EXTENT, SCALAR
from rushlight.onnx._errors import OnnxExporterError
from rushlight.onnx._steps import ARGUMENT, CONSTANT, Constant, Step, Trace
from rushlight.tensor import Tensor, dispatch, factories

_IDENTITIES = elementwise.copy, PLACE, views.ROW_MAJOR


class _Tracer(Tracer):
    """It also puts the modules back as they were, so that no trace sees another's caches."""

    def __init__(self) -> None:
        super().__init__(())
        self._contents: dict[int, tuple[Any, Any]] = {}

    def calls(self, module: Any) -> None:
        super().calls(module)
        self.watches(module._buffers)

    def unreadable(self) -> Exception:
        return OnnxExporterError(
            f"onnx.export: {user_line()} needs the value of a tensor, so the file would hold only "
            "what happens for this input; compute with tensors instead, as where() does for an if"
        )

    def watches(self, *containers: dict[Any, Any] | list[Any]) -> None:
        for each in containers:
            if id(each) not in self._contents:
                self._contents[id(each)] = each, each.copy()

    def restore(self) -> None:
        super().restore()
        for container, contents in self._contents.values():
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(contents)


def is_in_onnx_export() -> bool:
    return dispatch.is_tracing() and any(isinstance(each, _Tracer) for each in traces)


class Subject:
    """A function of tensors, with an example of each."""

    def __init__(self, function: Callable[[list[Tensor]], Any], examples: list[Tensor]) -> None:
        self.function, self.examples = function, examples
        #: Whether it writes to a tensor that was there before the call.
        self.has_state = False

    def trace(self, shapes: Sequence[Shape]) -> Trace:
        synchronize()
        tracer, recording = _Tracer(), local.recording
        outcome: Trace | Exception
        with tracer.installed():
            try:
                outcome = self._record(tracer, shapes)
            except Exception as error:  # the tracer would run what was recorded, however large
                outcome = error
        self.has_state |= bool(tracer.written())
        tracer.restore()
        # Hooks and caches may have kept tensors. They get their values, unless that is costly.
        nodes = recording.nodes
        is_costly = recording.nbytes > SOFT_BYTES and list(shapes) != self.shapes
        if is_costly or isinstance(outcome, Exception):
            abandon(nodes, OnnxExporterError("it was made while onnx.export tried out a size"))
            nodes.clear()
        nodes[:] = [each for each in nodes if each.signature.op is not GUARD]
        synchronize()
        if isinstance(outcome, CaptureError):
            raise OnnxExporterError(
                f"onnx.export: the model cannot be traced: {outcome}"
            ) from outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    @property
    def shapes(self) -> list[Shape]:
        return [each._shape for each in self.examples]

    def _record(self, tracer: Tracer, shapes: Sequence[Shape]) -> Trace:
        inputs = list(map(_stand_in, self.examples, shapes))
        tensors = [
            dispatch.wrap(node).requires_grad_(example.requires_grad)
            for node, example in zip(inputs, self.examples, strict=True)
        ]
        outputs = [dispatch.read(each) for each in _tensors_in(self.function(tensors))]
        return _linearized(tracer, inputs, outputs)


def _stand_in(example: Tensor, shape: Shape) -> Any:
    node = dispatch.read(example)
    return elementwise.copy(
        node if shape == node.shape else placed(node.zeros(shape), node.kind.device)
    )


def _tensors_in(result: Any) -> list[Tensor]:
    """The outputs in a model's result. Numbers count, and None does not."""
    leaves = trees.leaves_of(result)
    for each in leaves:
        if not isinstance(each, Tensor | int | float | None):
            raise OnnxExporterError(
                f"onnx.export: the model returns a {type(each).__name__}; it may return tensors, "
                "numbers and None, in tuples, lists and dicts"
            )
    found = [x if isinstance(x, Tensor) else factories.tensor(x) for x in leaves if x is not None]
    if not found:
        raise OnnxExporterError("onnx.export: the model returns no tensor")
    return found


def _linearized(tracer: Tracer, inputs: list[Node], outputs: list[Node]) -> Trace:
    steps = [Step(ARGUMENT, (n, x.dtype, Sizes(x.shape))) for n, x in enumerate(inputs)]
    numbers = {node: n for n, node in enumerate(inputs)}
    storages = {slot.entry: storage for storage, slot in tracer.slots.items()}
    # Where a generator stands is of no concern to the file, which draws its own numbers.
    counters = {node for feed in tracer.feeds if feed.advances for node in feed.nodes}

    def add(step: Step) -> int:
        steps.append(step)
        return len(steps) - 1

    def number(value: Any, dtype: dtypes.dtype) -> int:
        # There is one NaN, so that equal steps compare equal.
        value = math.nan if value != value else value
        return add(Step(EXTENT, (dtype, Sizes((value,)))))

    def source(node: Node) -> int:
        if node.signature.op is SCALAR:
            return number(0 if node in counters else node.data, node.dtype)
        if node in storages:
            return add(Step(CONSTANT, Constant(storages[node], node)))
        array = array_of(node)
        if array.size == 1 and not node.dtype.is_complex:
            return add(Step(views.RESHAPE, Sizes(node.shape), (number(array.item(), node.dtype),)))
        return add(Step(CONSTANT, Constant((node.type, array.tobytes()), node)))

    def visit(node: Node) -> int:
        if node not in numbers:
            numbers[node] = source(node)
        return numbers[node]

    needed = set(outputs)
    for node in reversed(local.recording.nodes):
        if node in needed and node not in numbers:
            needed.update(node.operands)
    for node in local.recording.nodes:
        if node in needed and node not in numbers:
            op, operands = node.signature.op, tuple(map(visit, node.operands))
            is_identity = op in _IDENTITIES
            numbers[node] = (
                operands[0] if is_identity else add(Step(op, node.signature.attrs, operands))
            )
    return Trace(steps, tuple(map(visit, outputs)))
