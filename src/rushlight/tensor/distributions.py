"""Distributions that are computed from uniform and normal numbers, on any device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from rushlight import dtypes
from rushlight.engine.checks import require_nonzero
from rushlight.engine.node import Node
from rushlight.graph import poisson as counting
from rushlight.graph.control import Complaint
from rushlight.graph.elementwise import log
from rushlight.graph.primitive import Primitive, TensorType
from rushlight.graph.random import inside
from rushlight.graph.reductions import ARG_EXTREMUM, MAX
from rushlight.graph.shapes import broadcast
from rushlight.graph.value import Value
from rushlight.tensor import arguments, core, dispatch, factories, promotion, random, searching
from rushlight.tensor.generators import Generator
from rushlight.tensor.placing import DeviceLike
from rushlight.tensor.random import Draw

if TYPE_CHECKING:
    from rushlight.tensor.core import Tensor
    from rushlight.tensor.factories import DType


def _require(holds: Tensor | bool, message: str) -> None:
    if isinstance(holds, core.Tensor):
        require_nonzero(dispatch.read(holds), Complaint(RuntimeError, message))
    elif not holds:
        raise RuntimeError(message)


def _inside(name: str, like: Tensor, generator: Generator | None) -> Tensor:
    """Uniform numbers with all the digits that the device has, since they decide the tails."""
    draw = Draw(name, like._shape, like.device, generator)
    return dispatch.wrap(draw.inside(dispatch.widest_float(like)))


def normal(
    mean: float | Tensor,
    std: float | Tensor = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType = None,
    device: DeviceLike = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal numbers, for tensors of means or deviations, or for two numbers and a size."""
    tensors = [each for each in (mean, std) if isinstance(each, core.Tensor)]
    if size is None and (not tensors or dtype or device is not None or requires_grad):
        raise TypeError("normal: give a tensor as mean or std, or else two numbers and a size")
    _require(std >= 0, "normal: std must not be negative")
    if size is not None:
        centre, spread = (factories.bound("normal", each) for each in (mean, std))
        unit = random.randn(size, generator=generator, dtype=dtype, device=device)
        return (unit * spread + centre).requires_grad_(requires_grad)
    first, shape = tensors[0], broadcast("normal", *(each._shape for each in tensors))
    unit = dispatch.wrap(Draw("normal", shape, first.device, generator).normal(first.dtype))
    drawn = unit * _flat(std) + _flat(mean)
    return dispatch.restrided(promotion.as_dtype(drawn, first.dtype), None)


def _flat(parameter: float | Tensor) -> float | Tensor:
    """The same values with a gradient of zero: a sample is no smooth function of them."""
    if not isinstance(parameter, core.Tensor) or not parameter.requires_grad:
        return parameter
    return parameter.detach().where(parameter.new_ones((), dtype=dtypes.bool), parameter)


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """With density `lambd * exp(-lambd * x)`."""
    _require(input.dtype.is_floating_point, f"exponential_: needs floats, not {input.dtype}")
    _require(lambd > 0, f"exponential_: lambd must be positive, not {lambd}")
    waits = _inside("exponential_", input, generator).log() / -lambd
    return dispatch.assign("exponential_", input, waits)


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """The number of trials up to and with the first success."""
    if input.dtype is dtypes.bool or input.dtype.is_complex:
        raise NotImplementedError(f"geometric_: cannot count in {input.dtype}")
    _require(0 < p < 1, f"geometric_: p must lie between 0 and 1, not {p}")
    trials = (_inside("geometric_", input, generator).log() / math.log1p(-p)).ceil()
    return dispatch.assign("geometric_", input, trials.to(input.dtype))


def log_normal_(
    input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Numbers whose logarithm is normal, with this mean and deviation."""
    promotion.require_floats("log_normal_", input)
    _require(std > 0, f"log_normal_: std must be positive, not {std}")
    draw = Draw("log_normal_", input._shape, input.device, generator)
    unit = dispatch.wrap(draw.normal(input.dtype.computed_as))
    return dispatch.assign("log_normal_", input, (unit * std + mean).exp())


def cauchy_(
    input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    _require(input.dtype.is_floating_point, f"cauchy_: needs floats, not {input.dtype}")
    _require(sigma > 0, f"cauchy_: sigma must be positive, not {sigma}")
    angle = (_inside("cauchy_", input, generator) - 0.5) * math.pi
    return dispatch.assign("cauchy_", input, angle.tan() * sigma + median)


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts of events that come at the given rates."""
    promotion.require_floats("poisson", input)
    _require(input >= 0, "poisson: rates must not be negative or NaN")
    wide = dispatch.widest_float(input)
    draw = Draw("poisson", (*input._shape, counting.ATTEMPTS), input.device, generator)
    counts = counting.sample(dispatch.read(input).cast(wide), draw.inside(wide), draw.inside(wide))
    drawn = dispatch.finished(counts.cast(input.dtype))
    return dispatch.restrided(drawn.where(input.isfinite(), _flat(input)), None)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices drawn in proportion to the weights in a vector, or in each row of a matrix."""
    name, count = "multinomial", arguments.integer("multinomial", "num_samples", num_samples)
    _require(input.ndim in (1, 2), f"{name}: needs a vector or a matrix, not shape {input._shape}")
    _require(input.dtype.is_floating_point, f"{name}: weights must be floats, not {input.dtype}")
    classes = input._shape[-1]
    possible = min(count, classes) > 0 and (replacement or count <= classes)
    manner = "with" if replacement else "without"
    _require(possible, f"{name}: cannot draw {count} of {classes} {manner} replacement")
    complaint = Complaint(
        RuntimeError, f"{name}: weights must be finite, not negative, and not all zero"
    )
    wide, weights = dispatch.widest_float(input), dispatch.read(input)
    if replacement and count > 1:
        shares, are_valid = _shares(weights.cast(wide))
        require_nonzero(cast(Node, are_valid), complaint)
        return _from_totals(dispatch.wrap(shares), count, generator)
    positions = Draw(name, input._shape, input.device, generator).positions()
    if count == 1:
        winner, are_valid = _WINNER.several(weights, positions, attrs=wide)
        winners = dispatch.wrap(winner)
    else:
        speeds, are_valid = _race(wide, weights, positions)
        winners = dispatch.wrap(speeds).topk(count).indices.contiguous()
        del speeds
    # This comes last, so that one flush gives both the verdict and the draw.
    del weights, positions  # or that would store them
    require_nonzero(cast(Node, are_valid), complaint)
    return winners


def _shares(weights: Value) -> tuple[Value, Value]:
    """Each row of weights as shares of its largest, and whether it can be drawn from."""
    axis = len(weights.shape) - 1
    largest = weights.max(axis)
    return weights / largest, (weights.min(axis) >= 0) & (largest > 0) & (largest < math.inf)


def _race(wide: dtypes.dtype, weights: Value, positions: Value) -> tuple[Value, Value]:
    """Each class arrives after an exponential wait whose rate is its weight. Gives the speeds."""
    shares, are_valid = _shares(weights.cast(wide))
    return shares / -log(inside(positions, wide)), are_valid


def _winner(wide: dtypes.dtype, weights: Value, positions: Value) -> tuple[Value, Value]:
    speeds, are_valid = _race(wide, weights, positions)
    return ARG_EXTREMUM(speeds, attrs=(MAX, len(speeds.shape) - 1)), are_valid


#: One draw from each row. It stays whole, since loops that sample record it at every turn.
_WINNER = Primitive(
    "multinomial",
    lambda _, x, __: [TensorType((*x.shape[:-1], 1), of) for of in (dtypes.int64, dtypes.bool)],
    decomposition=_winner,
)


def _from_totals(shares: Tensor, count: int, generator: Generator | None) -> Tensor:
    """Look draws up among running totals, which as integers never favour a weight of zero."""
    *rows, classes = shares._shape
    totals = (shares * 2.0 ** (62 - classes.bit_length())).long().cumsum(-1)
    whole = totals[..., -1:]
    fractions = _inside("multinomial", whole.expand(*rows, count), generator)
    targets = (fractions * whole).long().minimum(whole - 1)
    return searching.searchsorted(totals, targets, right=True)
