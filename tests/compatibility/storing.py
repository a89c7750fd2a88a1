"""Write a file in each of our formats, for all later versions to open.

    python tests/compatibility/storing.py

Run it for a release that changes a format, and never change what an earlier one has stored.
"""

import contextlib
import json
import math
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import rushlight as rl
from rushlight.utils.data import DataLoader

STORED = Path(__file__).with_name("stored")
JOB = Path(__file__).with_name("stored_job.py")
SETTINGS = 'version = 1\nthreads = 3\nbackend_priority = ["opencl", "cuda"]\npanic = "nan"\n'
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"


def dense():
    numbers = rl.arange(6).view(2, 3)
    return {name: numbers.to(getattr(rl, name)) for name in DTYPES.split()} | {
        "special": rl.tensor([math.nan, -math.inf, -0.0]),
        "scalar": rl.tensor(2.5),
        "empty": rl.ones(0, 3),
        "Zoë/層 1": rl.ones(1),
    }


def tensors():
    return dense() | {
        "transposed": rl.arange(6.0).view(2, 3).T,
        "parameter": rl.nn.Parameter(rl.ones(2)),
        "coo": rl.eye(3).to_sparse(),
        "csr": rl.eye(3).to_sparse_csr(),
    }


def loader():
    return DataLoader(range(12), batch_size=2, shuffle=True)


def _write_tensors():
    base = rl.arange(4.0)
    rl.save({"tensors": tensors(), "views": [base, base[2:]], "epoch": 3}, "saved.pt")
    Path("tensors.pickle").write_bytes(pickle.dumps(tensors(), protocol=4))
    rl.io.Store("store").update({x: dense()[x] for x in ("bfloat16", "scalar", "Zoë/層 1")})


def _write_positions():
    """Returns what comes next from each."""
    generator = rl.Generator().manual_seed(5)
    rl.rand(3, generator=generator)
    Path("generator.bin").write_bytes(generator.get_state().numpy().tobytes())
    rl.manual_seed(0)
    next(batches := iter(source := loader()))
    Path("loader.json").write_text(json.dumps(source.state_dict()))
    return {
        "draws": rl.randint(1000, (5,), generator=generator).tolist(),
        "batches": [each.tolist() for each in (*batches, *source)],
    }


def _write_run():
    model = rl.nn.Sequential(rl.nn.Conv2d(1, 2, 1), rl.nn.ReLU())
    optimizer = rl.optim.SGD(model.parameters(), lr=0.5)
    rl.nn.init.ones_(model[0].weight)
    with rl.runs.Run("run", flags={"width": 2}, comment="Zoë's") as run:
        run.watch(model, optimizer, period=100)
        model(rl.ones(1, 1, 2, 2)).mean().backward()
        optimizer.step()
        run.log(1, {"loss": 2.0}, epoch=0.5)
    with rl.runs.Run("run", resume_step=1) as run:
        run.log(2, {"loss": math.nan}, epoch=1)
        run.log(2, {"accuracy": 0.75}, split="test")
        run.log_text(2, "sample", "To be")
        run.log_image(2, "eye", np.eye(2)[None])
        run.log_histogram(2, "scores", np.arange(4.0), bins=2)


def _write_checkpoint(name, *launcher):
    """One from the middle of the first pass, and the weights with which its run ends."""
    flags = "--batch-size 4 --num-passes 2 --saving-period 4 --learning-rate-schedule cosine"
    words = [*launcher, "train", JOB, *flags.split(), "--save-dir", "whole"]
    subprocess.run([sys.executable, "-m", "rushlight", *words], check=True)
    shutil.copytree("whole/pass-00000-batch-000004", f"{name}/pass-00000-batch-000004")
    rl.train.Trainer(JOB, save_dir="whole", output=f"{name}.safetensors").export()
    shutil.rmtree("whole")


def main():
    (folder := STORED / rl.__version__).mkdir(parents=True)
    anonymous = mock.patch.multiple("platform", node=lambda: "host", release=lambda: "6")
    with contextlib.chdir(folder), anonymous:
        _write_tensors()
        Path("settings.toml").write_text(SETTINGS)
        Path("next.json").write_text(json.dumps(_write_positions()))
        _write_run()
        _write_checkpoint("checkpoint")
        servers = "--ports-num 1 --ports-num-for-sparse 2 --loadsave-parameters-in-pserver"
        _write_checkpoint("sharded", "launch", "-n", "1", *servers.split())


if __name__ == "__main__":
    main()
