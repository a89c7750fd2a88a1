"""A run that is stopped in any way goes on to the bits of an unbroken one."""

import errno
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import rushlight as rl
from rushlight.train import Data, Job, Trainer, _checkpoint
from tests.train.conftest import TOY
from tests.train.runs_on_disk import bits, checkpoints
from tests.train.toy_job import Toy

#: Runs the command, and has the process sent a signal at a moment given by a kind and a number.
DOOMED = """
import gc, os, sys, threading
from rushlight.cli import main
from rushlight.train._learner import Learner

kind, number, sent, *words = sys.argv[1:]
number, strike = float(number), lambda: os.killpg(0, int(sent))
if os.environ.get("NO_GC"):
    gc.disable()

def watch(event, details):
    global number
    is_saving = event in ("open", "os.rename", "shutil.rmtree") and ".d" in str(details[0])
    is_boundary = event == "os.rename" and str(details[1])[-10:-5] == "pass-"
    if {"saving": is_saving, "boundary": is_boundary}.get(kind) and (number := number - 1) == 0:
        strike()

def learn(self, *args, learn=Learner.learn, **kwargs):
    Learner.learn = learn
    if kind == "any":
        found = learn(self, *args, **kwargs)
        threading.Timer(number, strike).start()
        return found
    sys.addaudithook(watch)
    return learn(self, *args, **kwargs)

Learner.learn = learn
sys.exit(main(words))
"""


def doomed(moment, sent, flags, **environment):
    words = [*map(str, moment), str(int(sent)), "train", TOY, *flags.split()]
    return subprocess.run(
        [sys.executable, "-c", DOOMED, *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        start_new_session=True,  # the signal goes to its own group, which holds its workers too
        timeout=300,
    )


RUN = (
    "--config-args noisy=true,samples=300 --validation-split 0.1 --learning-rate-schedule cosine "
    "--clip-norm 1"
)


@pytest.mark.parametrize(
    ("flags", "environment"),
    [("--capture", {}), ("--num-workers 2 --accumulate 2", {"NO_GC": "1"})],
)
@pytest.mark.parametrize(
    ("kills", "passes"), [(6, 12), pytest.param(20, 30, marks=pytest.mark.long)]
)
def test_many_kills_leave_the_same_bits(command, flags, environment, kills, passes):
    flags, chance = f"{RUN} --num-passes {passes} {flags}", random.Random(0)
    command(f"train {flags} --save-dir unbroken --statistics-period 0")
    for kill in range(kills):
        moments = [("any", chance.uniform(0, 0.05)), ("saving", chance.randint(1, 12))]
        periods = (chance.randint(1, 9) for _ in range(3))
        habits = "--log-period {} --statistics-period {} --saving-period {}".format(*periods)
        moment = ("boundary", 1) if kill % 7 == 3 else chance.choice(moments)
        given = f"{'' if kill else flags} {habits} --save-dir run --resume"
        process = doomed(moment, signal.SIGKILL, given, **environment)
        assert process.returncode == -signal.SIGKILL, process.stderr
        assert "damaged" not in process.stdout
    output = command("train --save-dir run --resume --saving-period 0")
    assert "Resuming from" in output
    assert "changes the run" not in output
    assert bits() == bits("unbroken")
    assert bits("run", "best") == bits("unbroken", "best")
    ours, theirs = (rl.runs.read(each).series("loss") for each in ("run", "unbroken"))
    np.testing.assert_array_equal([ours.steps, ours.values], [theirs.steps, theirs.values])
    assert [each.name for each in Path("run").glob(".*")] == [".lock"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("flags", ["", "--num-workers 2 --accumulate 2"])
def test_a_signal_saves_and_exits(command, sent, flags):
    flags = f"{RUN} --num-passes 3 {flags}"
    command(f"train {flags} --save-dir unbroken")
    process = doomed(("any", 0), sent, f"{flags} --save-dir run")
    assert (process.returncode, process.stderr) == (128 + sent, "")
    assert f"Stopped by {sent.name}" in process.stdout
    assert checkpoints()
    assert rl.runs.read("run").summary().status == "stopped"
    command("train --save-dir run --resume")
    assert bits() == bits("unbroken")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-40] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("file", ["model.safetensors", "state.safetensors", "checkpoint.json"])
@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink, lambda path: os.truncate(path, 99)])
def test_a_damaged_checkpoint_is_reported_and_the_one_before_used(command, file, damage):
    command("train --save-dir run")
    unbroken = bits()
    damage(Path("run/pass-00002", file))
    output = command("train --save-dir run --resume")
    assert "pass-00002 is damaged" in output
    assert f"Resuming from {Path('run/pass-00001').absolute()}" in output
    assert bits() == unbroken
    assert Path("run/damaged-1-pass-00002").is_dir()


def test_a_run_with_only_damaged_checkpoints_is_left_alone(command):
    command("train --save-dir run --keep-checkpoints 1")
    flip_a_bit(Path("run/pass-00002/model.safetensors"))
    assert "damaged" in command("train --save-dir run --resume", status=1)
    assert checkpoints() == ["pass-00002"]


def test_a_newer_format_is_refused_by_name_and_version(command):
    command("train --save-dir run")
    index = Path("run/pass-00002/checkpoint.json")
    index.write_text(json.dumps(json.loads(index.read_text()) | {"version": 2}))
    error = command("train --save-dir run --resume", status=1)
    assert "rushlight checkpoint of version 2" in error


@pytest.mark.parametrize("syncs", range(0, 12, 2))
def test_a_full_disk_loses_no_earlier_checkpoint(command, monkeypatch, syncs):
    command("train --save-dir run --validation-split 0.2 --keep-checkpoints 1 --num-passes 1")
    left, sync = iter(range(syncs)), os.fsync

    def failing(handle):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing)
        assert "No space left" in command("train --save-dir run --resume --num-passes 2", status=1)
    assert checkpoints() == ["pass-00001"]
    assert all(_checkpoint.read(Path("run", name)).weights for name in ("pass-00001", "best"))


def test_a_second_trainer_is_refused_and_so_is_overwriting(command):
    class Watched(Toy):
        def metrics(self, output, target):
            if not refusals:
                words = [
                    sys.executable,
                    "-m",
                    "rushlight",
                    "train",
                    TOY,
                    "--save-dir=run",
                    "--resume",
                ]
                refusals.append(subprocess.run(words, capture_output=True, text=True).stderr)
                refusals.append(command("train --save-dir run --resume", status=1))
            return {}

    refusals = []
    Trainer(Watched, save_dir="run").train()
    assert all("another trainer is using" in each for each in refusals)
    before = bits()
    assert "pass --resume" in command("train --save-dir run", status=1)
    assert bits() == before


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--learning-rate 0.5", "--learning-rate was None, and is now 0.5"),
        ("--batch-size 10", "--batch-size was 16, and is now 10"),
        ("--learning-rate-schedule linear", "--num-passes was 1, and is now 2"),
        ("--log-period 1 --trainer-count 1", None),
    ],
)
def test_a_resume_says_what_changes_the_run(command, flags, said):
    command("train --save-dir run --num-passes 1")
    output = command(f"train --save-dir run --resume --num-passes 2 {flags}")
    assert said in output if said else "changes the run" not in output
    command("train --save-dir unbroken")
    assert (bits() == bits("unbroken")) == (said is None)


class Adversaries(Job):
    """Its own step, two optimizers, a scheduler, a sparse gradient, and state of its own."""

    steps = 0

    def data(self, source):
        return Data((rl.arange(40) % 7, rl.randn(40, 3)))

    def model(self):
        return rl.nn.ModuleList([rl.nn.Embedding(500, 3, sparse=True), rl.nn.Linear(3, 1)])

    def optimizer(self, model):
        forger, critic = (each.parameters() for each in model)
        return rl.optim.SGD(forger, 0.1, momentum=0.9), rl.optim.RMSprop(critic)

    def schedulers(self, optimizers):
        return [rl.optim.lr_scheduler.MultiStepLR(optimizers[1], [3, 8])]

    def step(self, model, optimizers, batch):
        (ids, real), (forger, critic) = batch, model
        self.steps += 1
        for sign, optimizer in zip((-1, 1), optimizers, strict=True):
            model.zero_grad()
            gap = (critic(forger(ids) + rl.randn_like(real) / self.steps) - critic(real)).mean()
            (sign * gap).backward()
            optimizer.step()
        return {"loss": gap}

    def state_dict(self):
        return {"steps": self.steps}

    def load_state_dict(self, state):
        self.steps = state["steps"]


def test_a_job_with_its_own_step_resumes():
    flags = {"batch_size": 8, "clip_norm": 0.5}
    Trainer(Adversaries, save_dir="unbroken", num_passes=3, **flags).train()
    Trainer(Adversaries, save_dir="run", num_passes=1, **flags).train()
    outcome = Trainer(Adversaries, save_dir="run", num_passes=3, resume=True).train()
    assert (outcome.passes, outcome.steps) == (3, 15)
    assert bits() == bits("unbroken") != bits("run", "pass-00001")


def test_a_pass_that_starts_again_keeps_its_newest_checkpoint_and_its_schedule(command):
    flags = "--keep-checkpoints 1 --save-dir run --saving-period 5 --learning-rate-schedule linear"

    class Failing(Toy):
        def count(self, batch):
            if next(left, None) is None:
                raise KeyboardInterrupt

    for batch_size, steps in ((2, 42), (10, 7)):
        left = iter(range(steps))
        options = dict(zip(*[iter(flags.replace("--", "").split())] * 2, strict=True))
        with pytest.raises(KeyboardInterrupt):
            Trainer(Failing, batch_size=batch_size, resume=True, **options).train()
    assert checkpoints() == ["pass-00000-batch-000045"]
    before = bits()
    command("train --save-dir run --resume")
    assert bits()["head.bias"] != before["head.bias"]


def test_a_failure_in_validation_costs_no_training(command):
    class Untestable(Toy):
        def metrics(self, output, target):
            return {"accuracy": 1 / output.requires_grad}

    with pytest.raises(ZeroDivisionError):
        Trainer(Untestable, save_dir="run").train()
    command("train --save-dir run --resume")
    command("train --save-dir unbroken")
    assert bits() == bits("unbroken")
    assert rl.runs.read("run").series("loss", "test").steps.tolist() == [7, 14]


def test_a_run_that_failed_at_once_does_not_block_its_folder(command):
    command("train --save-dir run --batch-size 1", status=1)  # which batch norm refuses
    command("train --save-dir run --config-args samples=97")
    assert rl.runs.read("run").summary().steps == 12  # without the last sample of each pass


def test_damaged_records_are_put_aside(command):
    """The folder's name is in the error, and must not pass for its advice."""
    command("train --save-dir upgrade --num-passes 1")
    Path("upgrade/run.db").write_bytes(b"no database" * 99)
    assert "put aside" in command("train --save-dir upgrade --num-passes 2 --resume")
    assert rl.runs.read("upgrade").series("loss").steps[0] == 8


def test_records_of_a_later_version_are_left_alone(command):
    command("train --save-dir run --num-passes 1")
    with closing(sqlite3.connect("run/run.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "version 99" in command("train --save-dir run --num-passes 2 --resume", status=1)
    assert not any(Path("run").glob("damaged-*"))


def test_other_validation_data_chooses_the_best_anew(command):
    command("train --save-dir run --validation-split 0.01")
    output = command("train --save-dir run --resume --num-passes 3 --validation-split 0.6")
    assert "(best so far)" in output


def test_a_run_whose_output_is_closed_goes_on():
    words = [sys.executable, "-m", "rushlight", "train", TOY, "--save-dir=run", "--log-period=1"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, checkpoints()) == (0, ["pass-00001", "pass-00002"])
