import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rushlight.backends.cpu import cores
from rushlight.cli import main
from rushlight.distributed._launching import attempt, mpiexec
from rushlight.distributed._world import share_of_cores
from support.launching import RANKS, launch, started

FAILING = RANKS / "failing.py"
TIMEOUT = 10


@pytest.mark.parametrize(
    ("how", "why"),
    [
        ("raise", "exited with status 1: ValueError: no good"),
        ("SIGSTOP", "has been silent"),
        ("exit", "has exited, and was waited for in all_reduce"),
        ("sleep", "did not take part in all_reduce within 10 s"),
    ],
)
def test_a_failing_rank_is_named_in_time(how, why):
    with started("-n", 2, "--timeout", TIMEOUT, "run", FAILING, how) as job:
        assert job.stdout.readline() == "ready\n"
        began = time.monotonic()
        last = job.communicate(timeout=60)[1].splitlines()[-1]
        assert time.monotonic() - began < TIMEOUT + 5
    assert job.returncode == 1
    assert last.startswith("rushlight: error: rank 1 (trainer on ")
    assert why in last


def test_a_killed_rank_restarts_the_job():
    result = launch("-n", 2, "--max-restarts", 1, "run", FAILING, "SIGKILL")
    assert result.returncode == 0
    assert result.stdout.splitlines()[-2:] == ["finished 1"] * 2
    assert result.stderr.startswith("rushlight: rank 1 (trainer on ")
    assert result.stderr.endswith("was killed by SIGKILL. Restart 1 of 1.\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_trainers_and_the_slowest_may_finish(number):
    with started("-n", 2, "--max-restarts", 1, "run", FAILING, "never") as job:
        assert job.stdout.readline() == "ready\n"
        job.send_signal(number)
        out, err = job.communicate(timeout=60)
    assert (job.returncode, err) == (128 + number, "")
    assert {"saved 0", "saved 1"} <= set(out.splitlines())


def test_the_ranks_end_with_a_launcher_that_is_killed(tmp_path):
    (tmp_path / "beside.py").write_text("print('ready')")
    (script := tmp_path / "idle.py").write_text("import time, beside\ntime.sleep(600)")
    with started("-n", 1, "run", script) as job:
        assert job.stdout.readline() == "ready\n"
        job.kill()


def test_under_mpiexec_launch_is_one_rank(tmp_path):
    (script := tmp_path / "one.py").write_text(
        "from rushlight.distributed._world import world\n"
        "print(world().role, world().plan.async_count)"
    )
    own = f"{sys.executable} -m rushlight launch --ports-num 1 --async-count 3"
    command = [
        mpiexec._found(),
        "-n",
        "2",
        "sh",
        "-c",
        f"{own} --trainer-id $PMI_RANK run {script}",
    ]
    out = subprocess.check_output(command, text=True, timeout=120)
    assert sorted(out.splitlines()) == ["dense 3", "trainer 3"]


def test_restarts_of_train_resume_in_one_folder(tmp_path, monkeypatch):
    commands = []

    def fail(_, command, variables):
        commands.append(command[command.index("train") :])
        return attempt.Outcome(7, "it failed")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(attempt.Attempt, "run", fail)
    assert main(["launch", "-n", "2", "--max-restarts", "2", "train", "cnn"]) == 7
    first, second, third = commands
    assert first[:3] == ["train", "cnn", "--save-dir"]
    assert Path(first[3]).parent == tmp_path / "runs"
    assert second == third == [*first, "--resume"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--nics nothing0 train cnn", "there is no 'nothing0' here, only "),
        ("--rdma-tcp rdma train cnn", "no RDMA device"),
        ("--trainer-id 1 train cnn", "--trainer-id is 1"),
        ("--async-count 1 train cnn", "needs servers"),
        ("--port 65530 train cnn", "the job needs 65530 to"),
        ("--hosts=-x train cnn", "neither a name nor"),
        ("--data-server-port 1234 train cnn", "none is given"),
        ("-n 0 train cnn", "--num-gradient-servers"),
        ("train cnn --num-passes many", "--num-passes"),
        ("info", "train or run"),
    ],
)
def test_mistakes_are_one_line_before_anything_starts(
    words, message, capsys, monkeypatch, tmp_path
):
    monkeypatch.setattr(mpiexec, "_RDMA_DEVICES", tmp_path)
    monkeypatch.setattr(attempt.Attempt, "run", None)
    assert main(["launch", *words.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_trainers_share_the_cores_unless_srun_has_given_each_its_own(monkeypatch):
    monkeypatch.setattr(cores, "usable_cores", lambda: 16)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "16")
    monkeypatch.delenv("SLURM_STEP_NUM_TASKS", raising=False)
    assert [share_of_cores(trainers) for trainers in (1, 3, 32)] == [16, 5, 1]
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "3")
    assert share_of_cores(3) == 16


def test_the_trainer_id_is_checked_against_the_launchers(monkeypatch, capsys):
    monkeypatch.setenv("PMI_RANK", "1")
    assert main(["launch", "--trainer-id", "0", "train", "cnn"]) == 1
    assert "has made this rank 1" in capsys.readouterr().err
