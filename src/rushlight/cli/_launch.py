"""The `rushlight launch` command."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

#: Whatever follows `train` or `run` is that command's.
CONTEXT = {"allow_interspersed_args": False}


def _count(text: str, *names: str, least: int = 0, most: int = 4096) -> Any:
    return typer.Option(*names, metavar="N", min=least, max=most, help=text)


def launch(
    context: typer.Context,
    command: Annotated[
        list[str], typer.Argument(metavar="train|run ARGS...", help="What each process runs.")
    ],
    trainers: Annotated[
        int | None,
        _count("Trainers. By default, one for each host.", "--num-gradient-servers", "-n", least=1),
    ] = None,
    trainer_id: Annotated[
        int | None, _count("This trainer's index, which is checked against the launcher's.")
    ] = None,
    ports_num: Annotated[int, _count("Dense parameter servers. With none, all-reduce.")] = 0,
    ports_num_for_sparse: Annotated[int, _count("Servers for sparse embedding tables.")] = 0,
    async_count: Annotated[int, _count("Greatest staleness in steps; 0 is synchronous.")] = 0,
    log_period_server: Annotated[
        int, _count("Updates between a server's lines; 0 for none.", most=10**9)
    ] = 500,
    loadsave_parameters_in_pserver: Annotated[
        bool,
        typer.Option(
            "--loadsave-parameters-in-pserver", help="Servers write and read their own shards."
        ),
    ] = False,
    hosts: Annotated[
        str, typer.Option(metavar="A,B", help="Machines, which take the processes in turn.")
    ] = "",
    remote_shell: Annotated[
        str | None, typer.Option(metavar="PROGRAM", help="Reaches a host, in place of ssh.")
    ] = None,
    nics: Annotated[str, typer.Option(metavar="A,B", help="Network interfaces to use.")] = "",
    port: Annotated[
        int, _count("The first port that the job may listen on.", least=1, most=65535)
    ] = 20134,
    rdma_tcp: Annotated[Literal["tcp", "rdma"], typer.Option(help="The transport.")] = "tcp",
    data_server_port: Annotated[
        int | None,
        _count("Serve --data and --test-data to workers that lack them.", least=1, most=65535),
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=1, max=10**6, help="How long a rank may be awaited."),
    ] = 120,
    max_restarts: Annotated[int, _count("Times to go on after a failure.", most=10**6)] = 0,
) -> Callable[[], int]:
    """Train in several processes, on one machine or on many.

    Examples:

    rushlight launch -n 2 train cnn

    rushlight launch -n 8 --hosts a,b --ports-num 2 train my_job.py

    rushlight launch -n 2 run script.py
    """
    from rushlight.cli import _ranks
    from rushlight.distributed._launching.mpiexec import Network
    from rushlight.distributed._plan import Plan

    if command[0] not in ("train", "run"):
        raise typer.TyperException(f"launch starts train or run, not {command[0]!r}")
    if timeout != timeout:
        raise typer.TyperException("--timeout must be a number")
    plan = Plan(
        ports_num,
        ports_num_for_sparse,
        async_count,
        log_period_server,
        loadsave_parameters_in_pserver,
        timeout,
        restarts=int(os.environ.get("SLURM_RESTART_COUNT", "0")),
    )
    for flag in ("async_count", "loadsave_parameters_in_pserver"):
        if getattr(plan, flag) and not plan.servers:
            raise typer.TyperException(
                f"--{flag.replace('_', '-')} needs servers: --ports-num or --ports-num-for-sparse"
            )
    network = Network(_listed(hosts), _listed(nics), port, rdma_tcp == "rdma", remote_shell)
    flags = _flags_of(context, command)
    data = [Path(flags[name]) for name in ("data", "test_data") if flags.get(name)]
    if data_server_port and not data:
        raise typer.TyperException("--data-server-port serves train's --data, and none is given")
    job = _ranks.Launch(command, flags, plan, network, max_restarts, data_server_port, data)
    return functools.partial(job.run, trainers, trainer_id)


def _listed(text: str) -> tuple[str, ...]:
    return tuple(each.strip() for each in text.split(",")) if text else ()


def _flags_of(context: typer.Context, command: list[str]) -> dict[str, Any]:
    """Those of `train`. A mistake in them is then reported once, and not by every rank."""
    from rushlight.cli._failures import explained
    from rushlight.train import _options

    root: Any = context.find_root()
    given = root.command.commands[command[0]].make_context(command[0], command[1:], root).params
    if command[0] != "train":
        return {}
    with explained(given["job"], in_full=False):
        listed = _options.read_file(Path(given["config"])) if given["config"] else {}
        typed = {k: v for k, v in given.items() if k in _options.FLAGS and v not in ([], ())}
        return {**listed, **_options.checked(typed), "job": given["job"]}
