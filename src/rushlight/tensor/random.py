"""Seeded random tensors.

Drawing takes a generator's next positions and records the hash of each as ordinary elementwise
work, so the numbers depend on nothing but the seed and the order of the calls.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight import dtypes
from rushlight.engine.checks import require_nonzero
from rushlight.engine.node import Node, local, placed
from rushlight.engine.trace import assumed, fed
from rushlight.graph import elementwise, random
from rushlight.graph.complex import make_complex
from rushlight.graph.control import Complaint
from rushlight.graph.ordering import ARGSORT
from rushlight.graph.placement import HOST
from rushlight.graph.primitive import Shape
from rushlight.graph.value import Value
from rushlight.tensor import (
    arguments,
    assembling,
    core,
    dispatch,
    factories,
    limits,
    placing,
    promotion,
)
from rushlight.tensor.generators import Generator as Generator, default_generator, stream_of
from rushlight.tensor.metadata import memory_format as Format
from rushlight.tensor.placing import DeviceLike

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor
    from rushlight.tensor.factories import DType


class Draw(NamedTuple):
    """What is to be drawn, and from where."""

    name: str
    shape: Shape
    device: DeviceLike
    generator: Generator | None

    def positions(self) -> Value:
        device, count = placing.located(self.device), math.prod(self.shape)
        stream = self.generator
        if stream is None:
            stream = default_generator if device == HOST else assumed(lambda: stream_of(device))
        if not isinstance(stream, Generator):
            raise TypeError(f"generator must be a rushlight.Generator, not {type(stream).__name__}")
        offset, total = None, count
        for number, turns in local.recording.turns:  # each turn of a scan draws its own
            offset = number * number.extent(total) + (offset or 0)
            total *= turns
        (first,) = fed(lambda: stream._take(total), dtypes.int64, advances=stream)
        start = first if offset is None else first + offset
        positions: Value = placed(Node().iota(count).reshape(self.shape) + start, device)
        return positions

    def uniform(self, dtype: dtypes.dtype) -> Value:
        if dtype.is_complex:
            return make_complex(self.uniform(dtype.to_real()), self.uniform(dtype.to_real()))
        return random.uniform(self.positions(), _float(self.name, dtype))

    def normal(self, dtype: dtypes.dtype) -> Value:
        return random.normal(self.positions(), self.positions(), _float(self.name, dtype))

    def inside(self, dtype: dtypes.dtype) -> Value:
        return random.inside(self.positions(), dtype)

    def integers(self, ends: Sequence[Any], dtype: dtypes.dtype) -> Value:
        """From the first end up to but without the second."""
        first, stop = arguments.integers(self.name, ends)
        least, greatest = dtypes.bounds(dtypes.int64 if dtype.is_inexact else dtype)
        if dtype.is_complex or not least <= first < stop <= greatest + 1:
            raise RuntimeError(f"{self.name}: cannot draw {dtype} values from {first} up to {stop}")
        span, bits = stop - first, random.bits(self.positions(), attrs=63)
        if span == 1 << 64:
            bits = bits * 2 + random.bits(self.positions(), attrs=1).cast(dtypes.int64)
        elif span > 1 << 63:
            raise NotImplementedError(f"{self.name}: cannot draw from a range of {span} integers")
        elif span < 1 << 63:
            bits = elementwise.remainder(bits, promotion.number_node(span, dtypes.int64))
        return (bits + promotion.number_node(first, dtypes.int64)).cast(dtype)


def _float(name: str, dtype: dtypes.dtype) -> dtypes.dtype:
    if not dtype.is_inexact:
        raise NotImplementedError(f"{name}: needs a floating-point dtype, not {dtype}")
    return dtype


def rand(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Uniform on [0, 1)."""
    shape, chosen = factories.shape_of("rand", sizes, size), factories.resolved("rand", dtype)
    return factories.fresh(
        Draw("rand", shape, device, generator).uniform(chosen), device, requires_grad
    )


def randn(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Standard normal."""
    shape, chosen = factories.shape_of("randn", sizes, size), factories.resolved("randn", dtype)
    value = Draw("randn", shape, device, generator).normal(chosen)
    return factories.fresh(value, device, requires_grad)


def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: Format = Format.preserve_format,
) -> Tensor:
    name, device = "rand_like", factories.beside(input, device)
    layout = assembling.strides_for(name, input, memory_format)
    value = Draw(name, input._shape, device, generator).uniform(
        factories.resolved(name, dtype, input.dtype)
    )
    return factories.made(value, device, requires_grad, layout)


def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: Format = Format.preserve_format,
) -> Tensor:
    name, device = "randn_like", factories.beside(input, device)
    layout = assembling.strides_for(name, input, memory_format)
    value = Draw(name, input._shape, device, generator).normal(
        factories.resolved(name, dtype, input.dtype)
    )
    return factories.made(value, device, requires_grad, layout)


def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Integers from `low` up to but without `high`. `randint(high, size)` starts from 0."""
    if size is None and isinstance(high, Sequence):
        high, size = None, high
    if size is None:
        raise TypeError("randint: give the size as a tuple")
    span = (0, low) if high is None else (low, high)
    draw = Draw("randint", arguments.new_shape("randint", (size,)), device, generator)
    chosen = factories.resolved("randint", dtype, dtypes.int64)
    value = draw.integers(span, chosen)
    return factories.fresh(value, device, requires_grad)


def randint_like(
    input: Tensor,
    low: int | Tensor = 0,
    high: int | Tensor | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
    memory_format: Format = Format.preserve_format,
) -> Tensor:
    name, device = "randint_like", factories.beside(input, device)
    layout = assembling.strides_for(name, input, memory_format)
    span = [int(factories.bound(name, x)) for x in ((0, low) if high is None else (low, high))]
    chosen = factories.resolved(name, dtype, input.dtype)
    value = Draw(name, input._shape, device, generator).integers(span, chosen)
    return factories.made(value, device, requires_grad, layout)


def random_(
    input: Tensor,
    low: int | None = None,
    /,
    to: int | EllipsisType | None = ...,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Integers from `low` up to but without `to`. A lone argument is `to`.

    Without `to`, they go as far as the dtype can count.
    """
    if to is ...:
        low, to = 0, low
    span = low or 0, _countable(input.dtype) + 1 if to is None else to
    draw = Draw("random_", input._shape, input.device, generator)
    value = draw.integers(span, input.dtype)
    return dispatch.assign("random_", input, dispatch.wrap(value))


def _countable(dtype: dtypes.dtype) -> int:
    """Up to where a type holds every whole number."""
    if dtype.is_inexact:
        return int(2 / limits.finfo(dtype).eps)
    return int(dtypes.bounds(dtype)[1])


def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    count = arguments.count("randperm", n)
    chosen = factories.resolved("randperm", dtype, dtypes.int64)
    if count - 1 > _countable(chosen):
        raise RuntimeError(f"randperm: {chosen} cannot number {count} places")
    keys = random.bits(Draw("randperm", (count,), device, generator).positions(), attrs=63)
    order = ARGSORT(keys, attrs=(0, False)).cast(chosen)
    return factories.fresh(order, device, requires_grad)


def uniform_(
    input: Tensor, a: float = 0, /, to: float = 1, *, generator: Generator | None = None
) -> Tensor:
    if not 0 <= to - a < math.inf:
        raise RuntimeError(f"uniform_: cannot draw from {a} up to {to}")
    unit = dispatch.wrap(
        Draw("uniform_", input._shape, input.device, generator).uniform(input.dtype)
    )
    return dispatch.assign("uniform_", input, _shifted(unit * (to - a), a))


def normal_(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    if not std >= 0:
        raise RuntimeError(f"normal_: std must not be negative, got {std}")
    unit = dispatch.wrap(Draw("normal_", input._shape, input.device, generator).normal(input.dtype))
    return dispatch.assign("normal_", input, _shifted(unit * std, mean))


def _shifted(drawn: Tensor, offset: float) -> Tensor:
    """Both parts of a complex number have the distribution."""
    return drawn + (complex(offset, offset) if drawn.dtype.is_complex else offset)


def bernoulli_(
    input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Ones with probability `p`, else zeros."""
    chance = p.detach() if isinstance(p, core.Tensor) else p
    valid = (chance >= 0) & (chance <= 1)
    if isinstance(valid, core.Tensor):
        complaint = Complaint(RuntimeError, "bernoulli: probabilities must lie in [0, 1]")
        require_nonzero(dispatch.read(valid), complaint)
    elif not valid:
        raise RuntimeError(f"bernoulli: the probability must lie in [0, 1], not {p}")
    draw = Draw("bernoulli", input._shape, input.device, generator)
    unit = dispatch.wrap(draw.uniform(dispatch.widest_float(input)))
    return dispatch.assign("bernoulli_", input, unit < chance)


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Ones with the probabilities that `input` holds, or in its shape with probability `p`."""
    if p is None:
        _float("bernoulli", input.dtype)
    drawn = factories.zeros_like(input, memory_format=Format.contiguous_format)
    return bernoulli_(drawn, input if p is None else p, generator=generator)
