"""The `rushlight dashboard` command, and the dashboard that stands beside a run."""

from __future__ import annotations

import importlib.util
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rushlight.dashboard._access import LOOPBACK, USUAL_PORT, Door


def dashboard(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A run's folder, or one with runs under it.")
    ] = Path("runs"),
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"By default {USUAL_PORT}, or another if it is taken."),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback needs a token.")
    ] = LOOPBACK,
    token_file: Annotated[
        typer.FileText | None,
        typer.Option(metavar="FILE", help="Holds the token. Without it, one is made if needed."),
    ] = None,
) -> None:
    """Show every run under a folder, live or finished, in the browser.

    Example: rushlight dashboard runs --port 9000
    """
    require_packages()
    if not folder.is_dir():
        raise typer.TyperException(f"{folder}: no such folder")
    try:
        door = Door.open(host, port, token_file.read(1024).strip() if token_file else None)
    except (socket.gaierror, UnicodeError):
        raise typer.TyperException(f"--host {host} is not an address of this machine") from None
    except OSError as error:
        place, reason = host if port is None else f"{host}:{port}", os.strerror(error.errno or 0)
        raise typer.TyperException(f"cannot listen on {place}: {reason}") from None
    except ValueError as error:
        raise typer.TyperException(str(error)) from None
    from rushlight.dashboard._server import serve

    print(f"Dashboard: {door.address}", flush=True)
    serve(folder, door)


@contextmanager
def beside(folder: str | os.PathLike[str], say: Callable[[str], None]) -> Iterator[str | None]:
    """Serve a folder, which need not exist yet, from another process, and give its address.

    That process ends with the block, or with this process. If it cannot start, the run goes on.
    """
    require_packages()
    # -P keeps the user's own modules, in the working folder, from standing in for the server's.
    command = [sys.executable, "-P", "-m", "rushlight.dashboard"]
    with subprocess.Popen(
        [*command, Path(folder).absolute(), str(os.getpid())],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C is for the run, which may take a while to save
    ) as process:
        owner = os.getpid()
        try:
            assert process.stdout is not None
            address = process.stdout.readline().strip()
            say(f"Dashboard: {address}" if address else "The dashboard could not start.")
            yield address or None
        finally:
            if os.getpid() == owner:  # a script's forked child leaves through here as well
                process.kill()


def require_packages() -> None:
    if missing := [x for x in ("aiohttp", "plotly") if importlib.util.find_spec(x) is None]:
        raise typer.TyperException(
            f"the dashboard needs {' and '.join(missing)}: pip install 'rushlight[dashboard]'"
        )
