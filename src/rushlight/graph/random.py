"""Counter-based random numbers: each is a pure function of its position in one long stream.

The stream is that of Steele, Lea and Flood's SplitMix64, which can be entered at any position.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rushlight import dtypes
from rushlight.graph import elementwise
from rushlight.graph.complex import make_complex
from rushlight.graph.primitive import Array, TensorType
from rushlight.graph.value import Value
from rushlight.ir.types import U64, in_registers

_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def scramble(position: Any) -> Any:
    """The 64 bits at a position, for unsigned 64-bit arrays and kernel values alike."""
    bits = position * _INCREMENT
    for shift, multiplier in _ROUNDS:
        bits = (bits ^ (bits >> shift)) * multiplier
    return bits ^ (bits >> 31)


def _holder(width: int) -> dtypes.dtype:
    return dtypes.int32 if width < 32 else dtypes.int64


def _reference(width: int, position: Array) -> Any:
    return (scramble(position.astype(np.uint64)) >> (64 - width)).astype(_holder(width).numpy)


#: The top bits at each position, as an integer. Attributes: how many, 63 at most.
bits = elementwise.Elementwise(
    "random_bits",
    lambda width, position: TensorType(position.shape, _holder(width)),
    reference=_reference,
    lowering=lambda width, at: (scramble(at.to(U64)) >> (64 - width)).to(
        in_registers(_holder(width))
    ),
)


def _whole(formula: Callable[..., Value]) -> elementwise.Formula:
    """A formula in positions as one primitive, which is cheaper to record than its steps.

    Attributes: the float type that is drawn. The result has the type that it is computed in.
    """
    return elementwise.Formula(
        f"random{formula.__name__}",
        lambda dtype, positions, *_: TensorType(positions.shape, dtype.computed_as),
        decomposition=formula,
    )


def _uniform(dtype: dtypes.dtype, positions: Value) -> Value:
    width = int(dtypes.float_limits(dtype).nmant) + 1
    return bits(positions, attrs=width).cast(dtype.computed_as) * math.ldexp(1, -width)


def _inside(dtype: dtypes.dtype, positions: Value) -> Value:
    width = int(dtypes.float_limits(dtype).nmant)
    return (bits(positions, attrs=width).cast(dtype.computed_as) + 0.5) * math.ldexp(1, -width)


def _polar(dtype: dtypes.dtype, first: Value, second: Value) -> tuple[Value, Value]:
    """The radius and the angle of the Box-Muller transform."""
    radius = elementwise.sqrt(elementwise.log(1 - _uniform(dtype, first)) * -2)
    return radius, _uniform(dtype, second) * (2 * math.pi)


def _normal(dtype: dtypes.dtype, first: Value, second: Value) -> Value:
    radius, angle = _polar(dtype, first, second)
    return radius * elementwise.cos(angle)


_UNIFORM, _INSIDE, _NORMAL = _whole(_uniform), _whole(_inside), _whole(_normal)


def uniform(positions: Value, dtype: dtypes.dtype) -> Value:
    """Evenly spaced values in [0, 1), as many as the type's significand can tell apart."""
    return _UNIFORM(positions, attrs=dtype).cast(dtype)


def inside(positions: Value, dtype: dtypes.dtype) -> Value:
    """Uniform between 0 and 1 but never either, so that a logarithm is finite and not zero."""
    return _INSIDE(positions, attrs=dtype).cast(dtype)


def normal(first: Value, second: Value, dtype: dtypes.dtype) -> Value:
    """Standard normal values from two sets of positions."""
    if not dtype.is_complex:
        return _NORMAL(first, second, attrs=dtype.computed_as).cast(dtype)
    radius, angle = _polar(dtype.computed_as, first, second)
    radius = radius * math.sqrt(0.5)
    return make_complex(radius * elementwise.cos(angle), radius * elementwise.sin(angle))
