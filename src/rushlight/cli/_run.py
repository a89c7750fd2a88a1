"""The `rushlight run` command."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from rushlight import _alias

#: Whatever follows the script's name is the script's.
CONTEXT = {"allow_interspersed_args": False}


def run(
    script: Annotated[str, typer.Argument(metavar="SCRIPT", help="A Python file.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="The script's own arguments.")
    ] = None,
    module: Annotated[
        bool, typer.Option("--module", "-m", help="SCRIPT is a module's name, as in python -m.")
    ] = False,
) -> Callable[[], int]:
    """Run a PyTorch script unchanged, with torch and torchvision meaning Rushlight.

    Example: rushlight run train.py --epochs 3
    """
    if not module:
        try:
            Path(script).open("rb").close()
        except OSError as error:
            raise typer.TyperException(f"{script}: {error.strerror}") from None
    return functools.partial(_alias.run, script, arguments or [], is_module=module)
