"""The benchmark's command line."""

import argparse
import sys

from rich.console import Console

from benchmarks.catalogue import CATALOGUE, GROUPS, select
from benchmarks.contenders import CONTENDERS
from benchmarks.peak import measure_peak
from benchmarks.race import Schedule, race
from benchmarks.report import print_report

_FULL = Schedule(rounds=6, turn_seconds=0.4)
_QUICK = Schedule(rounds=2, turn_seconds=0.25)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time one training step of each reference workload on Rushlight and PyTorch.",
    )
    for flag, names, default in (
        ("workloads", [*GROUPS, *CATALOGUE], "reference"),
        ("contenders", CONTENDERS, "all"),
    ):
        parser.add_argument(
            f"-{flag[0]}",
            f"--{flag}",
            nargs="+",
            choices=list(names),
            metavar="NAME",
            help=f"any of {', '.join(names)} (default: {default})",
        )
    parser.add_argument(
        "-q",
        "--quick",
        action="store_true",
        help="take fewer and shorter turns, and leave out torch-compiled unless it is named",
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show the workers' warnings and tracebacks"
    )
    return parser


def main() -> int:
    """Run the benchmark. The status is 1 if Rushlight failed on a workload."""
    options = _parser().parse_args()
    names = options.contenders or [
        name for name in CONTENDERS if not (options.quick and name == "torch-compiled")
    ]
    contenders = [CONTENDERS[name] for name in names]
    schedule = _QUICK if options.quick else _FULL

    with Console(stderr=True).status("FMA peak", refresh_per_second=1) as status:
        peak_before = measure_peak()
        results = {
            workload.name: race(
                workload,
                contenders,
                schedule,
                announce=status.update,
                verbose=options.verbose,
            )
            for workload in select(options.workloads or ["reference"])
        }
        # A peak measured during someone else's burst of work would flatter every contender.
        peak = max(peak_before, measure_peak(), key=lambda peak: peak.flops)

    print_report(Console(highlight=False, width=100), results, peak)
    every_result = (result for field in results.values() for result in field)
    return int(any(result.error and not result.contender.is_pytorch for result in every_result))


if __name__ == "__main__":
    sys.exit(main())
