"""Each flag of `train`, by its effect."""

import csv
import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight import nn
from rushlight.backends import register
from rushlight.backends.cpu import chunks
from rushlight.cli._ranks import Launch
from rushlight.train import Data, Job, JobError, Trainer
from rushlight.train._options import FLAGS, spelt
from support.toy_devices import GPU, Listed, empty_registry
from tests.train.runs_on_disk import bits, checkpoints, weights
from tests.train.toy_job import Toy

PLAIN = {"norm": False, "dropout": 0.0}


def series(name, split="train", folder="run"):
    return rl.runs.read(folder).series(name, split)


def test_every_flag_is_documented():
    page = (Path(__file__).parents[2] / "docs/training.md").read_text()
    assert [name for name in FLAGS if f"`{spelt(name)}" not in page] == []


def test_passes_batches_and_periods(command):
    flags = "--num_passes 3 --batch-size 20 --saving_period 4 --test-period 7 --log-period 6"
    output = command(f"train {flags} --statistics-period 8 --save-dir run --comment", "<b>é")
    assert checkpoints() == [
        "pass-00000-batch-000004",
        "pass-00001",
        "pass-00001-batch-000003",
        "pass-00002",
        "pass-00002-batch-000002",
        "pass-00003",
    ]
    assert series("accuracy", "test").steps.tolist() == [5, 7, 10, 14, 15]
    assert series("accuracy", "test").values[-1] > 0.7
    reader, losses = rl.runs.read("run"), series("loss").values
    assert reader.summary().comment == "<b>é"
    assert {tuple(each.steps) for each in reader.statistics()} == {(1, 8)}
    logged = re.findall(r"samples (\d+)  recent: loss (\S+) .* this pass: loss (\S+)", output)
    expected = [
        [120, losses[:6].mean(), losses[5]],
        [240, losses[6:12].mean(), losses[10:12].mean()],
    ]
    np.testing.assert_allclose(np.array(logged, float), expected, atol=6e-5)


def test_keeping_checkpoints(command):
    command("train --num-passes 4 --keep-checkpoints 2 --validation-split 0.1 --save-dir run")
    assert checkpoints() == ["pass-00003", "pass-00004"]
    assert weights("run", "best")


def test_the_seed_decides_the_run(command):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        command(f"train --seed {seed} --save-dir {name}")
    assert bits("a") == bits("b") != bits("c")


def test_without_a_folder_the_job_s_newest_run_is_meant(command):
    command("train --num-passes 1")
    command("train --num-passes 2 --config-args width=5")
    assert "Pass 3/3" in command("train --resume --num-passes 3")
    assert weights(max(Path("runs").iterdir()))["head.weight"].shape == (3, 5)


def test_flags_from_a_file_yield_to_those_that_are_typed(command):
    Path("settings").mkdir()
    text = (
        'num-passes = 3\nbatch_size = 50\nsave-dir = "out"\n[config-args]\nwidth = 7\nclasses = 3'
    )
    Path("settings/run.toml").write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")
    command("train --config settings/run.toml --num-passes 1 --config-args classes=4")
    assert series("loss", folder="settings/out").steps.tolist() == [1, 2]
    assert weights("settings/out")["head.weight"].shape == (4, 7)
    assert "accuracy" in command("test --config settings/run.toml --config-args classes=4")


class Line(Job):
    """One weight, whose gradient is the mean of the batch's numbers."""

    def __init__(self, numbers=(3.0, 3.0, 3.0, 3.0)):
        self.numbers = rl.tensor(numbers)

    def data(self, source):
        return Data(rl.utils.data.DataLoader(self.numbers, source.batch_size))

    def model(self):
        return nn.ParameterList([rl.zeros(2)])

    def optimizer(self, model):
        return rl.optim.SGD(model.parameters(), lr=1)

    def forward(self, model, batch):
        return {"loss": (model[0] * rl.tensor([1, 0.5])).sum() * batch.mean(), "x": batch.mean()}


@pytest.mark.parametrize(
    ("flags", "moved"),
    [
        ({}, [12, 6]),
        ({"learning_rate": 0.5}, [6, 3]),
        ({"learning_rate_schedule": "linear"}, [7.5, 3.75]),
        ({"learning_rate_schedule": "cosine", "warmup": 0.25}, [9, 4.5]),
        ({"warmup": 0.5}, [10.5, 5.25]),
        ({"clip_value": 2}, [8, 6]),
        ({"clip_norm": math.sqrt(5)}, [8, 4]),
        ({"accumulate": 3}, [6, 3]),
    ],
)
@pytest.mark.parametrize("capture", [False, True])
def test_rates_clipping_and_accumulation(flags, moved, capture):
    outcome = Trainer(Line, batch_size=1, num_passes=1, capture=capture, **flags).train()
    np.testing.assert_allclose(-outcome.model[0].detach().numpy(), moved, rtol=1e-5)


def test_unequal_batches_count_by_their_sizes():
    outcome = Trainer(Line([1.0, 1, 1, 9]), batch_size=3, accumulate=2, num_passes=1).train()
    assert outcome.metrics["train"]["x"] == 3
    assert outcome.model[0].tolist() == [-3, -1.5]


def test_a_job_is_captured_only_on_request():
    class Counted(Toy):
        calls = 0

        def metrics(self, output, target):
            self.calls += output.requires_grad
            return {}

    jobs = Counted(samples=96), Counted(samples=96)
    for job, capture in zip(jobs, (None, True), strict=True):
        Trainer(job, num_passes=5, capture=capture).train()
    assert jobs[0].calls == 30 > 3 * jobs[1].calls


def test_early_stopping_chooses_on_validation_data_and_predict_uses_the_best(command):
    flags = "--validation-split 0.3 --monitor accuracy --patience 2 --num-passes 60"
    assert "Stopped early" in command(f"train {flags} --save-dir run")
    scores = series("accuracy", "validation").values
    assert scores.argmax() == len(scores) - 3
    assert bits("run", "best") == bits("run", f"pass-{scores.argmax() + 1:05}")
    assert command("predict --save-dir run") == command("predict --save-dir run/best")
    assert command("predict --save-dir run") != command(
        "predict --init-model-path", "run/" + checkpoints()[-1]
    )
    assert "never" in command("train --monitor accuracy", status=1)
    assert "'accuracy'" in command("train --monitor acuracy --validation-split 0.1", status=1)


def test_each_pass_s_validation_predictions(command):
    command("train --validation-split 0.1 --predict-file guesses.csv --beam-size 2")
    tables = {each.name: each.read_text() for each in Path().glob("guesses*")}
    assert tables["guesses.csv"] == tables["guesses-pass-00002.csv"]
    assert tables["guesses.csv"] != tables["guesses-pass-00001.csv"]
    header, *rows = csv.reader(tables["guesses.csv"].splitlines())
    assert (header[::2], len(rows)) == (["prediction", "prediction_2"], 10)


def test_fine_tuning_with_a_new_head(command):
    command("train --save-dir old")
    flags = "--init-model-path old --config-args classes=4 --save-dir run"
    error = command(f"train {flags}", status=1)
    assert re.search(r"head.weight has the shape \(3, 12\).*\(4, 12\).*--reinit head", error)
    command(f"train {flags} --reinit head --freeze body")
    body = [name for name in bits("old") if name.startswith("body")]
    assert [bits()[name] for name in body] == [bits("old")[name] for name in body]
    assert bits()["head.bias"] != bits("run", "pass-00001")["head.bias"]
    assert "did you mean 'body'" in command("train --freeze bdy", status=1)
    assert "no parameter" in command("train --freeze *", status=1)


@pytest.mark.parametrize("file", ["old.safetensors", "old.pt", "wrapped.pth"])
def test_first_weights_from_other_files(command, file):
    given = {k: torch.rand(v.shape) for k, v in Toy(**PLAIN).model().state_dict().items()}
    del given["head.bias"]
    rl.io.write("old.safetensors", {name: each.numpy() for name, each in given.items()})
    torch.save(given, "old.pt")
    torch.save({"state_dict": {f"module.{k}": v for k, v in given.items()}}, "wrapped.pth")

    def started(strategy):
        flags = {"init_model_path": file, "load_missing_parameter_strategy": strategy}
        return Trainer(Toy(**PLAIN), learning_rate=1e-30, **flags).train().model

    with pytest.raises(JobError, match=r"lack head\.bias.*strategy"):
        started("fail")
    zeroed, drawn = started("zero"), started("rand")
    assert zeroed.head.bias.abs().max() < 1e-20 < 1e-3 < drawn.head.bias.abs().min()
    np.testing.assert_array_equal(drawn.head.weight.detach(), given["head.weight"])


def test_layer_statistics_are_printed(command):
    output = command("train --show-layer-stat --log-period 7 --num-passes 1")
    (line,) = re.findall(r"^  body\.2 .*", output, re.MULTILINE)  # the ReLU
    mean, deviation, least, greatest = map(float, line.split()[1:])
    assert least == 0 < mean < deviation < greatest


class Memory(Job):
    """Notes the state that its recurrent layer is given and the one that it gives."""

    def __init__(self):
        self.calls = []

    def data(self, source):
        x = rl.arange(12.0).view(6, 2, 1) / 12
        return Data((x, x), test=(x[:4], x[:4]))

    def model(self):
        return nn.GRU(1, 1, batch_first=True)

    def forward(self, model, batch):
        output, last = model(batch[0])
        if self.calls is not None:
            fresh = model.forward(batch[0])[1]
            self.calls.append((model.training, batch[0][0, 0].item(), not rl.equal(fresh, last)))
        return {"loss": (output - batch[1]).square().mean()}


def test_recurrent_state_carries_across_batches_within_a_pass():
    flags = {"batch_size": 2, "prev_batch_state": True, "num_passes": 2}
    Trainer(job := Memory(), **flags).train()
    one_pass = [(1, 0, 0), (1, 1 / 3, 1), (1, 2 / 3, 1), (0, 0, 0), (0, 1 / 3, 1)]
    np.testing.assert_allclose(job.calls, one_pass * 2, atol=1e-6)
    Trainer(job := Memory(), batch_size=2).train()
    assert not any(is_carried for *_, is_carried in job.calls)
    with pytest.raises(JobError, match="no recurrent layer"):
        Trainer(Toy, **flags).train()

    job.calls = None
    Trainer(job, save_dir="run", capture=True, saving_period=1, **flags).train()
    unbroken = bits()
    for name in checkpoints()[4:]:
        Path("run", name).rename(f"aside-{name}")
    Trainer(job, save_dir="run", resume=True).train()
    assert bits() == unbroken


@pytest.fixture
def two_gpus():
    with empty_registry():
        register("fast", Listed(GPU, GPU))
        yield


@pytest.mark.usefixtures("two_gpus")
def test_choosing_a_gpu(command):
    assert "on fast:0" in command("train --use-gpu --num-passes 1")
    assert "on fast:1" in command("train --gpu-id 1 --num-passes 1")
    assert "on fast:1" in command("train --device fast:1 --num-passes 1")
    assert "fast:2" in command("train --gpu-id 2", status=1)
    assert "there is no fast:2" in command("train --gpu-id 1 --trainer-count 2", status=1)
    with pytest.raises(JobError, match="rushlight launch -n 2"):
        Trainer(Toy, use_gpu=True, trainer_count=2).train()
    with empty_registry():
        assert "no GPU" in command("train --use-gpu", status=1)


@pytest.mark.usefixtures("two_gpus")
def test_a_count_of_gpus_is_one_of_processes(command, monkeypatch):
    started = []
    monkeypatch.setattr(Launch, "_start", lambda _, trainers: started.append(trainers) or 7)
    command("train --use-gpu --trainer-count 2", status=7)
    assert started == [2]
    command("train --trainer-count 2 --save-dir run --num-passes 1")
    assert "on fast:0" in command("train --use-gpu --save-dir run --resume --num-passes 2")
    assert "loss" in command("test --use-gpu --trainer-count 2 --save-dir run")


@pytest.mark.parametrize("capture", [False, True])
def test_layers_on_their_own_devices(device, capture):
    class Spread(Toy):
        def layer_devices(self):
            return {"body": device, "body.2": "cpu"}

    flags = {"config_args": PLAIN, "capture": capture, "num_passes": 1}
    apart, together = (Trainer(Spread, parallel_nn=on, **flags).train() for on in (True, False))
    assert [str(each.device) for each in apart.model.parameters()] == [device] * 2 + ["cpu"] * 2
    assert together.model.body[0].weight.is_cpu
    assert apart.metrics["test"] == pytest.approx(together.metrics["test"], rel=1e-4)


def test_threads_and_the_size_at_which_kernels_are_split(monkeypatch):
    class Noting(Toy):
        def metrics(self, output, target):
            threads.add(rl.get_num_threads())
            return {}

    def noting(cores, parallel_from, nest, operations, blocks=chunks.blocks):
        box = blocks(cores, parallel_from, nest, operations)
        if nest.axis is None and (points := int(math.prod(nest.domain))) >= 1000:
            splits.add((points, math.prod(box) < points))
        return box

    monkeypatch.setattr(chunks, "blocks", noting)
    threads, splits, job = set(), set(), Noting(width=400, **PLAIN)
    flags = {"capture": True, "batch_size": 20, "statistics_period": 0}
    outcome = Trainer(job, trainer_count=3, enable_parallel_vector=2001, **flags).train()
    assert threads == {3}
    assert {is_split for _, is_split in splits} == {False, True}
    assert all(is_split == (points >= 2001) for points, is_split in splits)
    assert Trainer(job, trainer_count=1, **flags).train().metrics == outcome.metrics
