"""Primitives without operands: a graph's inputs, and values that depend on no data."""

from typing import Any

import numpy as np

from rushlight.graph.primitive import Primitive, TensorType

#: An array that already exists. Attributes: dtype, shape and strides.
INPUT = Primitive("input", lambda attrs: TensorType(tuple(attrs[1]), attrs[0]))

#: A Python number that is passed at run time. Attributes: its dtype.
SCALAR = Primitive("scalar", lambda dtype: TensorType((), dtype))


def _scalar_type(attrs: Any) -> TensorType:
    return TensorType((), attrs[0])


LITERAL = Primitive(
    "literal",
    _scalar_type,
    reference=lambda attrs: np.asarray(attrs[1], attrs[0].numpy),
    is_view=True,
)

EXTENT = Primitive(
    "extent",
    _scalar_type,
    reference=lambda attrs: np.asarray(attrs[1][0], attrs[0].numpy),
    is_view=True,
)

IOTA = Primitive(
    "iota",
    lambda attrs: TensorType(tuple(attrs[1]), attrs[0]),
    reference=lambda attrs: np.arange(attrs[1][0], dtype=attrs[0].numpy),
    is_view=True,
)
