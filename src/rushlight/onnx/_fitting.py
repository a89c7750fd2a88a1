"""From traces that differ only in their numbers, to one whose numbers are formulas."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from rushlight.compiler.structure import map_sizes
from rushlight.graph.primitive import Shape, Sizes, TensorType
from rushlight.graph.program import ITEM
from rushlight.onnx._errors import NotDynamicError
from rushlight.onnx._sizes import AXIS, Size
from rushlight.onnx._steps import Step, Trace

#: Products and sums are tried among the axes, and so many of the sizes that were seen last.
_RECENT = 8
#: A float may be such a power of a size, as `1 / n` and `1 / sqrt(n)` are.
_POWERS = 1, -1, 0.5, -0.5

Values = tuple[Any, ...]


def fitted(traces: dict[Shape, Trace]) -> Trace:
    """The traces are keyed by the sizes of the dynamic axes."""
    family = object()
    axes = [Size(AXIS, (n,), each, family) for n, each in enumerate(zip(*traces, strict=True))]
    known = {each.values: each for each in axes}
    columns = zip(*map(_numbers, traces.values()), strict=True)
    first = next(iter(traces.values()))
    steps: list[Step] = []
    types: list[Any] = []

    def note(size: Any) -> Any:
        if isinstance(size, Size) and isinstance(size.values[0], int) and len(set(size.values)) > 1:
            known[size.values] = known.pop(size.values, size)
        return size

    def fit(sizes: Sizes) -> Sizes:
        return Sizes(note(_formula(next(columns), axes, known)) for _ in sizes)

    for op, attrs, numbers in first.steps:
        operands = [types[n] for n in numbers]
        for each in operands[:1]:
            if isinstance(each, TensorType):
                note(each.numel)
        steps.append(Step(op, attrs := map_sizes(attrs, fit), numbers))
        result = operands[0][attrs[0]] if op is ITEM else op.infer(attrs, *operands)
        types.append(result)
        for size in result.shape if isinstance(result, TensorType) else ():
            note(size)
    return Trace(steps, first.outputs)


def _numbers(trace: Trace) -> list[Any]:
    found: list[Any] = []
    trace.with_sizes(found.extend)
    return found


def _formula(values: Values, axes: Sequence[Size], known: dict[Values, Size]) -> Any:
    if len(set(values)) == 1:
        return values[0]
    if values in known:
        return known[values]
    atoms = list(dict.fromkeys([*axes, *reversed(list(known.values())[-_RECENT:])]))
    products = (
        math.prod(factors)
        for degree in (2, 3)
        for factors in itertools.combinations_with_replacement(atoms, degree)
    )
    terms: list[Any] = [*known.values(), *products]
    guesses: Iterator[Any] = iter(())
    if all(math.isfinite(each) and each == int(each) for each in values):
        guesses = _whole_guesses(tuple(map(int, values)), atoms, terms)
    elif all(map(math.isfinite, values)):
        guesses = _float_guesses(values, terms)
    for guess in guesses:
        if isinstance(guess, Size) and all(map(_agree, guess.values, values)):
            return guess
    pairs = zip(zip(*(each.values for each in axes), strict=True), values, strict=True)
    shown = ", ".join(f"{value} at {list(sizes)}" for sizes, value in list(pairs)[:5])
    raise NotDynamicError(
        f"the model uses a number that follows the dynamic axes by no simple formula: {shown}"
    )


def _agree(found: Any, wanted: Any) -> bool:
    if isinstance(found, float):
        return math.isclose(found, wanted, rel_tol=1e-12)
    return bool(found == wanted)


def _line(term: Size, values: Sequence[Any]) -> tuple[Fraction, Fraction]:
    """The slope and offset through the points at which the term is least and greatest."""
    points = list(zip(term.values, map(Fraction, values), strict=True))
    (x0, y0), (x1, y1) = min(points), max(points)
    slope = (y1 - y0) / (x1 - x0 or 1)
    return slope, y0 - slope * x0


def _affine(term: Size, values: Sequence[int]) -> Any:
    slope, offset = _line(term, values)
    return (term * slope.numerator + int(offset * slope.denominator)) // slope.denominator


def _whole_guesses(values: Values, atoms: Sequence[Size], terms: Sequence[Size]) -> Iterator[Any]:
    for term in terms:
        # Rounding down could make a wrong line pass through every point.
        slope, offset = _line(term, values)
        if all(x * slope + offset == y for x, y in zip(term.values, values, strict=True)):
            yield _affine(term, values)
    for first, second in itertools.permutations(atoms, 2):
        rest = [y - x for x, y in zip(first.values, values, strict=True)]
        if _line(second, rest)[0].denominator == 1:
            yield first + _affine(second, rest)
    for atom, factor in itertools.product(atoms, {1, math.gcd(*values)}):
        slope = _line(atom, values)[0] / factor
        near = round(1 / slope) if slope > 0 else 0
        for divisor in range(max(near - 2, 2), near + 3):
            yield atom // divisor * factor
            yield (atom + (divisor - 1)) // divisor * factor


def _float_guesses(values: Values, terms: Sequence[Size]) -> Iterator[Any]:
    for power in _POWERS if min(values) > 0 or max(values) < 0 else (1,):
        sign = 1 if power == 1 else math.copysign(1, values[0])
        roots = [(each * sign) ** (1 / power) for each in values]
        for term in terms:
            slope, offset = map(float, _line(term, roots))
            base = term * slope + (0 if abs(offset) < 1e-10 * abs(slope) else offset)
            if power == 1 or min(base.values) > 0:
                yield base**power * sign
