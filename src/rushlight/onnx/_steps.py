"""A traced model as plain data, and the ways to tell whether two traces do the same."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rushlight.backends.reference.interpreter import evaluate
from rushlight.compiler.structure import map_sizes
from rushlight.engine.flush import array_of
from rushlight.engine.node import Node
from rushlight.graph import views
from rushlight.graph.primitive import Array, Primitive, Shape, Sizes, TensorType
from rushlight.graph.program import ITEM


@dataclass(frozen=True)
class Constant:
    #: The storage of a tensor from outside, or the contents of one that the model has made.
    identity: Hashable
    node: Node = field(compare=False)

    @property
    def array(self) -> Array:
        return array_of(self.node)


#: One of the model's inputs. Attributes: its position, dtype and shape.
ARGUMENT = Primitive("argument", lambda attrs: TensorType(tuple(attrs[2]), attrs[1]))
CONSTANT = Primitive("constant", lambda attrs: attrs.node.type, reference=lambda x: x.array)


class Step(NamedTuple):
    op: Primitive
    attrs: Any
    operands: tuple[int, ...] = ()


class Trace(NamedTuple):
    """Every number that may depend on a size is in a `Sizes`. The arguments come first."""

    steps: list[Step]
    outputs: tuple[int, ...]

    def with_sizes(self, change: Callable[[Sizes], Any]) -> Trace:
        steps = [each._replace(attrs=map_sizes(each.attrs, change)) for each in self.steps]
        return Trace(steps, self.outputs)

    def skeleton(self) -> Hashable:
        return tuple(self.with_sizes(len).steps), self.outputs

    def run(self, apply: Callable[[Primitive, Any, list[Any]], Any]) -> list[Any]:
        """The outputs, given what it means to apply a primitive to attributes and operands."""
        values: list[Any] = []
        for op, attrs, numbers in self.steps:
            operands = [values[n] for n in numbers]
            values.append(operands[0][attrs[0]] if op is ITEM else apply(op, attrs, operands))
        return [values[n] for n in self.outputs]


class _Numbered(NamedTuple):
    number: int
    type: TensorType


def are_alike(first: Trace, second: Trace) -> bool:
    """Whether they take the same steps, apart from views that change nothing at these sizes."""
    numbers: dict[Hashable, int] = {}
    reshaped: dict[int, _Numbered] = {}

    def apply(op: Primitive, attrs: Any, operands: list[_Numbered]) -> Any:
        of = op.infer(attrs, *(each.type for each in operands))
        if op in (views.RESHAPE, views.EXPAND, views.SLICE):
            assert isinstance(of, TensorType)
            source, is_forward = operands[0], op is not views.SLICE or attrs.step > 0
            if is_forward and of.numel == source.type.numel:
                source = reshaped.get(source.number, source)
                if of == source.type:
                    return source
                number = numbers.setdefault((source, of), len(numbers))
                reshaped[number] = source
                return _Numbered(number, of)
        key = op, map_sizes(attrs, _rounded), tuple(operands)
        if isinstance(of, list):
            return [
                _Numbered(numbers.setdefault((key, n), len(numbers)), x) for n, x in enumerate(of)
            ]
        return _Numbered(numbers.setdefault(key, len(numbers)), of)

    return first.run(apply) == second.run(apply)


def _rounded(numbers: Sizes) -> tuple[Any, ...]:
    return tuple(each if each % 1 == 0 else f"{each:.9g}" for each in numbers)


def computed(trace: Trace, inputs: Sequence[Array]) -> list[Array]:
    """The outputs. It raises if a view leaves its operand, which NumPy alone would let pass."""

    def apply(op: Primitive, attrs: Any, operands: list[Any]) -> Any:
        if op is ARGUMENT:
            return inputs[attrs[0]]
        if op is views.SLICE and attrs.span[1]:
            start = attrs.span[0] + sum(operands[1:])
            _require_inside(start, attrs.span[1:], (attrs.step,), operands[0].shape[attrs.axis])
        if op is views.STRIDED and all(attrs.shape):
            _require_inside(operands[1], attrs.shape, attrs.strides, operands[0].size)
        return evaluate(op, attrs, operands)

    with np.errstate(all="ignore"):
        return trace.run(apply)


def _require_inside(start: int, shape: Shape, strides: Shape, length: int) -> None:
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    low, high = (start + sum(pick(each, 0) for each in reaches) for pick in (min, max))
    if low < 0 or high >= length:
        raise IndexError(f"positions {low} to {high} are not all among {length}")


def are_close(found: Sequence[Array], wanted: Sequence[Array]) -> bool:
    """To rounding, relative to the largest finite element of each array."""

    def close(x: Array, y: Array) -> bool:
        if x.dtype.kind in "biu":
            return np.array_equal(x, y)
        share = {2: 2e-2, 4: 1e-4}.get(x.itemsize, 1e-9)
        x, y = x.astype(np.float64), y.astype(np.float64)
        return np.allclose(x, y, 0, share * np.abs(y[np.isfinite(y)]).max(initial=0), True)

    forms = [[(x.shape, x.dtype) for x in each] for each in (found, wanted)]
    return forms[0] == forms[1] and all(map(close, found, wanted))
