"""The root of the command line, where every refusal becomes one line."""

import functools
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import rushlight
from rushlight.cli import _dashboard, _flags, _info, _jobs, _launch, _run
from rushlight.train._errors import ReplicasError

app = typer.Typer(
    help="Rushlight: deep learning with PyTorch's API, compiled at run time.",
    add_completion=False,
    no_args_is_help=True,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda flag: flag.replace("_", "-"),
    },
)
app.command()(_info.info)
app.command()(_dashboard.dashboard)
app.command(context_settings=_run.CONTEXT)(_run.run)
app.command(context_settings=_launch.CONTEXT)(_launch.launch)
for _each in _jobs.COMMANDS:
    app.command()(_flags.command(_each))


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"rushlight {rushlight.__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Print the version.")


@app.callback()
def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """Typer finds the options that stand before a command here."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments` (by default the process's) and return its exit status."""
    command = typer.main.get_command(app)
    try:
        status = command.main(arguments, prog_name="rushlight", standalone_mode=False)
    except typer.TyperException as error:
        # A group that was given no command has printed its help, and has nothing to add.
        if message := " ".join(error.format_message().splitlines()):
            print(f"rushlight: error: {message}", file=sys.stderr)
        return error.exit_code
    except ReplicasError as wanted:
        words = sys.argv[1:] if arguments is None else arguments
        status = functools.partial(main, ["launch", "-n", str(wanted.count), *words])
    if callable(status):  # a user's program, which Typer's handling of errors must not reach
        status = status()
    return status if isinstance(status, int) else 0
