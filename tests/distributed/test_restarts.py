import pytest

from rushlight import runs
from rushlight.train._checkpoint import read
from support.launching import RANKS, launch, passed

SHARDED = "--ports-num-for-sparse 2 --loadsave-parameters-in-pserver"


@pytest.mark.parametrize(
    ("servers", "victim", "role"),
    [("", 1, "trainer"), ("--ports-num 1", 2, "dense server"), (SHARDED, 3, "sparse server")],
)
def test_a_job_that_loses_a_rank_ends_with_the_same_bits(servers, victim, role, tmp_path):
    flags = f"-n 2 {servers} --log-period-server 6 --max-restarts 1"
    command = *flags.split(), "train", RANKS / "mortal_job.py"
    passed(*command, "--save-dir", tmp_path / "unbroken")
    result = launch(*command, before=["env", f"VICTIM={victim}"], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert f"rank {victim} ({role} on " in result.stderr
    assert "killed by SIGKILL. Restart 1 of 1." in result.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    assert f"Resuming from {folder}/pass-00001" in result.stdout
    assert tensors(folder) == tensors(tmp_path / "unbroken")
    records = runs.read(folder)
    assert records.series("loss", worker=1).steps.tolist() == [*range(1, 25)]
    if servers:  # whose records go on from the step of the checkpoint
        waits = records.series("peer_waiting_share", "progress", worker=victim)
        assert waits.steps.tolist() == [6, 16, 22]


def tensors(folder):
    weights, state, _ = read(folder / "pass-00003").whole()
    found = {**weights, **{n: x["sum"] for n, x in state["optimizers"][0]["state"].items()}}
    return {name: each.numpy().tobytes() for name, each in found.items()}
