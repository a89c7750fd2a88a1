"""Measure how much longer the mean step takes while another process keeps one core busy."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks import command
from benchmarks.catalogue import select
from benchmarks.race import Schedule, Worker, started
from benchmarks.report import new_table

# It stays on one core where it can, and ends by itself if the benchmark is killed.
_SPIN = """
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    sum(range(100_000))
"""
_LEGEND = "Means, since a median would hide the steps that waited for a descheduled thread."


@contextmanager
def busy_core() -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([sys.executable, "-c", _SPIN], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def _alone_and_beside(worker: Worker, schedule: Schedule) -> tuple[float, float]:
    alone, beside = [], []
    for _ in range(schedule.rounds):
        alone += worker.take_turn(schedule.turn_seconds)
        with busy_core():
            beside += worker.take_turn(2 * schedule.turn_seconds)
    command.finished([worker.result], worker.name)
    return statistics.fmean(alone), statistics.fmean(beside)


def main() -> None:
    options = command.parse(
        __doc__,
        quick="take fewer and shorter turns",
        workloads=["reference"],
        contenders=["rushlight-plain"],
    )
    table = new_table(["Workload", "Contender"], ["Alone ms", "With neighbour ms", "Growth"])
    with command.announcing() as announce:
        for workload in select(options.workloads):
            entries = [(workload, contender) for contender in options.contenders]
            with started(entries, announce=announce, verbose=options.verbose) as workers:
                for worker in workers:
                    alone, beside = _alone_and_beside(worker, command.schedule_for(options))
                    figures = (
                        f"{each:.2f}" for each in (alone * 1e3, beside * 1e3, beside / alone)
                    )
                    table.add_row(workload.name, worker.result.contender.name, *figures)
    command.show(table, _LEGEND)


if __name__ == "__main__":
    main()
