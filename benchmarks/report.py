"""Turns the results of the races into tables."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.catalogue import CATALOGUE
from benchmarks.peak import Peak
from benchmarks.race import Result

Results = Mapping[str, Sequence[Result]]
"""Every contender's result, by the name of the workload."""

_LEGEND = """\
Step: the median over all turns. Ratio: PyTorch's best step divided by this one; above 1 is faster.
Of peak: the arithmetic of matrix products and convolutions per second, as a share of the FMA peak.
First step: includes compiling, so it depends on what the disk caches hold.
Memory: the peak resident size of the training process, imports and batches included."""


def ratios(results: Sequence[Result]) -> dict[str, float]:
    """Each finisher's speed relative to PyTorch's best mode; empty if no such mode finished."""
    finished = [result for result in results if not result.error]
    best = min((result.step for result in finished if result.contender.is_pytorch), default=None)
    if best is None:
        return {}
    return {result.contender.name: best / result.step for result in finished}


def new_table(labels: Sequence[str], figures: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for label in labels:
        table.add_column(label, no_wrap=True)
    for figure in figures:
        table.add_column(figure, justify="right")
    return table


def _steps_table(results: Results, peak: Peak) -> Table:
    table = new_table(
        ["Workload", "Contender"], ["Step ms", "Ratio", "Of peak", "First step s", "Memory MB"]
    )
    for workload, field in results.items():
        ratio_of, flops = ratios(field), CATALOGUE[workload].flops
        for result in field:
            name = result.contender.name
            if result.error:
                table.add_row(workload, name, "failed")
                continue
            table.add_row(
                workload,
                name,
                f"{result.step * 1e3:.2f}",
                f"{ratio_of[name]:.2f}" if ratio_of else "-",
                f"{flops / result.step / peak.flops:.0%}" if flops else "-",
                f"{result.first_step:.2f}",
                f"{result.peak_memory / 1e6:.0f}",
            )
        table.add_section()
    return table


def _means_table(results: Results) -> Table:
    ratios_of = defaultdict(list)
    for field in results.values():
        for name, ratio in ratios(field).items():
            ratios_of[name].append(ratio)
    table = new_table(["Contender"], ["Geometric mean of ratios", "Workloads"])
    for name, values in ratios_of.items():
        mean = statistics.geometric_mean(values)
        table.add_row(name, f"{mean:.2f}", f"{len(values)} of {len(results)}")
    return table


def print_report(console: Console, results: Results, peak: Peak) -> None:
    """Print the peak, every result, the geometric means and the cause of each failure."""
    console.print(
        f"FMA peak: {peak.flops / 1e9:.0f} GFLOP/s in float32 "
        f"({peak.threads} threads, {peak.vectors.name})"
    )
    console.print(_steps_table(results, peak))
    means = _means_table(results)
    if means.row_count:
        console.print(means)
    console.print(_LEGEND, soft_wrap=True)
    for workload, field in results.items():
        for result in field:
            if result.error:
                failure = f"{result.contender.name} failed on {workload}: {result.error}"
                console.print(failure, markup=False, soft_wrap=True)
