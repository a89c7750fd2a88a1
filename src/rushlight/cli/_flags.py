"""Make a command from a function, with the trainer's flags as its options."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from rushlight.cli._failures import explained
from rushlight.train import _options
from rushlight.train._finding import RECIPES
from rushlight.train._options import FLAGS, Flag, Options

Action = Callable[..., int | None]

_JOB = typer.Argument(
    metavar="JOB", help=f"A recipe ({', '.join(RECIPES)}), or a Python file with a Job class."
)
_CONFIG = typer.Option(
    metavar="FILE", help="A TOML file of these flags. Those given here take precedence."
)
_DASHBOARD = typer.Option("--dashboard", help="Serve the dashboard beside the run.")
_TRACEBACK = typer.Option("--traceback", help="Show where an error arose.")


def command(action: Action) -> Callable[..., int | None]:
    """`action(job, flags)` is given only the flags that the user has set."""
    own = {name: flag for name, flag in FLAGS.items() if action.__name__ in flag.commands}

    def run(job: str, config: Path | None, traceback: bool, **given: Any) -> int | None:
        shown = {"dashboard": given.pop("dashboard")} if "dashboard" in given else {}
        with explained(job, in_full=traceback):
            # One file serves all commands, so it may hold flags that this one lacks.
            listed = _options.read_file(config) if config else {}
            if action.__name__ in ("test", "predict"):
                listed.pop("data", None)  # which is the data to train on
            flags = {name: each for name, each in listed.items() if name in own}
            typed = _options.checked({name: each for name, each in given.items() if each != []})
            if "config_args" in flags and "config_args" in typed:
                typed["config_args"] = flags["config_args"] | typed["config_args"]
            return action(job, flags | typed, **shown)

    parameters = [
        _parameter("job", Annotated[str, _JOB], inspect.Parameter.empty),
        *(_parameter(name, _annotation(name, flag), None) for name, flag in own.items()),
        _parameter("config", Annotated[Path | None, _CONFIG], None),
        _parameter("traceback", Annotated[bool, _TRACEBACK], False),
    ]
    if "dashboard" in inspect.signature(action).parameters:
        parameters.append(_parameter("dashboard", Annotated[bool, _DASHBOARD], False))
    run.__name__, run.__doc__ = action.__name__, action.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _annotation(name: str, flag: Flag) -> Any:
    spelt, default = _options.spelt(name), getattr(Options(), name)
    if flag.is_switch:
        both = f"{spelt}/--no-{spelt[2:]}" if name == "capture" else spelt
        return Annotated[
            bool | None, typer.Option(both, help=flag.help, show_default=False, metavar=" ")
        ]
    text = f"{flag.help} (Default: {default})" if default else flag.help
    option = typer.Option(spelt, metavar=flag.metavar, help=text, show_default=False)
    kind: Any = list[str] if flag.is_repeatable else str
    return Annotated[kind | None, option]
