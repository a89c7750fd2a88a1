import subprocess
import sys

import pytest

import rushlight as rl
import rushlight.distributed as dist
from support.launching import RANKS, passed


def test_collectives_among_three_ranks():
    lines = passed("-n", 3, "run", RANKS / "collectives.py")
    assert sorted(lines) == ["checked 0", "checked 1", "checked 2"]


def test_distributed_data_parallel_learns_what_one_process_does():
    first, second = passed("-n", 2, "run", RANKS / "parallel.py")
    assert first == second
    assert "rank 1's parameters and buffers differ" in first


def test_a_world_of_one_needs_no_mpi():
    code = """
import sys
sys.modules["mpi4py"] = None
import rushlight as rl, rushlight.distributed as dist
assert dist.is_available() and not dist.is_initialized()
dist.init_process_group("gloo", rank=0, world_size=1)
model = rl.nn.parallel.DistributedDataParallel(rl.nn.Linear(2, 1))
model(rl.ones(3, 2)).sum().backward()
dist.all_reduce(model.module.bias.grad)
dist.all_gather_object(found := [None], model.module.bias.grad.item())
print(found)
"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=120) == b"[3.0]\n"


def test_processes_that_a_script_makes_itself_are_refused():
    with pytest.raises(RuntimeError, match=r"mp\.spawn.*rushlight launch -n 4 run"):
        dist.init_process_group("gloo", "tcp://127.0.0.1:23456", rank=1, world_size=4)
    with pytest.raises(ValueError, match="Invalid backend"):
        dist.init_process_group("ucc")
    with pytest.raises(ValueError, match="init_process_group"):
        dist.all_reduce(rl.ones(1))
