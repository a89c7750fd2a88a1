"""The trainer under `rushlight launch`."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

import rushlight as rl
from support.launching import RANKS, passed
from tests.train.conftest import TOY
from tests.train.runs_on_disk import bits, checkpoints, weights

WORDS = str(Path(__file__).with_name("words_job.py"))
MODES = {
    "all-reduce": "",
    "dense servers": "--ports-num 2 --log-period-server 3",
    "sharded": "--ports-num 1 --ports-num-for-sparse 1 --loadsave-parameters-in-pserver",
}


def together(servers, job, flags):
    return "\n".join(passed("-n", "2", *servers.split(), "train", job, *flags.split()))


@pytest.mark.parametrize("mode", MODES)
def test_two_workers_give_the_weights_of_one_process_and_resume_exactly(command, mode):
    # 49 samples leave one for the last joint batch, so one worker has nothing to add to it.
    flags = "--clip-norm 0.5 --saving-period 2 --validation-split 0.3 --log-period 4"
    alone = command(f"train {flags} --batch-size 16 --save-dir alone", job=WORDS)
    output = together(MODES[mode], WORDS, f"{flags} --batch-size 8 --save-dir run")
    assert output.count("Training words_job") == 1
    assert ("Server 2: " in output) == (mode == "dense servers")
    for line in alone.splitlines():
        assert line in output or "Training" in line or "samples/s" in line
    command("export --save-dir run/pass-00002 --output whole.safetensors", job=WORDS)
    for name, values in (unbroken := rl.io.read("whole.safetensors")).items():
        np.testing.assert_allclose(values, weights("alone")[name], atol=1e-6)

    reader = rl.runs.read("run")
    assert len(reader.workers()) == (2 if mode == "all-reduce" else 4)
    assert reader.series("loss", worker=1).steps.tolist() == [1, 2, 3, 5, 6, 7]
    assert {"peer_waiting_share", "staleness"} <= set(reader.names(worker=1)["progress"])

    for name in checkpoints()[1:]:
        Path("run", name).rename(f"aside-{name}")
    assert "Resuming from" in together(MODES[mode], WORDS, "--save-dir run --resume")
    command("export --save-dir run/pass-00002 --output again.safetensors", job=WORDS)
    assert all(rl.equal(x, unbroken[name]) for name, x in rl.io.read("again.safetensors").items())
    assert "there were 2 workers" in command(
        "train --save-dir run --resume --num-passes 3", job=WORDS
    )


def test_each_worker_s_own_randomness_and_statistics_are_resumed(command):
    flags = "--config-args noisy=true --capture --saving-period 3 --save-dir run"
    tested = together("", TOY, flags).splitlines()[-1]
    assert tested == f"Test  {command('test --save-dir run').strip()}"
    unbroken = bits()
    for name in checkpoints()[1:]:
        Path("run", name).rename(f"aside-{name}")
    together("", TOY, "--save-dir run --resume --test-period 1 --statistics-period 2")
    assert bits() == unbroken


def test_unusual_jobs_end_as_in_one_process_or_are_refused():
    passed("-n", 2, "run", script := RANKS / "unusual_jobs.py")
    jobs = runpy.run_path(script)
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))
    assert first == second
    for job in jobs["SOUND"]:
        assert first[job.__name__] == pytest.approx(jobs["ending"](job), abs=1e-5), job
    for job, reason in jobs["REFUSED"].items():
        assert reason in first[job.__name__]


def test_train_starts_a_trainer_for_each_gpu(command, monkeypatch):
    for folder in Path(__file__).parents[1:3]:
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    flags = "--config-args norm=false,dropout=0,samples=40 --num-passes 1"
    command(f"train {flags} --batch-size 16 --save-dir alone")
    flags += " --batch-size 8 --save-dir run --gpu-id 1 --trainer-count 2"
    passed(Path(__file__).with_name("gpu_job.py"), *flags.split(), command="train")
    assert sorted(map(str, Path().glob("fast*"))) == ["fast:1 of 0", "fast:2 of 1"]
    for name, values in weights().items():
        np.testing.assert_allclose(values, weights("alone")[name], atol=1e-5)
