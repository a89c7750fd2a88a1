"""The commands other than `train`, and what a user's mistakes get."""

import csv
import random
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import rushlight as rl
from rushlight.train import JobError, Trainer, _options
from tests.train.conftest import TOY
from tests.train.runs_on_disk import bits, checkpoints, weights
from tests.train.toy_job import Toy

ROWS = np.eye(6, dtype=np.float32)[[2, 0, 1, 0] * 10] * 3


def variant(*lines):
    """A job file: the toy's, with a subclass that has these lines."""
    body = "".join(f"    {line}\n" for line in lines)
    Path("variant.py").write_text(f"{Path(TOY).read_text()}\nclass Variant(Toy):\n{body}")
    return "variant.py"


def line_of(text):
    return next(n for n, x in enumerate(Path("variant.py").read_text().split("\n"), 1) if text in x)


def test_test_repeats_what_training_measured(command):
    trained = command("train --config-args width=9 --save-dir run")
    assert f"Test  {command('test --save-dir run')}" in trained


def test_predictions_keep_their_order_and_their_names_stay_text(command):
    command("train --save-dir run --num-passes 5")
    np.save("rows.npy", ROWS.astype(np.float64))
    command("predict --save-dir run --data rows.npy --predict-file out.csv --beam-size 9")
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert [row[0] for row in rows] == ["gnat", "'=ant", "bee, queen", "'=ant"] * 10
    assert header[-1] == "probability_3"
    assert sum(map(float, rows[0][1::2])) == pytest.approx(1, abs=1e-5)
    assert "input itself" in command(
        "predict --save-dir run --data rows.npy --predict-file rows.npy", status=1
    )


def test_a_trainer_without_a_folder_writes_nothing_and_uses_its_own_model():
    trainer = Trainer(Toy, config_args="width=9")
    with pytest.raises(JobError, match="no trained model"):
        trainer.test()
    outcome = trainer.train()
    assert trainer.test() == outcome.metrics["test"]
    assert len(trainer.predict()) == 30
    assert rl.runs.read(outcome.run).summary().steps == outcome.steps == 14
    assert list(Path().iterdir()) == []


def test_export(command):
    command("train --save-dir run")
    for name in ("", "--output m.safetensors", "--output m.pt"):
        command(f"export --save-dir run {name}")
    for file in (rl.io.read("m.safetensors"), torch.load("m.pt")):
        assert {name: each.numpy().tobytes() for name, each in file.items()} == bits()
    model = Toy().model().eval()
    model.load_state_dict({name: rl.tensor(each) for name, each in weights().items()})
    (output,) = onnxruntime.InferenceSession("run/model.onnx").run(None, {"input": ROWS})
    np.testing.assert_allclose(output, model(rl.tensor(ROWS)).detach(), atol=1e-5)
    assert ".onnx" in command("export --save-dir run --output m.txt", status=1)


def test_generate_is_given_its_flags(command):
    job = variant("def generate(self, model, request): return [repr(request), str(model.training)]")
    command("train --save-dir run", job=job)
    flags = "--prompt Hi --length 5 --beam-size 2 --temperature 0.5 --top-k 3 --top-p 0.9"
    assert command(f"generate --save-dir run {flags}", job=job) == (
        "Generation(prompt='Hi', length=5, beam_size=2, temperature=0.5, top_k=3, top_p=0.9)\n\n"
        "False\n"
    )


def test_checkgrad_passes_with_dropout_and_finds_a_gradient_that_is_2_percent_off(command):
    def steps(output):
        return float(re.search(r"^head.weight +(\S+)", output, re.MULTILINE)[1])

    output = command("checkgrad")
    assert output.count(" ok\n") == 6
    assert steps(output) == pytest.approx(100 * steps(command("checkgrad --checkgrad-eps 1e-7")))
    job = variant(
        "def forward(self, model, batch):",
        "    hidden = model.body(batch[0])",
        "    hidden = hidden * 1.02 - hidden.detach() * 0.02",
        "    return {'loss': self.loss(model.head(hidden), batch[1])}",
    )
    wrong = re.findall(r"^(\S+) .*WRONG", command("checkgrad", job=job, status=1), re.MULTILINE)
    assert wrong == ["body.0.weight", "body.1.weight", "body.1.bias"]


def test_time_shares_the_step_among_the_layers(command):
    job = variant("def metrics(self, output, target): return print('step') or {}")
    output = command("time --num-steps 50", job=job)
    assert output.count("step\n") - command("time --num-steps 1", job=job).count("step\n") == 49
    milliseconds, rate = re.search(r"Step: (\S+) ms, (\S+) samples/s", output).groups()
    assert float(milliseconds) * int(rate.replace(",", "")) == pytest.approx(16_000, rel=0.02)
    shares = {k: float(v) for k, v in re.findall(r"^(.+?) +(\S+)%$", output, re.MULTILINE)}
    assert shares["Sequential"] + shares["(no module)"] == pytest.approx(100, abs=0.2)
    assert 0 < shares["Sequential.body.0"] < shares["Sequential.body"]


@pytest.mark.parametrize("flags", ["", "--capture --saving-period 3"])
@pytest.mark.parametrize(
    ("spoilt", "cause"),
    [
        (
            "(rl.ones(()) * 0.9 - late).log()",
            "the loss is nan in step 12: in step 12, log: this op",
        ),
        ("(output.sum() * 0 + 1 - late).sqrt() * 0", "in step 12, sqrt: its gradient made a NaN"),
    ],
)
def test_a_nan_stops_the_run_and_names_its_op(command, flags, spoilt, cause):
    job = variant(
        "def forward(self, model, batch):",
        "    output = model(batch[0])",
        "    late = (model.body[1].num_batches_tracked >= 12).float()",
        f"    return dict(loss=self.loss(output, batch[1]) + {spoilt})",
    )
    error = command(f"train --save-dir run --validation-split 0.01 {flags}", job=job, status=1)
    assert cause in error
    assert f"variant.py:{line_of('return dict')}" in error
    for name in [*checkpoints(), "best"]:
        assert all(np.isfinite(each).all() for each in weights("run", name).values())
    assert rl.runs.read("run").summary().status == "failed"


def test_a_nan_in_the_data_is_blamed_on_it(command):
    job = variant("def data(self, _): return Data((rl.zeros(9, 6) / 0, rl.zeros(9).long()))")
    assert "the batch of step 1 holds a NaN" in command("train", job=job, status=1)


def test_a_nan_outside_the_user_s_lines_is_placed_in_the_trainer(command):
    error = command("train --learning-rate 1e38", status=1)
    assert re.search(r"the op was called at \S+rushlight.train._\w+\.py:\d+", error)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("train --batch-size 0", "--batch-size: expected a whole number of 1 or more, not '0'"),
        ("train --learning-rate nan", "a number above 0"),
        ("train --validation-split 10", "from 0 to below 1"),
        ("train --config-args widht=3", "did you mean 'width'"),
        ("train --config-args width=wide", "width needs a value like 12"),
        ("train --config-args 3", "name=value"),
        ("train --config absent.toml", "absent.toml: No such file"),
        ("train --init-model-path absent.pt", "absent.pt: No such file"),
        (f"train --init-model-path {TOY}", "--init-model-path"),
        ("train --reinit head", "needs --init-model-path"),
        ("train --parallel-nn", "no layer a device"),
        (f"train --save-dir {TOY}/run", "Not a directory"),
        ("test", "there is no run of toy_job"),
        ("test --save-dir .", "holds no checkpoint"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, words, said):
    assert said in command(words, status=1)
    assert list(Path().iterdir()) == []


def test_a_mistake_in_a_job_names_its_line(command):
    job = variant("def model(self): return nn.Linear(5, 3)", "def loss(self, *_): return lose")
    assert "does not fit weight" in command("train", job=job, status=1)
    error = command("train", job=variant("def loss(self, *_): return lose"), status=1)
    assert f"variant.py:{line_of('return lose')}: NameError" in error
    assert "did you mean 'cnn'" in command("train", job="cn", status=1)
    Path("script.py").write_text("x = 1")
    assert "rushlight run" in command("train", job="script.py", status=1)


def test_any_file_of_flags_is_read_or_refused_in_one_line():
    chance, path = random.Random(0), Path("flags.toml")
    values = [
        "1",
        "-1",
        "0.5",
        "nan",
        "true",
        '"a"',
        '""',
        "[1, 'a']",
        "{a = 1}",
        "1979-05-27",
        "=",
    ]
    outcomes = set()
    for _ in range(600):
        names = chance.sample([*_options.FLAGS, "unknown"], chance.randint(1, 2))
        path.write_text("\n".join(f"{name} = {chance.choice(values)}" for name in names))
        try:
            flags = _options.read_file(path)
        except JobError as error:
            outcomes.add(len(str(error).splitlines()))
        else:
            outcomes.add("read")
            assert _options.checked(flags) == flags
    assert outcomes == {1, "read"}


def test_test_data_is_read_by_the_job_and_must_not_change_it(command):
    Path("other").touch()
    assert "does not read source.path" in command("train --test-data other", status=1)
    assert "no such file" in command("train --test-data absent", status=1)
    lines = ["def data(self, source):", "    if source.path: self.samples = 16"]
    job = variant(*lines, "    return Data(super().data(source).train)")
    assert "Test  loss" in command("train --test-data other", job=job)
    job = variant(
        *lines, "    self.classes[0] = str(source.path)", "    return super().data(source)"
    )
    assert "learnt its preprocessing again" in command("train --test-data other", job=job, status=1)


def test_predictions_do_not_replace_data(command):
    Path("unsold.csv").write_text(content := "rooms,area\n3,80\n")
    flags = "--predict-file unsold.csv --save-dir run"
    assert "something else" in command(f"train --validation-split 0.1 {flags}", status=1)
    command("train --save-dir run")
    assert "something else" in command(f"predict {flags}", status=1)
    assert Path("unsold.csv").read_text() == content
    for top in (1, 2):
        assert "Wrote 30" in command(f"predict --save-dir run --predict-file out --beam-size {top}")


def test_a_lazy_model_trains_and_a_failed_run_does_not_hide_it(command):
    job = variant("def model(self): return nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d())")
    trained = command("train --resume", job=job)
    command("train --batch-size 1", job=job, status=1)
    assert f"Test  {command('test', job=job)}" in trained
