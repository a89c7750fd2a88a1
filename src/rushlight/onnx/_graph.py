"""Build an ONNX graph by applying primitives to its values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from onnx import NodeProto, ValueInfoProto, helper
from rushlight import dtypes
from rushlight.graph.primitive import Array, Primitive, TensorType
from rushlight.graph.value import Value
from rushlight.onnx._errors import OnnxExporterError
from rushlight.onnx._sizes import AXIS, Size

#: From a graph, attributes and operands to the name of the result, or to the result itself. None
#: leaves the call to the primitive's decomposition.
Rule: TypeAlias = Callable[..., Any]


class Term(Value):
    """A value in the ONNX graph. Its shape may hold a `Size`."""

    __slots__ = ("graph", "name", "origin")

    def __init__(self, graph: Graph, name: str, of: TensorType) -> None:
        self.graph, self.name = graph, name
        self.shape, self.dtype = of
        #: The primitive, attributes and operands that first gave it.
        self.origin: tuple[Any, Any, Sequence[Term]] = None, None, ()

    def apply(self, op: Primitive, operands: tuple[Any, ...], attrs: Any) -> Any:
        return self.graph.apply(op, attrs, operands)


class Graph:
    def __init__(self, opset: int, rules: Mapping[Primitive, Rule], taken: set[str]) -> None:
        self.opset, self._rules, self._taken = opset, rules, taken
        self.initializers: dict[str, Array] = {}
        #: For each dynamic axis, an input that has it, and where.
        self.axes: list[tuple[str, int]] = []
        #: The nodes of the main graph, and of each loop's body that is being built.
        self.scopes: list[list[NodeProto]] = [[]]
        #: The primitives under way, from the one that the model called inward.
        self.calls: list[Primitive] = []
        #: Slices that a node gives by itself, by the name of the whole and the attributes.
        self.slices: dict[tuple[str, Any], Value] = {}
        self._serials = itertools.count()
        self._shared: dict[Hashable, str] = {}

    def apply(self, op: Primitive, attrs: Any, operands: Sequence[Term]) -> Any:
        of = op.infer(attrs, *(each.type for each in operands))
        rule = self._rules.get(op)
        self.calls.append(op)
        result = None if rule is None else rule(self, attrs, *operands)
        if result is None:
            if op.decomposition is None:
                inside = f", which {self.calls[0]} needs," if len(self.calls) > 1 else ""
                raise OnnxExporterError(
                    f"onnx.export: the op {op}{inside} has no translation to ONNX here; "
                    "compute it outside the exported model"
                )
            result = op.decomposition(attrs, *operands)
        self.calls.pop()
        if isinstance(of, list):
            pairs = zip(result, of, strict=True)
            return tuple(Term(self, x, own) if isinstance(x, str) else x for x, own in pairs)
        if isinstance(result, str):
            result = Term(self, result, of)
            result.origin = op, attrs, operands
        return result

    def fresh(self, stem: str) -> str:
        return next(x for n in self._serials if (x := f"{stem}_{n}") not in self._taken)

    def emit(self, op_type: str, *inputs: Value | str, **attributes: Any) -> str:
        return self.emit_several(op_type, 1, *inputs, **attributes)[0]

    def emit_several(
        self, op_type: str, count: int, *inputs: Value | str, **attributes: Any
    ) -> list[str]:
        outputs = [self.fresh(op_type.lower()) for _ in range(count)]
        names = [each.name if isinstance(each, Term) else str(each) for each in inputs]
        self.scopes[-1].append(helper.make_node(op_type, names, outputs, outputs[0], **attributes))
        return outputs

    def constant(self, array: Array) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._shared:
            self._shared[key] = self.fresh("constant")
            self.initializers[self._shared[key]] = array
        return self._shared[key]

    def number(self, value: Any, dtype: dtypes.dtype) -> str:
        """A tensor without dimensions, from a number or a `Size`."""
        if not isinstance(value, Size):
            with np.errstate(over="ignore"):
                return self.constant(np.asarray(value, dtype.numpy))
        single = self.emit("Reshape", self._size(value), self.integers([]))
        is_exact = dtype is dtypes.int64 and isinstance(value.values[0], int)
        return single if is_exact else self.emit("Cast", single, to=element_type(dtype))

    def integers(self, values: Sequence[Any]) -> str:
        """A vector of int64, from numbers and sizes."""
        if not any(isinstance(each, Size) for each in values):
            return self.constant(np.array(values, np.int64))
        parts = [self._size(x) if isinstance(x, Size) else self.integers([x]) for x in values]
        return self._once("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def _size(self, size: Size) -> str:
        """A vector of one element, of int64 or float64."""
        if size.op == AXIS:
            name, axis = self.axes[size.operands[0]]
            return self._once("Gather", self._once("Shape", name), self.integers([axis]))
        if isinstance(size.values[0], float):
            double = element_type(dtypes.float64)
            left, right = (
                self._once("Cast", self._size(x), to=double)
                if isinstance(x, Size)
                else self.constant(np.array([x], np.float64))
                for x in size.operands
            )
        else:
            left, right = (self.integers([each]) for each in size.operands)
        if size.op == "Div":  # ONNX's rounds toward zero
            left = self._once("Sub", left, self._once("Mod", left, right))
        return self._once(size.op, left, right)

    def _once(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """A node about sizes. It goes in the main graph, where every loop's body can see it."""
        key = op_type, inputs, *attributes.items()
        if key not in self._shared:
            self._shared[key] = name = self.fresh("size")
            self.scopes[0].append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return self._shared[key]

    @contextmanager
    def body(self) -> Iterator[list[NodeProto]]:
        self.scopes.append([])
        yield self.scopes[-1]
        self.scopes.pop()


def element_type(dtype: dtypes.dtype) -> int:
    if dtype.is_complex:
        raise OnnxExporterError(f"onnx.export: ONNX cannot compute in {dtype}; use real parts")
    return helper.np_dtype_to_tensor_dtype(dtype.numpy)


def described(name: str, of: TensorType) -> ValueInfoProto:
    shape = [None if isinstance(each, Size) else each for each in of.shape]
    return helper.make_tensor_value_info(name, element_type(of.dtype), shape)


def needed(nodes: Sequence[NodeProto], wanted: set[str]) -> list[NodeProto]:
    """The nodes that lead to the wanted names. All that those read is added to the names."""
    kept = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            kept.append(node)
            wanted.update(_read_by(node))
    return kept[::-1]


def _read_by(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)
