"""What the benchmarks' command lines have in common."""

import argparse
import compileall
import importlib.util
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table

from benchmarks.catalogue import CATALOGUE, GROUPS
from benchmarks.contenders import CONTENDERS, Contender
from benchmarks.race import Result, Schedule


def parse(
    description: str | None,
    *,
    quick: str,
    workloads: Sequence[str] = (),
    choices: Collection[str] = (*GROUPS, *CATALOGUE),
    contenders: Sequence[str] = (),
) -> argparse.Namespace:
    """Read `-q` and `-v`, and `-w` and `-c` where the command has defaults for them."""
    parser = argparse.ArgumentParser(description=description)
    for flag, names, default in (
        ("workloads", choices, workloads),
        ("contenders", CONTENDERS, contenders),
    ):
        if default:
            parser.add_argument(
                f"-{flag[0]}",
                f"--{flag}",
                nargs="+",
                choices=list(names),
                default=default,
                metavar="NAME",
                help=f"any of {', '.join(names)} (default: {' '.join(default)})",
            )
    if "torch-compiled" in contenders:
        quick += ", and leave out torch-compiled unless it is named"
    parser.add_argument("-q", "--quick", action="store_true", help=quick)
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show the workers' warnings and tracebacks"
    )
    options = parser.parse_args()
    if contenders:
        skipped = "torch-compiled" if options.quick and options.contenders is contenders else None
        options.contenders = [CONTENDERS[name] for name in options.contenders if name != skipped]
    return options


def schedule_for(options: argparse.Namespace) -> Schedule:
    return Schedule(2, turn_seconds=0.25) if options.quick else Schedule(6, turn_seconds=0.4)


@contextmanager
def announcing() -> Iterator[Callable[[str], None]]:
    """Give a function that says on the terminal what is being measured."""
    with Console(stderr=True).status("starting", refresh_per_second=1) as status:
        yield status.update


def new_console() -> Console:
    return Console(highlight=False, width=100)


def cache_bytecode() -> None:
    """Compile Rushlight's sources, as pip does for an installed package and has for PyTorch."""
    package = importlib.util.find_spec("rushlight")
    assert package is not None
    for folder in package.submodule_search_locations or ():
        compileall.compile_dir(folder, quiet=2)


def failed(contender: Contender, workload: str, error: str | None) -> SystemExit:
    return SystemExit(f"{contender.name} failed on {workload}: {error}")


def finished(results: Iterable[Result], workload: str) -> list[Result]:
    """The results, for a table that has no use for some of them without the others."""
    results = list(results)
    for result in results:
        if result.error:
            raise failed(result.contender, workload, result.error)
    return results


def show(table: Table, legend: str) -> None:
    console = new_console()
    console.print(table)
    console.print(legend, soft_wrap=True)
