"""The `rushlight run` command."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from rushlight import _alias
from rushlight.cli._dashboard import beside, require_packages
from rushlight.distributed._plan import launcher_rank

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
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Serve the runs under this folder while it runs.")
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

    def start() -> int:
        with beside(".", print) if dashboard and not launcher_rank() else nullcontext():
            return _alias.run(script, arguments or [], is_module=module)

    if dashboard:
        require_packages()  # while a refusal still becomes one line
    return start
