"""`utils.tensorboard.SummaryWriter`."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rushlight as rl
from rushlight import nn, runs
from rushlight.utils.tensorboard import SummaryWriter


def test_tags_name_splits_and_never_share_a_series(tmp_path):
    with rl.utils.tensorboard.SummaryWriter(tmp_path) as writer:
        for value, tag in enumerate(["train/loss", "loss", "loss/train", "loss/test", "a/b"]):
            writer.add_scalar(tag, rl.tensor([value]), np.int64(3))
        writer.add_scalars("accuracy", {"val": 0.5, "top5": np.array(0.9)}, 4.0)
    metrics = runs.read(tmp_path).summary().metrics
    last = {split: {k: x.last for k, x in each.items()} for split, each in metrics.items()}
    assert last["train"] == {"loss": 0, "loss'": 1, "loss/train": 2, "a/b": 4, "accuracy/top5": 0.9}
    assert (last["test"], last["validation"]) == ({"loss": 3}, {"accuracy": 0.5})


def test_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SummaryWriter(comment="-fast") as writer:
        writer.add_scalar("loss", 1.0)
    (folder,) = Path("runs").iterdir()
    assert writer.get_logdir() == str(folder)
    assert folder.name.endswith("-fast")
    assert runs.read(folder).series("loss").steps.tolist() == [0]


def test_a_folder_is_reused_and_purged(tmp_path):
    first, second = SummaryWriter(tmp_path), SummaryWriter(tmp_path)
    for step in range(6):
        (first if step % 2 else second).add_scalar("loss", step, step)
    first.close()
    second.close()
    first.add_scalar("loss", 6, 6)
    first.close()
    assert runs.read(tmp_path).series("loss").values.tolist() == [0, 1, 2, 3, 4, 5, 6]
    with SummaryWriter(tmp_path, purge_step=3) as writer:
        writer.add_scalar("loss", 30, 3)
    assert runs.read(tmp_path).series("loss").values.tolist() == [0, 1, 2, 30]


def test_walltime(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", 1, 1, walltime=1000)
        writer.add_scalar("loss", 1, 2, walltime=1060)
    assert np.diff(runs.read(tmp_path).series("loss").seconds) == pytest.approx([60])


def test_images_text_and_histograms(tmp_path):
    class Figure:
        def savefig(self, file, format):
            Image.new("RGBA", (7, 2)).save(file, format)

    with SummaryWriter(tmp_path) as writer:
        writer.add_image("one", rl.rand(4, 5), 1, dataformats="HW")
        writer.add_images("many", np.zeros((10, 3, 4, 5)), 2)
        writer.add_figure("plot", Figure(), 3, close=False)
        writer.add_text("note", "**hi**", 4)
        writer.add_histogram("weights", nn.Linear(10, 10).weight, 5)
        writer.add_histogram("few", np.arange(10), 6, bins=np.arange(11), max_bins=3)
    reader = runs.read(tmp_path)
    *pictures, text, weights, few = map(reader.content, reader.items())
    assert [Image.open(io.BytesIO(each)).size for each in pictures] == [(5, 4), (40, 8), (7, 2)]
    assert text == "**hi**"
    assert (len(weights.counts), weights.counts.sum()) == (64, 100)
    assert (few.edges.tolist(), few.counts.tolist()) == ([0, 4, 8, 10], [4, 4, 2])


def test_each_set_of_hparams_has_a_run(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for rate in (1, 2):
            writer.add_hparams({"lr": rl.tensor(rate)}, {"score": 10 * rate})
        writer.add_hparams({"lr": 3}, {"score": 30}, run_name="named")
        with pytest.raises(TypeError, match="dictionaries"):
            writer.add_hparams([], {})
    summaries = [runs.read(each).summary() for each in tmp_path.rglob("run.db")]
    scores = {each.flags["lr"]: each.metrics["train"]["score"].last for each in summaries}
    assert scores == {1: 10, 2: 20, 3: 30}
    assert runs.read(tmp_path / "named").summary().flags == {"lr": 3}


def test_add_graph_leaves_the_model_as_it_was(tmp_path):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout().eval())
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model, rl.ones(2, 3))
    assert runs.read(tmp_path).graph().edges == [("0", "1"), ("1", "2")]
    assert [each.training for each in model] == [True, True, False]
    assert model[1].num_batches_tracked == 0
