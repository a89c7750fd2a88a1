"""Bytes and memory with parameter servers, on this machine: `python -m benchmarks.servers`."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rushlight as rl
from rushlight import nn
from rushlight.distributed import _plan, _servers, _world

WIDTH, FIELDS, BATCH = 16, 26, 512


class Measured(NamedTuple):
    #: Trainer 0's bytes to and from the servers, for each step.
    sent: float
    received: float
    #: The most resident bytes of each rank, trainers first.
    peaks: list[int]
    #: The bytes of all parameters.
    model: int


def run_locally(program, trainers, dense, sparse, timeout):
    """Start a job whose ranks meet in shared memory."""
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    plan = _plan.Plan(ports_num=dense, ports_num_for_sparse=sparse)
    # mpiexec keeps the deadline, since it ends the ranks too.
    local = {"UCX_TLS": "self,sm", "MPIR_CVAR_CH4_NETMOD": "ucx", "MPIEXEC_TIMEOUT": str(timeout)}
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return subprocess.run(
        [mpiexec, "-iface", loopback, "-n", str(trainers + dense + sparse), *map(str, program)],
        env=os.environ | plan.variables() | local,
        cwd=Path(__file__).parents[1],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout + 10,
    )


def measure(rows, *, trainers=2, dense=0, sparse=2, steps=10):
    """The recsys workload with a table of so many rows, or with none, its dense layers alone."""
    program = [sys.executable, "-m", "benchmarks.servers", rows, steps]
    job = run_locally(program, trainers, dense, sparse, timeout=300)
    if job.returncode:
        raise RuntimeError(job.stdout + job.stderr)
    return Measured(*json.loads(job.stdout))


def _train(world, rows, steps):
    _servers.keep_pending()
    table = [nn.Embedding(rows, WIDTH, sparse=True)] if rows else []
    layers = nn.Flatten(), nn.Linear(FIELDS * WIDTH, 128), nn.ReLU(), nn.Linear(128, 2)
    model = nn.Sequential(*table, *layers)
    remote = _servers.Remote(world, model, lambda x: [rl.optim.Adagrad(x.parameters())])
    (optimizer,), before = remote.optimizers, remote.traffic
    random = np.random.default_rng(world.all.rank)
    for _ in range(steps):
        # No id repeats, which is the worst case, and the same for any table.
        ids = random.choice(rows, (BATCH, FIELDS), replace=False) if rows else None
        x = rl.tensor(ids) if rows else rl.randn(BATCH, FIELDS, WIDTH)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), rl.randint(2, (BATCH,))).backward()
        optimizer.step()
    traffic = (np.subtract(remote.traffic, before) / steps).tolist()
    remote.close()
    return *traffic, sum(each.nbytes for each in model.parameters())


def _peak():
    """On Linux `getrusage` would count the memory of the process that started the job."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def _rank(rows, steps):
    world = _world.world()
    found = _train(world, rows, steps) if world.trainers else _servers.serve(world, lambda _: None)
    peaks = world.all.all_gather_json(_peak())
    if world.all.rank == 0:
        sent, received, model = found
        print(json.dumps(Measured(sent, received, peaks, model)))


def main():
    print("| Table rows | Servers | Model MB | Sent kB | Received kB | Peak MB of each rank |")
    print("|---|---|---|---|---|---|")
    for rows, kind in (1_000_000, "sparse"), (20_000_000, "sparse"), (0, "dense"):
        found = measure(rows, **{"sparse": 0, kind: 2})
        peaks = ", ".join(f"{each / 1e6:,.0f}" for each in found.peaks)
        print(
            f"| {rows:,} | 2 {kind} | {found.model / 1e6:,.2f} | {found.sent / 1e3:,.1f} | "
            f"{found.received / 1e3:,.1f} | {peaks} |"
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        _rank(*map(int, sys.argv[1:]))
    else:
        main()
