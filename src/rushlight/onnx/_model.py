"""Translate a trace, and wrap the graph as a checked ONNX model."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import onnx
import rushlight
from onnx import helper, numpy_helper
from rushlight import dtypes
from rushlight.graph.primitive import TensorType
from rushlight.onnx import _arithmetic, _axes, _layers, _loops, _movement
from rushlight.onnx._errors import OnnxExporterError
from rushlight.onnx._graph import Graph, Term, described, needed
from rushlight.onnx._sizes import AXIS, Size
from rushlight.onnx._steps import ARGUMENT, CONSTANT, Constant, Trace

#: A protocol buffer holds 2 GiB. Some of that is left for the nodes.
_MOST_BYTES = (1 << 31) - (1 << 24)
#: Before this version of the format, every initializer had to be an input.
_OLDEST_FORMAT = 4


class Interface(NamedTuple):
    inputs: list[str]
    outputs: list[str]
    output_specs: list[_axes.Spec]
    axes: list[_axes.Axis]
    #: The name of each parameter's and buffer's storage.
    weights: dict[Hashable, str]


def model_of(
    trace: Trace, interface: Interface, opset: int, with_weights: bool, weights_are_inputs: bool
) -> onnx.ModelProto:
    graph, inputs, outputs = _translated(trace, interface, opset)
    wanted = set(interface.outputs)
    nodes = needed(graph.scopes[0], wanted)
    arrays = {name: array for name, array in graph.initializers.items() if name in wanted}
    weights = {name: arrays.pop(name) for name in interface.weights.values() if name in arrays}
    stored = [*arrays.values(), *(weights.values() if with_weights else ())]
    if sum(each.nbytes for each in stored) > _MOST_BYTES:
        raise NotImplementedError("onnx.export: external_data, for over 2 GB, is not built yet")

    labels = _labels(interface, outputs)
    proto = helper.make_graph(
        nodes,
        "main",
        [_described(*pair, labels) for pair in zip(interface.inputs, inputs, strict=True)],
        [_described(*pair, labels) for pair in zip(interface.outputs, outputs, strict=True)],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    for name, array in weights.items():
        proto.input.append(described(name, TensorType(array.shape, dtypes.from_numpy(array.dtype))))
    opsets = [helper.make_opsetid("", opset)]
    model = helper.make_model(
        proto,
        opset_imports=opsets,
        ir_version=max(helper.find_min_ir_version_for(opsets), _OLDEST_FORMAT),
        producer_name="rushlight",
        producer_version=rushlight.__version__,
    )
    _check(model, opset)  # before the weights go in, since checking copies the model
    if with_weights:
        model.graph.initializer.extend(numpy_helper.from_array(x, n) for n, x in weights.items())
        if not weights_are_inputs:
            del model.graph.input[len(inputs) :]
    return model


def _translated(
    trace: Trace, interface: Interface, opset: int
) -> tuple[Graph, list[TensorType], list[TensorType]]:
    public = {*interface.inputs, *interface.outputs}
    if shared := public.intersection(interface.weights.values()):
        raise ValueError(
            f"onnx.export: {shared.pop()!r} is the name of a weight; choose other input_names "
            "and output_names"
        )
    inputs: list[TensorType] = []

    def argument(_: Graph, attrs: Any) -> str:
        inputs.append(TensorType(tuple(attrs[2]), attrs[1]))
        return interface.inputs[int(attrs[0])]

    def constant(graph: Graph, attrs: Constant) -> str:
        if (name := interface.weights.get(attrs.identity)) is None:
            return graph.constant(attrs.array)
        graph.initializers[name] = attrs.array
        return name

    rules = {ARGUMENT: argument, CONSTANT: constant}
    families = _arithmetic.RULES | _movement.RULES | _layers.RULES | _loops.RULES
    graph = Graph(opset, {**rules, **families}, {*public, *interface.weights.values()})
    graph.axes = [(interface.inputs[x.places[0][0]], x.places[0][1]) for x in interface.axes]
    results: list[Term] = trace.run(graph.apply)
    for result, name in zip(results, interface.outputs, strict=True):
        graph.scopes[0].append(helper.make_node("Identity", [result.name], [name]))
    return graph, inputs, [each.type for each in results]


def _labels(interface: Interface, outputs: list[TensorType]) -> dict[Any, str]:
    """Names for sizes: by the number of a dynamic axis, or by an output's name and axis."""
    labels: dict[Any, str] = {n: axis.name for n, axis in enumerate(interface.axes)}
    for name, spec, of in zip(interface.outputs, interface.output_specs, outputs, strict=True):
        for axis, dim in _axes.normalized(spec, name, len(of.shape)).items():
            labels[name, axis] = _axes.label(dim, name, axis)
    return labels


def _described(name: str, of: TensorType, labels: dict[Any, str]) -> onnx.ValueInfoProto:
    result = described(name, of)
    for axis, size in enumerate(of.shape):
        if isinstance(size, Size):
            own = labels[size.operands[0]] if size.op == AXIS else f"{name}_axis_{axis}"
            result.type.tensor_type.shape.dim[axis].dim_param = labels.get((name, axis), own)
    return result


def _check(model: onnx.ModelProto, opset: int) -> None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise OnnxExporterError(
            f"onnx.export: opset {opset} cannot express the model, though a later opset_version "
            f"or other dtypes may: {str(error).strip().splitlines()[0]}"
        ) from error
