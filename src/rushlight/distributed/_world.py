"""The processes of a job, and this one's place among them."""

from __future__ import annotations

import atexit
import ctypes
import dataclasses
import os
import socket
import sys
import threading
from typing import Any

from rushlight.distributed._group import Group
from rushlight.distributed._plan import (
    MISSING,
    Plan,
    Role,
    describe,
    is_slurm_step,
    launched,
    launcher_rank,
    launcher_size,
)
from rushlight.distributed._requests import progress
from rushlight.distributed._watch import Watch, abandon
from rushlight.settings import settings


@dataclasses.dataclass(frozen=True)
class World:
    """Trainers come first in `all`, then dense servers, then sparse ones."""

    all: Group
    #: None on a server.
    trainers: Group | None
    plan: Plan
    #: Where each rank runs.
    machines: tuple[str, ...]

    @property
    def role(self) -> Role:
        return self.plan.role_of(self.all.rank, self.all.size)

    @property
    def machine(self) -> str:
        return self.machines[self.all.rank]

    @property
    def trainer_ranks(self) -> range:
        return range(self.plan.trainers_among(self.all.size))

    @property
    def dense_ranks(self) -> range:
        return range(self.trainer_ranks.stop, self.trainer_ranks.stop + self.plan.ports_num)

    @property
    def sparse_ranks(self) -> range:
        return range(self.dense_ranks.stop, self.all.size)

    @property
    def waiting_seconds(self) -> float:
        """How long this process has waited for others so far."""
        return progress.waited


_world: World | None = None
_status = 0


def world() -> World:
    """The first call starts MPI, and waits for all ranks. A process alone is a world of one."""
    global _world
    if _world is None:
        plan = Plan.inherited()
        if launched() and launcher_size() != 1:
            _world = _joined(plan)
        else:
            plan.trainers_among(1)
            _world = World(alone := Group(), alone, plan, (socket.gethostname(),))
    return _world


def leave_without_waiting(status: int) -> None:
    """This rank has failed. Other exit handlers still run, but the other ranks are not awaited."""
    global _status
    _status = status


def share_of_cores(local_trainers: int) -> int:
    """A trainer's threads. Servers mostly sleep, so the trainers share out all the cores."""
    from rushlight.backends.cpu.cores import usable_cores

    if (granted := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal() and is_slurm_step():
        return max(1, min(usable_cores(), int(granted)))
    return max(1, usable_cores() // local_trainers)


def _joined(plan: Plan) -> World:
    guard = threading.Timer(
        plan.timeout,
        abandon,
        [
            f"RankFailure: rank {launcher_rank()} waited {plan.timeout:g} s for the others to "
            "start MPI: one has not got that far, or cannot be reached"
        ],
    )
    guard.daemon = True
    guard.start()
    try:
        comm = _started_mpi()
        size = comm.Get_size()
        if size != (expected := launcher_size() or size):
            raise RuntimeError(
                f"{expected} processes were started, but MPI has joined {size}: the launcher "
                "belongs to another MPI than mpi4py's. With srun, try --mpi=pmi2"
            )
        everyone = Group(comm.Dup(), range(size), plan.timeout)
        machines = tuple(everyone.all_gather_json(socket.gethostname()))
        roles = [plan.role_of(rank, size) for rank in range(size)]
        trainers = everyone.split(0 if roles[everyone.rank] == "trainer" else None)
        names = list(map(describe, range(size), roles, machines))
        progress.watch = Watch(comm.Dup(), names, plan.timeout)
    finally:
        guard.cancel()
    atexit.register(_leave, progress.watch, os.getpid())
    local_trainers = machines[: roles.count("trainer")].count(machines[everyone.rank])
    settings.threads = settings.threads or (share_of_cores(local_trainers) if trainers else 1)
    return World(everyone, trainers, plan, machines)


def _started_mpi() -> Any:
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=False)
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second is for a missing library
        raise ImportError(MISSING) from error
    if not MPI.Is_initialized():
        # mpi4py's own call keeps the GIL, so that no thread could end a start that hangs.
        start = ctypes.CDLL(MPI.__file__).MPI_Init_thread
        start(None, None, MPI.THREAD_MULTIPLE, ctypes.byref(ctypes.c_int()))
        MPI.COMM_WORLD.Set_errhandler(MPI.ERRORS_RETURN)
    if MPI.Query_thread() != MPI.THREAD_MULTIPLE:
        raise RuntimeError("this MPI library was built without MPI_THREAD_MULTIPLE, which we need")
    return MPI.COMM_WORLD


def _leave(watch: Watch, process: int) -> None:
    from mpi4py import MPI

    if os.getpid() != process:
        return
    if _status:
        abandon(status=_status)
    if hasattr(sys, "last_value"):  # an exception has ended the program, and has been shown
        abandon(f"{watch.names[MPI.COMM_WORLD.Get_rank()]} failed: {sys.last_value!r}")
    sys.stdout.flush()
    watch.leave()
    progress.stop()
    MPI.Finalize()
