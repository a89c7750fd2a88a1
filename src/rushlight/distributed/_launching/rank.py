"""What a process does first and last as one rank of a job."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Callable

from rushlight.distributed import _world
from rushlight.distributed._plan import Plan, launcher_rank, launcher_size, local_place
from rushlight.settings import settings

_ORDERLY = (0, 128 + signal.SIGINT, 128 + signal.SIGTERM)


def run(program: Callable[[], int]) -> int:
    _take_place()
    try:
        status = program()
    except SystemExit as request:
        if not isinstance(request.code, int | None):
            print(request.code, file=sys.stderr)
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
    if status not in _ORDERLY:
        _world.leave_without_waiting(status)
    return status


def _take_place() -> None:
    plan, rank = Plan.inherited(), launcher_rank() or 0
    trainers = plan.trainers_among(launcher_size() or 1)
    local_rank, local_size = local_place()
    if not plan.servers:
        local_trainers = local_size
    else:
        machines = _world.world().machines
        local_trainers = machines[:trainers].count(machines[rank])
    nodes = -(-trainers // max(local_trainers, 1))
    known = {
        "RANK": rank,
        "WORLD_SIZE": trainers,
        "LOCAL_RANK": local_rank,
        "LOCAL_WORLD_SIZE": local_trainers,
        "ROLE_RANK": rank,
        "ROLE_WORLD_SIZE": trainers,
        "ROLE_NAME": "default",
        "TORCHELASTIC_RESTART_COUNT": plan.restarts,
    }
    threads = _world.share_of_cores(local_trainers) if rank < trainers else 1
    defaults = {
        "GROUP_RANK": os.environ.get("SLURM_NODEID", rank % nodes),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": 20134,
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_MAX_RESTARTS": 0,
        "OMP_NUM_THREADS": threads,
    }
    os.environ.update({name: str(value) for name, value in known.items()})
    for name, value in defaults.items():
        os.environ.setdefault(name, str(value))
    settings.threads = settings.threads or threads
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # whole lines, or the ranks' would be mixed
            stream.reconfigure(line_buffering=True, write_through=False)
