import pytest

from support.launching import RANKS, launch, passed
from tests.train.runs_on_disk import bits


@pytest.mark.parametrize(("servers", "victim", "role"), [(0, 1, "trainer"), (1, 2, "dense server")])
def test_a_job_that_loses_a_rank_ends_with_the_same_bits(servers, victim, role, tmp_path):
    command = "-n", 2, "--ports-num", servers, "--max-restarts", 1, "train", RANKS / "mortal_job.py"
    passed(*command, "--save-dir", tmp_path / "unbroken")
    result = launch(*command, before=["env", f"VICTIM={victim}"], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert f"rank {victim} ({role} on " in result.stderr
    assert "killed by SIGKILL. Restart 1 of 1." in result.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    assert f"Resuming from {folder}/pass-00001" in result.stdout
    assert bits(folder) == bits(tmp_path / "unbroken")
