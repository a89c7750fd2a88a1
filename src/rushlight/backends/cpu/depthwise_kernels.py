"""Generate the kernels for a convolution in which each channel has a filter of its own.

There is no product of matrices in it. A vector holds neighbouring channels.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from rushlight import dtypes
from rushlight.backends.cpu.abi import Kernel
from rushlight.backends.cpu.target import Target
from rushlight.ir.builder import Expr, Variable
from rushlight.ir.function import Function
from rushlight.ir.positions import digits, dot
from rushlight.ir.types import in_memory

#: So many sums are kept in registers side by side: pixels of the output, or taps of a filter.
PIXELS, _TAPS = 7, 9


class Depthwise(NamedTuple):
    """Leaves a block of outputs in scratch memory, in rows of whole vectors and whole `PIXELS`.

    chunk: (image, block of rows, block of columns, block of channels)
      for each row:  for each few pixels:  for each vector of channels:  for each tap
    """

    dtype: dtypes.dtype

    def generate(self, target: Target) -> Function:
        k, element, lanes = Kernel(), in_memory(self.dtype), target.lanes(self.dtype.itemsize)
        x, filters = k.pointer(element), k.pointer(element)
        sizes, blocks, strides, window, tap_strides, pitches = map(k.words, (4, 4, 3, 2, 2, 2))
        (image, _), (top, bottom), (left, right), (first, last) = k.box(sizes, blocks)

        def pixels(row: Expr, column: Expr, channel: Expr, mask: Expr | None) -> None:
            columns = [(column + n).at_most(right - 1) for n in range(PIXELS)]
            corners = [x + (dot([image, row, each], strides) + channel) for each in columns]
            sums = [Variable(k.constant(0, element.vector(lanes))) for _ in corners]
            weights = Variable(filters + channel)
            with k.loop(window[0]) as i, k.loop(window[1]) as j:
                weight, offset = weights.value.load(lanes, mask), dot([i, j], tap_strides)
                weights.value += sizes[3]
                _add_products(sums, [each + offset for each in corners], weight, mask)
            place = (
                k.scratch(element) + dot([row - top, column - left], pitches) + (channel - first)
            )
            for n, total in enumerate(sums):
                (place + pitches[1] * n).store(total.value)

        with k.loop(bottom, start=top) as row, k.loop(right, start=left, step=PIXELS) as column:
            k.sweep(first, last, lanes, functools.partial(pixels, row, column))
        return k.function


class DepthwiseGradient(NamedTuple):
    """Gives one part's share of the filters' gradient, as (taps, channels in whole vectors).

    chunk: a run of the rows of all images
      for each few taps:  for each row:  for each vector of channels:  for each pixel
    """

    dtype: dtypes.dtype

    def generate(self, target: Target) -> Function:
        k, element, lanes = Kernel(), in_memory(self.dtype), target.lanes(self.dtype.itemsize)
        x, g, parts = (k.pointer(element) for _ in range(3))
        images, height, width, channels, span, pitch = k.words(6)
        strides, window, tap_strides, g_strides = map(k.words, (3, 2, 2, 3))
        ((start, stop),) = k.box([images * height], [span])
        taps, zero = window[0] * window[1], k.constant(0, element.vector(lanes))
        result = parts + k.chunk * taps * pitch
        with k.loop(taps * pitch, step=lanes) as at:
            (result + at).store(zero)

        def add_row(line: Expr, first: Expr, channel: Expr, mask: Expr | None) -> None:
            row = digits(line, [images, height])
            own = [digits((first + n).at_most(taps - 1), window) for n in range(_TAPS)]
            corners = [x + dot([*row, *each], [*strides[:2], *tap_strides]) for each in own]
            slopes, sums = g + dot(row, g_strides), [Variable(zero) for _ in own]
            with k.loop(width) as column:
                slope = (slopes + (column * g_strides[2] + channel)).load(lanes, mask)
                offset = column * strides[2] + channel
                _add_products(sums, [each + offset for each in corners], slope, mask)
            for n, total in enumerate(sums):
                with k.when(first + n < taps):
                    place = result + ((first + n) * pitch + channel)
                    place.store(place.load(lanes) + total.value)

        with k.loop(taps, step=_TAPS) as first, k.loop(stop, start=start) as line:
            k.sweep(k.index(0), channels, lanes, functools.partial(add_row, line, first))
        return k.function


def _add_products(
    sums: Sequence[Variable], places: Sequence[Expr], by: Expr, mask: Expr | None
) -> None:
    for total, place in zip(sums, places, strict=True):
        total.value = by.k.fma(place.load(by.type.lanes, mask), by, total.value)
