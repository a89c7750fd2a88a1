"""Logging to a run, and reading it back."""

import io
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rushlight as rl
from rushlight import runs
from rushlight.engine.node import local
from rushlight.errors import CaptureError
from rushlight.runs import _reader, _writer


@pytest.fixture(params=["file", "memory"])
def run(request, tmp_path):
    folder = tmp_path / "a b?#%" if request.param == "file" else None
    with runs.Run(folder, flags={"lr": 0.1, "data": Path("x.csv")}, comment="<b>ü") as made:
        yield made


def test_numbers_survive_with_nan_and_infinity(run):
    values = [0.1, math.nan, math.inf, -math.inf, -3.0, 1e300, 2.0]
    for step, value in enumerate(values, 1):
        run.log(step, {"loss": value}, epoch=step / 4)
    run.log(7, {"loss": np.float32(0.5), "count": 3}, "test")
    reader = runs.read(run)
    series = reader.series("loss")
    np.testing.assert_array_equal(series.values, values)
    assert series.steps.tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert series.epochs.tolist() == [step / 4 for step in range(1, 8)]
    assert (np.diff(series.seconds) >= 0).all()
    assert reader.series("loss", "test").values.tolist() == [0.5]
    assert reader.names()["test"] == ["loss", "count"]
    loss = reader.summary().metrics["train"]["loss"]
    assert (loss.count, loss.last, loss.first_non_finite_step) == (7, 2.0, 2)
    assert (loss.minimum, loss.minimum_step, loss.maximum, loss.maximum_step) == (-3, 5, 1e300, 6)
    with pytest.raises(KeyError, match="did you mean 'loss'"):
        reader.series("los")


def test_summary(run):
    run.log_progress(10, examples=100, seconds=2.0, waiting_seconds=0.5, learning_rates=[0.1, 0.2])
    run.log_progress(20, examples=300, seconds=2.0)
    assert runs.read(run).summary().status == "running"
    run.close("stopped")
    reader = runs.read(run)
    summary = reader.summary()
    assert (summary.status, summary.comment, summary.steps) == ("stopped", "<b>ü", 20)
    assert summary.flags == {"lr": 0.1, "data": "x.csv"}
    assert (summary.examples, summary.examples_per_second) == (400, 100)
    assert reader.series("waiting_share", "progress").values.tolist() == [0.25, 0]
    assert reader.series("learning_rate/1", "progress").values.tolist() == [0.2]


@pytest.mark.parametrize(
    ("error", "status"), [(ZeroDivisionError, "failed"), (KeyboardInterrupt, "stopped")]
)
def test_an_exception_sets_the_status(error, status):
    run = runs.Run()
    run.log(1, {"loss": 1.0})
    run.log(2, {"loss": rl.ones(2).sum()})
    with pytest.raises(error), run:
        raise error
    assert runs.read(run).summary().status == status
    assert runs.read(run).series("loss").values.tolist() == [1], "no NaN for what never ran"


def test_a_silent_run_is_interrupted(run, monkeypatch):
    monkeypatch.setattr(_reader, "_SILENT_SECONDS", -1)
    assert runs.read(run).summary().status == "interrupted"


def test_a_tensor_is_logged_as_it_was_without_recording_or_flushing(engine):
    x = rl.arange(4.0) * 2
    element, total, recording = x[2], x.sum(), local.recording
    with runs.Run() as run:
        before = len(recording.nodes), recording.flushes
        run.log(1, {"element": element, "total": total})
        run._writer.flush()
        assert (len(recording.nodes), recording.flushes) == before
        x += 100
        run.log(2, {"element": element, "total": 1.0})
    assert runs.read(run).series("element").values.tolist() == [4, 104]
    assert runs.read(run).series("total").values.tolist() == [12, 1]


def test_system_and_worker(run):
    held = rl.rand(1 << 20)
    rl.synchronize()
    np.ones(64 << 20, np.uint8)  # it is gone again before any sample
    run.close()
    reader = runs.read(run)
    (worker,) = reader.workers()
    assert (worker.worker, worker.machine) == (0, worker.software["host"])
    assert worker.software["default_dtype"] == "float32"
    assert worker.hardware["devices"][0]["name"] == "cpu"
    last = {name: each.last for name, each in reader.summary().metrics["system"].items()}
    assert held.nbytes <= last["tensor_memory"] < last["process_memory"] < worker.hardware["memory"]
    assert last["tensor_memory"] <= last["peak_tensor_memory"]
    assert last["peak_process_memory"] > last["process_memory"] + (32 << 20)
    assert 0 <= last["processor_percent"] <= 100
    assert 0 < last["host_memory_percent"] < 100


def test_memory_of_a_device(device):
    held = rl.rand(1 << 16, device=device)
    with runs.Run() as run:
        rl.synchronize()
    reader = runs.read(run)
    assert reader.series(f"{device}/tensor_memory", "system").values[-1] >= held.nbytes
    assert 0 < reader.series(f"{device}/memory_percent", "system").values[-1] <= 100
    assert device in [each["name"] for each in reader.workers()[0].hardware["devices"]]


def test_images_texts_and_histograms(run):
    image = np.random.default_rng(0).integers(256, size=(3, 4, 5), dtype=np.uint8)
    run.log_image(1, "bytes", image)
    run.log_image(2, "batch", rl.tensor([0.0, 1.0, 7.0]).reshape(3, 1, 1, 1), "NCHW")
    run.log_text(3, "note\udc80", "<i>日本語</i>")
    run.log_histogram(4, "values", rl.tensor([0, 1, 1, 4, math.nan]), bins=2)
    reader = runs.read(run)
    first, second, text, histogram = map(reader.content, reader.items())
    np.testing.assert_array_equal(Image.open(io.BytesIO(first)), image.transpose(1, 2, 0))
    np.testing.assert_array_equal(Image.open(io.BytesIO(second)), [[0, 255, 255]])
    assert text == "<i>日本語</i>"
    assert (histogram.edges.tolist(), histogram.counts.tolist()) == ([0, 2, 4], [3, 1])
    assert [each.name for each in reader.items("text")] == ["note?"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda run: run.log(1.5, {}), TypeError, "a step is an integer"),
        (lambda run: run.log(1 << 70, {}), ValueError, "64 bits"),
        (lambda run: run.log(1, {}, "dev"), ValueError, "split must be"),
        (lambda run: run.log(1, {"a": "0.5"}), TypeError, "'a' must be one real number"),
        (lambda run: run.log(1, {"a": rl.ones(2)}), ValueError, "'a' must be one real number"),
        (lambda run: run.log(1, {3: 1.0}), TypeError, "a name must be a string"),
        (lambda run: run.log_image(1, "a", np.ones((2, 4, 4))), ValueError, "1, 3 or 4 channels"),
        (lambda run: run.log_image(1, "a", np.ones((4, 4))), ValueError, "the axes CHW"),
        (lambda run: run.log_text(1, "a", "x" * (1 << 21)), ValueError, "characters"),
        (lambda run: run.log_histogram(1, "a", []), ValueError, "no values"),
        (lambda run: run.log_histogram(1, "a", [1], 10**9), ValueError, "bins"),
        (lambda run: run.watch(len), TypeError, "expected a module"),
        (lambda run: run.watch(rl.nn.ReLU(), period=5), ValueError, "needs an optimizer"),
        (lambda run: run.close("done"), ValueError, "status must be"),
        (lambda run: (run.close(), run.log(1, {})), ValueError, "closed"),
        (lambda run: rl.capture(lambda: run.log(1, {}))(), CaptureError, "log it outside"),
    ],
)
def test_bad_input(call, error, message):
    with runs.Run() as run, pytest.raises(error, match=message):
        call(run)


def test_a_loop_that_outruns_the_writer_loses_nothing(tmp_path):
    steps = 3 * _writer.MOST_SCALARS
    with runs.Run(tmp_path) as run:
        for step in range(steps):
            run.log(step, {"loss": float(step)})
            assert len(run._writer.scalars) <= _writer.MOST_SCALARS
    np.testing.assert_array_equal(runs.read(tmp_path).series("loss").values, np.arange(steps))


@pytest.mark.parametrize("seed", range(20))
def test_downsampling_keeps_extremes_and_nans(seed):
    rng = np.random.default_rng(seed)
    size, buckets = int(rng.integers(1, 3000)), int(rng.integers(1, 40))
    values = rng.normal(size=size)
    values[rng.integers(size, size=12)] = rng.choice([np.nan, np.inf, 1e9], 12)
    steps = np.arange(size)
    kept = runs.Series(steps, values, steps, steps).downsampled(buckets)
    assert len(kept) <= 4 * buckets + 2
    assert (kept.steps[0], kept.steps[-1]) == (0, size - 1)
    np.testing.assert_array_equal(kept.values, values[kept.steps])
    width = math.ceil(size / buckets)
    for start in range(0, size, width):
        whole, part = (
            values[start : start + width],
            kept.values[kept.steps // width * width == start],
        )
        assert np.isnan(whole).any() == np.isnan(part).any()
        if len(finite := whole[np.isfinite(whole)]):
            assert {finite.min(), finite.max()} <= set(part)


def test_a_resume_drops_what_followed_its_step(tmp_path):
    with runs.Run(tmp_path, {"lr": 1}, "first") as run:
        for step in range(1, 1001):
            run.log(step, {"loss": -float(step)})
        run.log(300, {"loss": 1.0}, "validation")
        run.log(900, {"late": 1.0}, "test")
        run.log_text(300, "kept", "")
        run.log_text(301, "dropped", "")
    with runs.Run(tmp_path, resume_step=300) as run:
        run.log(300, {"loss": 2.0}, "validation")
        run.log(301, {"loss": 5.0})
    reader = runs.read(tmp_path)
    series, summary = reader.series("loss"), reader.summary()
    assert series.values.tolist() == [*range(-1, -301, -1), 5]
    assert (np.diff(series.seconds) >= 0).all()
    assert reader.series("loss", "validation").values.tolist() == [2]
    assert [each.step for each in reader.resumes()] == [300]
    assert [each.name for each in reader.items()] == ["kept"]
    assert (summary.steps, summary.flags, summary.comment) == (301, {"lr": 1}, "first")
    assert summary.metrics["train"]["loss"].minimum == -300
    assert "test" not in summary.metrics
