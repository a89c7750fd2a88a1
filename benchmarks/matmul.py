"""Time float32 matrix products of many sizes and transposes against NumPy's OpenBLAS."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks import command
from benchmarks.race import SETTLE_SECONDS
from benchmarks.report import new_table

#: Rows, depth and columns.
Sizes = tuple[int, int, int]
#: Seconds for each of the four layouts.
Times = Sequence[float]

LAYOUTS = "AB", "ABᵀ", "AᵀB", "AᵀBᵀ"
SWEEP: list[Sizes] = [
    *((n, n, n) for n in (16, 32, 64, 100, 128, 173, 256, 384, 500, 512, 1000, 1024, 2048, 4096)),
    *((64, 784, 256), (2048, 128, 512), (128, 2048, 128), (100, 173, 301), (700, 200, 4096)),
    *((16, 4096, 16), (4096, 16, 4096), (16, 1024, 1024), (1024, 1024, 16), (4096, 64, 64)),
    *((1, n, n) for n in (256, 777, 1024, 4096)),
    *((n, n, 1) for n in (256, 777, 1024, 4096)),
]
_QUICK_LIMIT = 1024**3
_SHORT_CALL = 20e-6
# These make OpenBLAS use kernels or blocks meant for another processor.
_HANDICAPS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"
_LEGEND = """\
Ratio: OpenBLAS's time divided by Rushlight's. OpenBLAS writes into a given array, with one thread
or all, whichever is faster. Both operands change between calls, so no packed copy can be reused."""


def _operands(sizes: Sizes, convert: Callable[[np.ndarray], Any]) -> Iterator[tuple[Any, Any]]:
    rng = np.random.default_rng(0)

    def both_layouts(rows: int, columns: int) -> tuple[Any, Any]:
        values = rng.random(rows * columns, np.float32)
        return convert(values.reshape(rows, columns)), convert(values.reshape(columns, rows)).T

    lefts, rights = both_layouts(*sizes[:2]), both_layouts(*sizes[1:])
    return ((left, right) for left in lefts for right in rights)


def _median_call(change: Callable[[], Any], multiply: Callable[[], Any], seconds: float) -> float:
    multiply()
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        change()
        start = time.perf_counter()
        multiply()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def openblas_times(sizes: Sizes, seconds: float) -> Times:
    out = np.empty((sizes[0], sizes[2]), np.float32)

    def call(left: np.ndarray, right: np.ndarray, threads: int | None) -> float:
        with threadpool_limits(threads):
            return _median_call(
                lambda: (np.negative(left, out=left), np.negative(right, out=right)),
                lambda: np.matmul(left, right, out=out),
                seconds,
            )

    return [min(call(*pair, 1), call(*pair, None)) for pair in _operands(sizes, np.array)]


def rushlight_times(sizes: Sizes, seconds: float) -> Times:
    import rushlight as rl

    def call(left: rl.Tensor, right: rl.Tensor) -> float:
        return _median_call(
            lambda: (left.neg_(), right.neg_(), rl.synchronize()),
            lambda: (left @ right, rl.synchronize()),
            seconds,
        )

    return [call(*pair) for pair in _operands(sizes, rl.tensor)]


def _measure(
    sweep: Sequence[Sizes], rounds: int, seconds: float, announce: Callable[[str], None]
) -> dict[Sizes, tuple[Times, Times]]:
    """Each side's best times over the rounds, taken in a process of its own."""
    for name in _HANDICAPS:
        os.environ.pop(name, None)
    spawn, results = multiprocessing.get_context("spawn"), {}
    with ProcessPoolExecutor(1, spawn) as theirs, ProcessPoolExecutor(1, spawn) as ours:

        def turn(sizes: Sizes) -> tuple[Times, Times]:
            peer = theirs.submit(openblas_times, sizes, seconds).result()
            time.sleep(SETTLE_SECONDS)
            return peer, ours.submit(rushlight_times, sizes, seconds).result()

        for sizes in sweep:
            announce(_named(sizes))
            results[sizes] = tuple(np.min([turn(sizes) for _ in range(rounds)], axis=0))
    return results


def _named(sizes: Sizes) -> str:
    return "×".join(map(str, sizes))


def _table(results: Mapping[Sizes, tuple[Times, Times]]) -> Table:
    ratios = [f"Ratio {layout}" for layout in LAYOUTS]
    table = new_table(["Rows×depth×columns"], ["OpenBLAS AB µs", "Rushlight AB µs", *ratios])
    for sizes, (theirs, ours) in results.items():
        figures = (f"{ratio:.2f}" for ratio in np.divide(theirs, ours))
        table.add_row(_named(sizes), f"{theirs[0] * 1e6:.1f}", f"{ours[0] * 1e6:.1f}", *figures)
    return table


def summary(results: Mapping[Sizes, tuple[Times, Times]]) -> str:
    cases = [
        (theirs / ours, theirs, f"{_named(sizes)} {layout}")
        for sizes, times in results.items()
        for layout, theirs, ours in zip(LAYOUTS, *times, strict=True)
    ]
    long = [case for case in cases if case[1] > _SHORT_CALL]
    overall, among_long = (statistics.median(case[0] for case in each) for each in (cases, long))
    least, _, where = min(long)
    return (
        f"Median ratio: {overall:.2f}. Of {len(long)} calls over 20 µs: median {among_long:.2f}, "
        f"{sum(case[0] < 0.85 for case in long)} under 0.85, least {least:.2f} at {where}."
    )


def main() -> None:
    options = command.parse(__doc__, quick="take one short turn, at sizes up to 1024³")
    sweep = [sizes for sizes in SWEEP if not options.quick or np.prod(sizes) <= _QUICK_LIMIT]
    rounds, seconds = (1, 0.02) if options.quick else (3, 0.05)
    with command.announcing() as announce:
        results = _measure(sweep, rounds, seconds, announce)
    command.show(_table(results), f"{summary(results)}\n{_LEGEND}")


if __name__ == "__main__":
    main()
