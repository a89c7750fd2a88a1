"""The command and the variables that make mpiexec place a job and choose its network."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import psutil

from rushlight.distributed._launching import keeper
from rushlight.distributed._plan import MISSING, Plan

#: The ports of the range, besides four for each process.
_SPARE_PORTS = 16
_RDMA_DEVICES = Path("/sys/class/infiniband")


class LaunchError(Exception):
    """A job cannot be started as it was asked for."""


@dataclasses.dataclass(frozen=True)
class Network:
    hosts: tuple[str, ...] = ()
    nics: tuple[str, ...] = ()
    port: int = 20134
    is_rdma: bool = False
    remote_shell: str | None = None

    def check(self, size: int) -> None:
        present = sorted(psutil.net_if_addrs())
        for name in self.nics:
            if name not in present:
                raise LaunchError(f"--nics: there is no {name!r} here, only {', '.join(present)}")
        for host in self.hosts:
            if not re.fullmatch(r"\w[\w.-]*", host):
                raise LaunchError(f"--hosts: {host!r} is neither a name nor an IPv4 address")
        if self.is_rdma and not any(_RDMA_DEVICES.glob("*")):
            raise LaunchError("--rdma-tcp rdma: this machine has no RDMA device; use tcp")
        if self.last_port(size) > 65535:
            raise LaunchError(f"--port: the job needs {self.port} to {self.last_port(size)}")
        if self.remote_shell and not shutil.which(self.remote_shell):
            raise LaunchError(f"--remote-shell: {self.remote_shell} is not a program")

    @property
    def is_local(self) -> bool:
        """Without `hosts`, mpiexec takes those that a scheduler has granted."""
        schedulers = {"SLURM_JOB_ID", "PBS_NODEFILE", "LSB_JOBID", "PE_HOSTFILE", "HYDRA_HOST_FILE"}
        return not self.hosts and schedulers.isdisjoint(os.environ)

    def last_port(self, size: int) -> int:
        return self.port + _SPARE_PORTS + 4 * size - 1

    def address(self) -> str:
        """Where other hosts reach this one."""
        for name in self.nics:
            for each in psutil.net_if_addrs()[name]:
                if each.family == socket.AF_INET:
                    return each.address
        return "127.0.0.1" if self.is_local else socket.gethostname()

    def variables(self, size: int, *, is_local: bool = False) -> dict[str, str]:
        """MPICH and Open MPI both reach the network through UCX."""
        first, last = self.port, self.last_port(size)
        # The ranks of a job on one machine need no network.
        wire = "ib," if self.is_rdma else "" if is_local else "tcp,"
        found = {
            "MPIEXEC_PORT_RANGE": f"{first}:{last}",
            "UCX_TCP_PORT_RANGE": f"{first}-{last}",
            "UCX_TLS": os.environ.get("UCX_TLS", f"{wire}sm,self"),
            "UCX_WARN_UNUSED_ENV_VARS": "n",
            "OMPI_MCA_btl_tcp_port_min_v4": str(first),
            "OMPI_MCA_btl_tcp_port_range_v4": str(last + 1 - first),
        }
        if self.nics and wire == "tcp,":
            found["UCX_NET_DEVICES"] = found["OMPI_MCA_btl_tcp_if_include"] = ",".join(self.nics)
        if sys.platform == "linux":
            found["MPIR_CVAR_CH4_NETMOD"] = os.environ.get("MPIR_CVAR_CH4_NETMOD", "ucx")
        return found


def command(network: Network, plan: Plan, trainers: int, rank: Sequence[str]) -> list[str]:
    """Ranks go to the hosts in turn, so that trainers and servers are both spread evenly."""
    program = _found()
    version = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    if "HYDRA" not in version.stdout:
        raise LaunchError(
            f"{program} is not MPICH's. Start the job with it yourself, as in `mpiexec -n 2 "
            "rushlight launch train cnn`, or: pip install mpich"
        )
    words = [program, "-n", str(trainers + plan.servers)]
    if network.hosts:
        words += ["-hosts", ",".join(network.hosts), "-ppn", "1"]
    if network.hosts and network.nics:
        words += ["-iface", network.nics[0]]
    if network.remote_shell:
        words += ["-launcher", "rsh", "-launcher-exec", str(shutil.which(network.remote_shell))]
    kept = [sys.executable, "-I", "-S", keeper.__file__, "PMI_RANK", str(trainers)]
    return [*words, *kept, str(plan.timeout), *rank]


def _found() -> str:
    """The one that was installed beside mpi4py comes first."""
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", "")]
    program = shutil.which("mpiexec", path=os.pathsep.join(folders))
    if program is None or importlib.util.find_spec("mpi4py") is None:
        raise LaunchError(MISSING)
    return program
