"""Measure how a step's time and memory grow at ten times the batch, depth or length."""

from benchmarks import command
from benchmarks.catalogue import TENFOLD
from benchmarks.race import alternate
from benchmarks.report import new_table
from benchmarks.workloads import WORKLOADS

_LEGEND = """\
Each workload takes turns with its tenfold self.
Memory: the peak resident size, less what the process held before it made the model."""


def main() -> None:
    options = command.parse(
        __doc__,
        quick="take fewer and shorter turns",
        workloads=list(TENFOLD),
        choices=TENFOLD,
        contenders=["rushlight-plain"],
    )
    schedule = command.schedule_for(options)
    table = new_table(
        ["Workload", "Contender"],
        ["Step ms", "Tenfold", "Growth", "Memory MB", "Tenfold", "Growth"],
    )
    with command.announcing() as announce:
        for name in options.workloads:
            pair = WORKLOADS[name.partition("-")[0]], TENFOLD[name]
            for contender in options.contenders:
                entries = [(workload, contender) for workload in pair]
                results = alternate(entries, schedule, announce=announce, verbose=options.verbose)
                small, large = command.finished(results, name)
                before, after = (each.peak_memory - each.idle_memory for each in results)
                table.add_row(
                    name,
                    contender.name,
                    f"{small.step * 1e3:.2f}",
                    f"{large.step * 1e3:.2f}",
                    f"{large.step / small.step:.1f}",
                    f"{before / 1e6:.0f}",
                    f"{after / 1e6:.0f}",
                    f"{after / before:.1f}",
                )
    command.show(table, _LEGEND)


if __name__ == "__main__":
    main()
