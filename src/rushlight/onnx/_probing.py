"""Find the one trace that holds at every size of the dynamic axes, or refuse.

Formulas are fitted to the traces at small sizes that share a structure. All other traces then put
them to the test: the example, sizes of 1, and large sizes, which cost little since tracing
computes nothing. A size at which the model itself raises says nothing about the file.
"""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from rushlight.graph.primitive import Array, Shape, Sizes
from rushlight.graph.shapes import replaced
from rushlight.onnx._axes import Axis
from rushlight.onnx._errors import NotDynamicError, OnnxExporterError
from rushlight.onnx._fitting import fitted
from rushlight.onnx._sizes import at
from rushlight.onnx._steps import Trace, are_alike, are_close, computed
from rushlight.onnx._tracing import Subject
from rushlight.tensor import dispatch

#: Two sizes would fit any line.
_FEWEST_SIZES = 3
_LARGE = 37, 131, 1031, 65537
#: The most probes in which all axes change at once. They tell a product from a sum.
_JOINT = 6
#: The most sets of axes that are tried as the partners of one.
_MOST_SETS = 256


def generalized(subject: Subject, example: Trace, axes: list[Axis]) -> tuple[Trace, list[Axis]]:
    """The trace with formulas for sizes, and the axes that those speak of."""
    if not axes:
        return example, axes
    prober = _Prober(subject, example, axes)
    stuck = [n for n in range(len(axes)) if len(prober.accepted(n)) < _FEWEST_SIZES]
    if not stuck:
        return prober.general_trace(), axes
    first = axes[stuck[0]]
    # Axes that cannot change alone may be one size under several names.
    if partners := [axes[n] for n in prober.partners(stuck[0], stuck[1:])]:
        joined = functools.reduce(Axis.joined, partners, first)
        rest = [joined if each is first else each for each in axes if each not in partners]
        return generalized(subject, example, rest)
    if first.is_optional:
        return generalized(subject, example, [each for each in axes if each is not first])
    error = prober.errors.get(stuck[0])
    raise NotDynamicError(
        f"the model runs at too few sizes of {first.name!r} for that axis to be dynamic"
        + (f" ({type(error).__name__}: {error})" if error else "")
    ) from error


class _Prober:
    def __init__(self, subject: Subject, example: Trace, axes: list[Axis]) -> None:
        self._subject, self._axes = subject, axes
        #: The point around which one axis is varied at a time.
        self._base: Shape = tuple(each.example for each in axes)
        self._traces: dict[Shape, Trace | None] = {self._base: example}
        #: For an axis, something that the model has raised when it was varied.
        self.errors: dict[int, Exception] = {}
        # Examples often have special sizes, such as 1 or the model's longest, so move off them.
        for n, axis in enumerate(axes):
            others = [size for size in _small(axis) if size not in (1, axis.example)]
            others.sort(key=lambda x: (x in self._base, x < axis.example, abs(x - axis.example)))
            size = next((size for size in others if self._along(n, size)), axis.example)
            self._base = replaced(self._base, n, size)

    def accepted(self, n: int) -> list[int]:
        """The small sizes of an axis, above 1, at which the model runs."""
        return [size for size in _small(self._axes[n]) if self._along(n, size) and size > 1]

    def partners(self, n: int, others: Sequence[int]) -> tuple[int, ...]:
        """The fewest of the other axes with which an axis can change, if there are any."""
        example = self._axes[n].example
        alike = [other for other in others if self._axes[other].example == example]
        sets = (x for count in range(len(alike)) for x in itertools.combinations(alike, count + 1))
        sizes = [size for size in _small(self._axes[n]) if size > 1 and size not in self._base]
        for chosen in itertools.islice(sets, _MOST_SETS):
            for size in sizes:
                moved = (size if m in (n, *chosen) else old for m, old in enumerate(self._base))
                if self._trace(tuple(moved)):
                    return chosen
        return ()

    def general_trace(self) -> Trace:
        accepted = list(map(self.accepted, range(len(self._axes))))
        for turn in range(_JOINT):
            self._trace(tuple(x[(turn * (n + 1) + n) % len(x)] for n, x in enumerate(accepted)))
        groups: defaultdict[Hashable, dict[Shape, Trace]] = defaultdict(dict)
        for point, trace in self._traces.items():
            if trace and 1 not in point:
                groups[trace.skeleton()][point] = trace
        group = max(groups.values(), key=lambda each: (min(_variety(each)), len(each)))
        if min(variety := _variety(group)) < _FEWEST_SIZES:
            name = self._axes[variety.index(min(variety))].name
            raise NotDynamicError(
                f"the model records other ops or constants for each size of {name!r}, as a Python "
                "loop over that axis does (rushlight.scan does not)"
            )
        general, small = fitted(group), set(self._traces)
        skeleton = next(iter(group.values())).skeleton()
        for n in range(len(self._axes)):
            for point, large in self._large(n, accepted[n][-1]):
                self._check(general, point, large, may_run=False)
                if large.skeleton() == skeleton:
                    group[point] = large
        # Translations compare sizes, and two that were equal in the small traces may part later.
        general = fitted(group)
        for point, trace in self._traces.items():
            if trace and point not in group:
                self._check(general, point, trace, may_run=point in small)
        return general

    def _large(self, n: int, reached: int) -> Iterator[tuple[Shape, Trace]]:
        """In rising order, so that a Python loop is found while it is still short."""
        axis = self._axes[n]
        sizes = {*_LARGE, 16 * axis.example, 256 * axis.example}
        sizes |= set() if axis.most == math.inf else {int(axis.most)}
        sizes = {size for size in sizes.union(_small(axis)) if reached < size <= axis.most}
        refused = None
        for size in sorted(sizes):
            if trace := self._along(n, size):
                reached, refused = size, None
                yield replaced(self._base, n, size), trace
            refused = None if trace else refused or size
        # The model may have a limit, and act otherwise just below it.
        while refused and refused - reached > 1:
            size = (reached + refused) // 2
            if trace := self._along(n, size):
                yield replaced(self._base, n, size), trace
            reached, refused = (size, refused) if trace else (reached, size)

    def _check(self, general: Trace, point: Shape, trace: Trace, *, may_run: bool) -> None:
        try:
            guess = general.with_sizes(lambda sizes: Sizes(at(each, point) for each in sizes))
            holds = are_alike(guess, trace)
            if may_run and not holds:
                inputs = self._inputs(point)
                holds = are_close(computed(guess, inputs), computed(trace, inputs))
        except (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError):
            holds = False  # the formulas give shapes that do not fit together
        if not holds:
            where = ", ".join(f"{x.name} = {n}" for x, n in zip(self._axes, point, strict=True))
            raise NotDynamicError(f"at {where} the model does something else than at other sizes")

    def _along(self, n: int, size: int) -> Trace | None:
        return self._trace(replaced(self._base, n, size), varied=n)

    def _trace(self, point: Shape, varied: int = -1) -> Trace | None:
        if point not in self._traces:
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._traces[point] = self._subject.trace(self._shapes(point))
            except OnnxExporterError:
                raise
            except Exception as error:
                self._traces[point] = None
                self.errors.setdefault(varied, error)
        return self._traces[point]

    def _shapes(self, point: Shape) -> list[Shape]:
        shapes = self._subject.shapes
        for axis, size in zip(self._axes, point, strict=True):
            for position, n in axis.places:
                shapes[position] = replaced(shapes[position], n, size)
        return shapes

    def _inputs(self, point: Shape) -> list[Array]:
        """Random floats, since examples are often zeros. Integers may be indices, so are kept."""
        rng = np.random.default_rng(0)
        return [
            np.asarray(rng.random(shape)).astype(example.dtype.numpy)
            if example.dtype.is_inexact
            else np.resize(dispatch.peek(example), shape)
            for example, shape in zip(self._subject.examples, self._shapes(point), strict=True)
        ]


def _small(axis: Axis) -> list[int]:
    """Neighbours of the example show rounding, and its multiples suit models that need those."""
    n = axis.example
    sizes = {*range(1, 9), *range(n - 2, n + 4), n // 2, 2 * n, 3 * n, 4 * n, axis.least}
    return sorted(size for size in sizes if axis.least <= size <= axis.most)


def _variety(group: dict[Shape, Trace]) -> list[int]:
    """How many sizes of each axis are among the points."""
    return [len(set(sizes)) for sizes in zip(*group, strict=True)]
