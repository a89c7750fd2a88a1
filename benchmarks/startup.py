"""Time the import, and each workload's first step with an empty kernel cache and a full one."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace

from benchmarks import command
from benchmarks.catalogue import select
from benchmarks.contenders import Contender
from benchmarks.race import Result, Schedule, race
from benchmarks.report import new_table
from benchmarks.workloads import Workload

_IMPORT = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"
_FRAMEWORKS = "rushlight", "torch"
_LEGEND = """\
Seconds, each in a new process with its bytecode cached. Build: making the model and its optimizer.
Import, the median of {rounds}: rushlight {rushlight:.3f} s, torch {torch:.3f} s."""


def import_seconds(name: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _IMPORT.format(name)]))


def cold_and_warm(
    workload: Workload, contender: Contender, announce: Callable[[str], None], *, verbose: bool
) -> list[Result]:
    """Start twice with one new cache folder."""
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(("RUSHLIGHT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), folder)
        isolated = replace(contender, environment={**contender.environment, **caches})
        no_turns = Schedule(rounds=0, turn_seconds=0)
        results = race(workload, [isolated] * 2, no_turns, announce=announce, verbose=verbose)
    return command.finished(results, workload.name)


def main() -> None:
    options = command.parse(
        __doc__,
        quick="time fewer imports",
        workloads=["reference"],
        contenders=["rushlight-plain"],
    )
    command.cache_bytecode()
    table = new_table(
        ["Workload", "Contender"],
        ["Build, cold", "First step, cold", "Build, warm", "First step, warm"],
    )
    rounds = 3 if options.quick else 9
    with command.announcing() as announce:
        turns = [{name: import_seconds(name) for name in _FRAMEWORKS} for _ in range(rounds)]
        for workload in select(options.workloads):
            for contender in options.contenders:
                results = cold_and_warm(workload, contender, announce, verbose=options.verbose)
                times = (time for each in results for time in (each.building, each.first_step))
                table.add_row(workload.name, contender.name, *(f"{time:.2f}" for time in times))
    imports = {name: statistics.median(turn[name] for turn in turns) for name in _FRAMEWORKS}
    command.show(table, _LEGEND.format(rounds=rounds, **imports))


if __name__ == "__main__":
    main()
