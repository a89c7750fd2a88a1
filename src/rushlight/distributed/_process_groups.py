"""PyTorch's process groups, over the trainers of an MPI job."""

from __future__ import annotations

import importlib.util
import multiprocessing
import os
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from rushlight.distributed._group import Group
from rushlight.distributed._plan import launched
from rushlight.distributed._world import world
from rushlight.engine.flush import synchronize
from rushlight.tensor import arguments


class Backend(str):
    """Whichever is named, MPI does the work."""

    GLOO, NCCL, MPI = "gloo", "nccl", "mpi"

    def __new__(cls, name: str) -> Backend:
        for each in name.lower().split(","):
            if each.rpartition(":")[2] not in (cls.GLOO, cls.NCCL, cls.MPI):
                raise ValueError(f"Invalid backend: {name!r}; the choices are gloo, nccl and mpi")
        return super().__new__(cls, name.lower())


class ProcessGroup:
    """Some of the job's trainers. `init_process_group` and `new_group` make them."""

    def __init__(self, ranks: Group, backend: Backend, timeout: timedelta | None) -> None:
        self._ranks = ranks if timeout is None else ranks.within(timeout.total_seconds())
        self._backend = backend

    def rank(self) -> int:
        return self._ranks.rank

    def size(self) -> int:
        return self._ranks.size

    def name(self) -> str:
        return str(self._backend)


class GroupMember:
    #: The default group, while there is one.
    WORLD: ProcessGroup | None = None
    #: What `new_group` gives to the ranks that it leaves out.
    NON_GROUP_MEMBER: Any = -100


group = GroupMember


def is_available() -> bool:
    """Always: a world of one needs no MPI."""
    return True


is_gloo_available = is_nccl_available = is_available


def is_mpi_available() -> bool:
    return importlib.util.find_spec("mpi4py") is not None


def is_initialized() -> bool:
    return GroupMember.WORLD is not None


def is_torchelastic_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the processes that `rushlight launch`, mpiexec or srun has started.

    They have met already, so `init_method` has nothing to do. `timeout` is how long a call waits
    for a rank that is alive, and by default is that of `launch`.
    """
    arguments.not_built("init_process_group", store=store)
    if is_initialized():
        raise ValueError("trying to initialize the default process group twice!")
    name = Backend(backend or Backend.GLOO)
    wanted = world_size if world_size != -1 else int(os.environ.get("WORLD_SIZE", "1"))
    is_child = multiprocessing.parent_process() is not None
    if is_child if launched() else wanted > 1:
        raise RuntimeError(
            "init_process_group: processes that mp.spawn or torchrun makes cannot be joined, since "
            "MPI must start them. Call the worker's function directly, with the rank from "
            f"os.environ['RANK'], and run `rushlight launch -n {wanted} run SCRIPT`"
        )
    if (trainers := world().trainers) is None:
        raise RuntimeError("init_process_group: this rank is a server, which only `train` uses")
    for what, given, own in ("rank", rank, trainers.rank), ("size", world_size, trainers.size):
        if given not in (-1, own):
            raise ValueError(f"init_process_group: the {what} is {own}, but {given} was given")
    GroupMember.WORLD = ProcessGroup(trainers, name, timeout)


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """Forget the default group. MPI itself ends with the process."""
    if group != GroupMember.NON_GROUP_MEMBER and resolved(group) is GroupMember.WORLD:
        synchronize()
        GroupMember.WORLD = None


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
) -> Any:
    """A group of these ranks. All ranks call this, in the same order, members or not."""
    arguments.not_built("new_group", use_local_synchronization=use_local_synchronization)
    default = resolved(None)
    everyone = range(default.size())
    listed = list(everyone if ranks is None else ranks)
    if len(set(listed).intersection(everyone)) != len(listed):
        raise ValueError(f"new_group: {listed} are not distinct ranks among {default.size()}")
    name = default._backend if backend is None else Backend(backend)
    synchronize()
    # Ranks may name different groups in one call, provided that those do not overlap.
    own = default._ranks.split(min(listed) if default.rank() in listed else None)
    return GroupMember.NON_GROUP_MEMBER if own is None else ProcessGroup(own, name, timeout)


def resolved(group: ProcessGroup | None) -> ProcessGroup:
    if GroupMember.WORLD is None:
        raise ValueError("Default process group has not been initialized: call init_process_group")
    if group is not None and not isinstance(group, ProcessGroup):
        raise ValueError(f"expected a process group that this rank is in, not {group!r}")
    return group or GroupMember.WORLD


def get_rank(group: ProcessGroup | None = None) -> int:
    return -1 if group == GroupMember.NON_GROUP_MEMBER else resolved(group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    return -1 if group == GroupMember.NON_GROUP_MEMBER else resolved(group).size()


def get_backend(group: ProcessGroup | None = None) -> Backend:
    return resolved(group)._backend


def get_process_group_ranks(group: ProcessGroup | None) -> list[int]:
    return list(resolved(group)._ranks.members)


def get_group_rank(group: ProcessGroup | None, global_rank: int) -> int:
    if global_rank not in (members := get_process_group_ranks(group)):
        raise ValueError(f"rank {global_rank} is not in the group of {members}")
    return members.index(global_rank)


def get_global_rank(group: ProcessGroup | None, group_rank: int) -> int:
    if not 0 <= group_rank < len(members := get_process_group_ranks(group)):
        raise ValueError(f"the group of {members} has no rank {group_rank}")
    return members[group_rank]


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    if "LOCAL_RANK" not in os.environ and fallback_rank is None:
        raise RuntimeError("LOCAL_RANK is not set; start the job with `rushlight launch`")
    return int(os.environ.get("LOCAL_RANK", fallback_rank or 0))
