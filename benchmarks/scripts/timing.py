"""Runs a script as each contender in turn, and tabulates the runs."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rich.table import Table

from benchmarks import command
from benchmarks.catalogue import CATALOGUE
from benchmarks.contenders import Contender
from benchmarks.jobs import ROOT
from benchmarks.report import new_table
from benchmarks.scripts.script import SCRIPTS

_ROUNDS = 3


@dataclass(frozen=True)
class Run:
    """One process, in seconds and bytes."""

    contender: Contender
    whole: float
    loop: float
    loss: float
    peak_memory: int


def run_once(name: str, contender: Contender, steps: int, *, verbose: bool = False) -> Run:
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-m", "benchmarks.scripts.script", name, contender.name, str(steps)],
        cwd=ROOT,
        env={**os.environ, **contender.environment},
        stdout=subprocess.PIPE,
        stderr=None if verbose else subprocess.PIPE,
        text=True,
    )
    whole = time.perf_counter() - start
    if process.returncode:
        output = (process.stderr or f"exit status {process.returncode}").splitlines()
        raise command.failed(contender, name, output[-1])
    return Run(contender, whole, **json.loads(process.stdout.splitlines()[-1]))


def _median_runs(
    name: str, options: argparse.Namespace, announce: Callable[[str], None]
) -> list[Run]:
    script = SCRIPTS[name]
    steps, rounds = (script.quick_steps, 1) if options.quick else (script.steps, _ROUNDS)
    contenders = [each for each in options.contenders if each.can_run(CATALOGUE[script.workload])]

    def run(contender: Contender, purpose: str) -> Run:
        announce(f"{name}: {contender.name}, {purpose}")
        return run_once(name, contender, steps, verbose=options.verbose)

    for contender in contenders:
        if contender.name == "torch-compiled" or not contender.is_pytorch:
            run(contender, "filling its cache")
    turns = [[run(each, f"round {index + 1}") for each in contenders] for index in range(rounds)]
    by_contender = zip(*turns, strict=True)
    return [sorted(runs, key=lambda run: run.whole)[rounds // 2] for runs in by_contender]


def compare(
    names: Iterable[str], options: argparse.Namespace, is_baseline: Callable[[Contender], bool]
) -> Table:
    """Time the scripts. Ratios are to the fastest baseline, or without one to the fastest run."""
    command.cache_bytecode()
    table = new_table(
        ["Script", "Contender"], ["Whole s", "Ratio", "Loop s", "Ratio", "Final loss", "Memory MB"]
    )
    with command.announcing() as announce:
        for name in names:
            runs = _median_runs(name, options, announce)
            baselines = [run for run in runs if is_baseline(run.contender)] or runs
            for run in runs:
                table.add_row(
                    name,
                    run.contender.name,
                    f"{run.whole:.2f}",
                    f"{min(each.whole for each in baselines) / run.whole:.2f}",
                    f"{run.loop:.2f}",
                    f"{min(each.loop for each in baselines) / run.loop:.2f}",
                    f"{run.loss:.3f}",
                    f"{run.peak_memory / 1e6:.0f}",
                )
            table.add_section()
    return table
