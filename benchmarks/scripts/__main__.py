"""Time whole scripts on Rushlight and PyTorch, with warm caches."""

from benchmarks import command
from benchmarks.contenders import PYTORCH_MODES
from benchmarks.scripts.script import SCRIPTS
from benchmarks.scripts.timing import compare

_LEGEND = """\
Whole: the process from start to exit, imports included; the median of three, or one if quick.
Loop: reading the data and every step, the first included. Ratio: to PyTorch's best mode.
A quick run takes fewer steps, so start-up weighs more in it."""


def main() -> None:
    options = command.parse(
        __doc__,
        quick="run once with fewer steps",
        workloads=[name for name in SCRIPTS if name != "text"],
        choices=SCRIPTS,
        contenders=[*PYTORCH_MODES, "rushlight-plain"],
    )
    command.show(compare(options.workloads, options, lambda each: each.is_pytorch), _LEGEND)


if __name__ == "__main__":
    main()
