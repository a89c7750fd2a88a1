"""Time one training step of each workload on Rushlight and PyTorch."""

import sys

from benchmarks import command
from benchmarks.catalogue import select
from benchmarks.contenders import PYTORCH_MODES
from benchmarks.peak import measure_peak
from benchmarks.race import race
from benchmarks.report import print_report


def main() -> int:
    """Run the benchmark. The status is 1 if Rushlight failed on a workload."""
    options = command.parse(
        __doc__,
        quick="take fewer and shorter turns",
        workloads=["reference"],
        contenders=[*PYTORCH_MODES, "rushlight-plain", "rushlight-captured"],
    )
    schedule = command.schedule_for(options)
    with command.announcing() as announce:
        peak_before = measure_peak()
        results = {
            workload.name: race(
                workload, options.contenders, schedule, announce=announce, verbose=options.verbose
            )
            for workload in select(options.workloads)
        }
        # A peak measured during someone else's burst of work would flatter every contender.
        peak = max(peak_before, measure_peak(), key=lambda peak: peak.flops)

    print_report(command.new_console(), results, peak)
    every_result = (result for field in results.values() for result in field)
    return int(any(result.error and not result.contender.is_pytorch for result in every_result))


if __name__ == "__main__":
    sys.exit(main())
