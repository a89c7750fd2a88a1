"""Read `dynamic_axes` and `dynamic_shapes`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rushlight import trees
from rushlight.errors import suggestion
from rushlight.export import Dim, Hint
from rushlight.graph.primitive import Shape
from rushlight.tensor import Tensor

#: For one tensor, what the caller has said of each axis.
Spec = Mapping[int, Any]


class Axis(NamedTuple):
    """A size that may vary, and the axes of the inputs that have it."""

    name: str
    example: int
    #: Pairs of an input's position and one of its axes.
    places: tuple[tuple[int, int], ...]
    least: int = 1
    most: float = math.inf
    #: It may be left static if the model does not let it vary.
    is_optional: bool = False

    def joined(self, other: Axis) -> Axis:
        return self._replace(
            places=self.places + other.places,
            least=max(self.least, other.least),
            most=min(self.most, other.most),
            is_optional=self.is_optional and other.is_optional,
        )


def by_name(dynamic_axes: Mapping[str, Any], names: Sequence[str]) -> list[Spec]:
    for name in dynamic_axes:
        if name not in names:
            raise ValueError(
                f"onnx.export: dynamic_axes has {name!r}, which is no input's or output's name"
                + suggestion(name, names)
            )
    given = [dynamic_axes.get(name, {}) for name in names]
    return [x if isinstance(x, Mapping) else dict.fromkeys(x, Dim.DYNAMIC) for x in given]


def by_nesting(dynamic_shapes: Any, arguments: Any) -> list[Spec]:
    """One for each tensor among the arguments, which `dynamic_shapes` mirrors."""
    spec = dynamic_shapes
    if isinstance(arguments, Tensor):
        if spec is None or isinstance(spec, Mapping):
            return [spec or {}]
        if isinstance(spec, tuple | list) and len(spec) == arguments.ndim:
            return [dict(enumerate(spec))]
    elif spec is None:
        return [{} for each in trees.leaves_of(arguments) if isinstance(each, Tensor)]
    elif isinstance(arguments, dict) and isinstance(spec, Mapping):
        if set(spec) <= set(arguments):
            return [x for key, each in arguments.items() for x in by_nesting(spec.get(key), each)]
    elif isinstance(arguments, dict | tuple | list) and isinstance(spec, tuple | list):
        parts = list(arguments.values() if isinstance(arguments, dict) else arguments)
        if len(parts) == len(spec):
            return [x for pair in zip(spec, parts, strict=True) for x in by_nesting(*pair)]
    raise ValueError(
        f"onnx.export: {spec!r} in dynamic_shapes does not nest as the arguments do; give each "
        "tensor a dict from axis to Dim, a tuple with an entry for every axis, or None"
    )


def normalized(spec: Spec, name: str, rank: int) -> dict[int, str | Dim]:
    """The dynamic axes alone, counted from the front."""
    found = {}
    for axis, dim in spec.items():
        if not isinstance(axis, int) or not -rank <= axis < rank:
            raise ValueError(f"onnx.export: {name!r} has {rank} dimensions, and no axis {axis!r}")
        if not isinstance(dim, str | Dim | int | None):
            raise TypeError(
                f"onnx.export: axis {axis} of {name!r} needs a name or Dim, not {dim!r}"
            )
        if isinstance(dim, str | Dim) and dim is not Dim.STATIC:
            found[axis % rank] = dim
    return found


def label(dim: str | Dim, name: str, axis: int) -> str:
    if isinstance(dim, Hint):
        return f"{name}_axis_{axis}"
    return dim if isinstance(dim, str) else dim.__name__


def dynamic(specs: Sequence[Spec], names: Sequence[str], shapes: Sequence[Shape]) -> list[Axis]:
    axes: dict[str, Axis] = {}
    for position, (spec, name, shape) in enumerate(zip(specs, names, shapes, strict=True)):
        for n, dim in normalized(spec, name, len(shape)).items():
            axis = Axis(label(dim, name, n), shape[n], ((position, n),))
            if isinstance(dim, Dim):
                is_auto = isinstance(dim, Hint) and dim.__name__ == Dim.AUTO.__name__
                most = math.inf if dim.max is None else dim.max
                axis = axis._replace(least=max(dim.min, 1), most=most, is_optional=is_auto)
            other = axes.get(axis.name)
            if other and other.example != axis.example:
                raise ValueError(
                    f"onnx.export: the axes named {axis.name!r} must have one size, but have "
                    f"{other.example} and {axis.example}; give them different names"
                )
            if not axis.least <= axis.example <= axis.most:
                raise ValueError(
                    f"onnx.export: the example's {axis.name!r} is {axis.example}, which is not "
                    f"between {axis.least} and {axis.most}"
                )
            axes[axis.name] = other.joined(axis) if other else axis
    return list(axes.values())
