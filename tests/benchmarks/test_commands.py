import argparse
import gzip
import struct
import sys

import numpy as np
import psutil
import pytest
import torch

import rushlight as rl
from benchmarks import command, matmul
from benchmarks.catalogue import CATALOGUE, TENFOLD
from benchmarks.contenders import CONTENDERS, PYTORCH_MODES
from benchmarks.neighbour import busy_core
from benchmarks.scripts import feeds, timing


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], PYTORCH_MODES),
        (["-q"], PYTORCH_MODES[:2]),
        (["-q", "-c", "torch-compiled"], PYTORCH_MODES[2:]),
    ],
)
def test_a_quick_run_leaves_out_torch_compile_unless_it_is_named(arguments, expected, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["benchmarks", *arguments])
    options = command.parse("", quick="", contenders=PYTORCH_MODES)
    assert tuple(each.name for each in options.contenders) == expected


@pytest.mark.parametrize("name", ["gpt", "resnet20"])
def test_a_deep_model_has_about_ten_times_the_parameters(name):
    deep, usual = (
        sum(each.numel() for each in workload.model(rl).parameters())
        for workload in (TENFOLD[f"{name}-depth"], CATALOGUE[name])
    )
    assert 9 < deep / usual < 11


@pytest.mark.parametrize("feed", [feeds.fashion, feeds.fashion_by_library])
def test_both_frameworks_are_fed_the_same_images(feed, tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(5, 784), dtype=np.uint8)
    images = struct.pack(">4i", 0x803, 5, 28, 28) + pixels.tobytes()
    labels = struct.pack(">2i", 0x801, 5) + bytes(range(5))
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    monkeypatch.setattr(feeds, "FASHION", tmp_path)
    for framework in (rl, torch):
        ((x, y),) = feed(framework, CATALOGUE["mlp"], 1)
        expected = (pixels[y.numpy()] / 255 - 0.286) / 0.353
        np.testing.assert_allclose(x.numpy(), expected, atol=1e-6)


def test_scripts_are_compared_with_the_fastest_baseline(monkeypatch):
    seconds = {"torch-plain": 6, "torch-tuned": 4, "rushlight-plain": 2}

    def run_once(name, contender, steps, verbose):
        return timing.Run(contender, seconds[contender.name], 1, 0, 0)

    monkeypatch.setattr(timing, "run_once", run_once)
    monkeypatch.setattr(command, "cache_bytecode", lambda: None)
    contenders = [CONTENDERS[name] for name in seconds]
    options = argparse.Namespace(quick=True, verbose=False, contenders=contenders)
    table = timing.compare(["tree"], options, lambda each: each.is_pytorch)
    assert list(table.columns[3].cells) == ["0.67", "1.00", "2.00"]


def test_a_script_reports_from_its_own_process():
    run = timing.run_once("tree", CONTENDERS["rushlight-plain"], steps=1)
    assert 0 < run.loop < run.whole
    assert np.isfinite(run.loss)


def test_the_sweep_times_each_layout_and_names_the_worst_long_call():
    for measure in (matmul.openblas_times, matmul.rushlight_times):
        assert len(measure((2, 3, 4), 0)) == len(matmul.LAYOUTS)
    results = {(1, 1, 1): ([1e-6] * 4, [1e-4] * 4), (2, 3, 4): ([1] * 4, [1, 2, 1, 1])}
    assert "1 under 0.85, least 0.50 at 2×3×4 ABᵀ" in matmul.summary(results)


def test_the_neighbour_runs_only_inside_its_block():
    with busy_core() as process:
        assert process.poll() is None
    assert not psutil.pid_exists(process.pid)
