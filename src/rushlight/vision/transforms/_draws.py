"""Random numbers as Python numbers, from the default generator's stream, with no graph or flush."""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from rushlight.errors import CaptureError, user_line
from rushlight.graph.primitive import Array, Shape
from rushlight.graph.random import scramble
from rushlight.tensor import dispatch
from rushlight.tensor.generators import Generator, default_generator

#: NumPy hashes so many neighbouring positions in little more time than one.
_RUN = 256


def _take(count: int, generator: Generator = default_generator) -> int:
    if dispatch.is_tracing():
        raise CaptureError(
            f"capture: {user_line()} uses a random transform, whose choices a replay would repeat; "
            "transform the batch before the step"
        )
    return generator._take(count)[0]


def _fractions(first: int, count: int) -> Array:
    bits = scramble(np.arange(count, dtype=np.uint64) + np.uint64(first))
    fractions: Array = (bits >> 11) * 2.0**-53
    return fractions


@functools.lru_cache(maxsize=4)
def _run(number: int) -> list[float]:
    fractions: list[float] = _fractions(number * _RUN, _RUN).tolist()
    return fractions


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    number, place = divmod(_take(1), _RUN)
    return low + (high - low) * _run(number)[place]


def below(count: int) -> int:
    return int(uniform() * count)


def weighted(weights: Sequence[float]) -> int:
    totals = list(itertools.accumulate(weights))
    return bisect.bisect(totals, uniform(0, totals[-1]), hi=len(totals) - 1)


def permutation(count: int) -> list[int]:
    return sorted(range(count), key=lambda _: uniform())


def fractions(shape: Shape, generator: Generator = default_generator) -> Array:
    count = math.prod(shape)
    return _fractions(_take(count, generator), count).reshape(shape)


def normal(shape: Shape) -> Array:
    radius, angle = fractions((2, *shape))
    values: Array = np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle)
    return values
