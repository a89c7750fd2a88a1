"""What a rank learns from its environment: the flags of `launch`, and its own place."""

from __future__ import annotations

import dataclasses
import os
from typing import Any, Literal

Role = Literal["trainer", "dense", "sparse"]

MISSING = "distributed training needs MPI: pip install 'rushlight[distributed]'"

_RANKS = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK")


@dataclasses.dataclass(frozen=True)
class Plan:
    """Each field travels as a variable: `ports_num` as LAUNCH_PORTS_NUM."""

    ports_num: int = 0
    ports_num_for_sparse: int = 0
    async_count: int = 0
    log_period_server: int = 500
    loadsave_parameters_in_pserver: bool = False
    timeout: float = 120.0
    #: How often the job has been started again.
    restarts: int = 0

    @classmethod
    def inherited(cls) -> Plan:
        given: dict[str, Any] = {}
        for field in dataclasses.fields(cls):
            if text := os.environ.get(name := _variable(field.name)):
                given[field.name] = _parsed(name, text, type(field.default))
        return cls(**given)

    def variables(self) -> dict[str, str]:
        values = {name: int(x) if isinstance(x, bool) else x for name, x in vars(self).items()}
        return {_variable(name): str(value) for name, value in values.items()}

    @property
    def servers(self) -> int:
        return self.ports_num + self.ports_num_for_sparse

    def trainers_among(self, size: int) -> int:
        if size <= self.servers:
            raise ValueError(f"{self.servers} servers leave no trainer among {size} processes")
        return size - self.servers

    def role_of(self, rank: int, size: int) -> Role:
        beyond = rank - self.trainers_among(size)
        return "trainer" if beyond < 0 else "dense" if beyond < self.ports_num else "sparse"


def launched() -> bool:
    """Whether this process is a rank that mpiexec, srun or `launch` started."""
    return launcher_rank() is not None


def launcher_rank() -> int | None:
    return _first_of(*_RANKS, *(["SLURM_PROCID"] if is_slurm_step() else []))


def is_slurm_step() -> bool:
    """Whether srun has started several tasks. A batch script has SLURM_PROCID too."""
    return os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1"


def launcher_size() -> int | None:
    return _first_of("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def describe(rank: int, role: Role, machine: str) -> str:
    return f"rank {rank} ({role if role == 'trainer' else f'{role} server'} on {machine})"


def local_place() -> tuple[int, int]:
    """This rank's number among those on its machine, and how many they are."""
    rank = _first_of("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID") or 0
    size = _first_of("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
    nodes = _first_of("SLURM_STEP_NUM_NODES") or 1
    return rank, size or -(-(launcher_size() or 1) // nodes)


def _first_of(*names: str) -> int | None:
    return next((int(os.environ[name]) for name in names if name in os.environ), None)


def _variable(field: str) -> str:
    return f"LAUNCH_{field.upper()}"


def _parsed(name: str, text: str, kind: Any) -> Any:
    try:
        value = float(text) if kind is float else int(text)
    except ValueError:
        value = -1
    if not (value > 0 if kind is float else value >= 0):
        wanted = "a number above 0" if kind is float else "a whole number, 0 or more"
        raise ValueError(f"{name} must be {wanted}, not {text!r}")
    return kind(value)
