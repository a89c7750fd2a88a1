"""What any release has stored opens whole, and what a later one stores is refused."""

import json
import pickle
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import rushlight as rl
from rushlight.cli import main
from rushlight.settings import Settings
from rushlight.tensor import copying
from tests.compatibility import storing

RELEASES = sorted(each.name for each in storing.STORED.iterdir())
MIDDLE = "pass-00000-batch-000004"


@pytest.fixture(params=RELEASES, autouse=True)
def _in_a_copy_of_its_files(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(storing.STORED / request.param, tmp_path / "stored"))


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        x = found[name]
        assert type(x) is type(tensor)
        assert (x.requires_grad, x.layout) == (tensor.requires_grad, tensor.layout)
        if x.layout is rl.strided:
            assert x.stride() == tensor.stride()
        ours, theirs = (each.detach().to_dense().numpy() for each in (x, tensor))
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert ours.tobytes() == theirs.tobytes(), name


def comes_next(name):
    return json.loads(Path("next.json").read_text())[name]


def generator_from_its_file():
    state = rl.tensor(list(Path("generator.bin").read_bytes()), dtype=rl.uint8)
    return rl.Generator().set_state(state)


def loader_from_its_file():
    loader = storing.loader()
    loader.load_state_dict(json.loads(Path("loader.json").read_text()))
    return loader


def resume(folder):
    return main(["train", str(storing.JOB), "--save-dir", folder, "--resume"])


def test_saved_tensors():
    saved = rl.load("saved.pt")
    assert_same(saved["tensors"], storing.tensors())
    base, view = saved["views"]
    view += 10
    assert (base.tolist(), saved["epoch"]) == ([0, 1, 12, 13], 3)


def test_pickled_tensors():
    assert_same(pickle.loads(Path("tensors.pickle").read_bytes()), storing.tensors())


def test_a_store():
    expected = {name: storing.dense()[name] for name in ("bfloat16", "scalar", "Zoë/層 1")}
    assert_same(dict(rl.io.Store("store")), expected)


def test_settings():
    (settings := Settings()).load("settings.toml")
    found = settings.threads, settings.backend_priority, settings.panic
    assert found == (3, ("opencl", "cuda"), "nan")


def test_a_generator_goes_on():
    draws = rl.randint(1000, (5,), generator=generator_from_its_file())
    assert draws.tolist() == comes_next("draws")


def test_a_loader_goes_on():
    loader = loader_from_its_file()
    assert [each.tolist() for _ in range(2) for each in loader] == comes_next("batches")


@pytest.mark.parametrize("folder", ["checkpoint", "sharded"])
def test_a_checkpoint_resumes_and_ends_as_its_run_did(folder, capsys):
    assert resume(folder) == 0
    assert MIDDLE in capsys.readouterr().out
    assert rl.runs.read(folder).series("loss").steps.tolist() == list(range(5, 13))
    weights = rl.io.read(f"{folder}/pass-00002/model.safetensors")
    rl.testing.assert_close(weights, rl.io.read(f"{folder}.safetensors"), rtol=1e-4, atol=1e-5)


def test_a_run_record():
    with rl.runs.read("run") as run:
        summary = run.summary()
        assert (summary.status, summary.steps) == ("finished", 2)
        assert (summary.comment, summary.flags) == ("Zoë's", {"width": 2})
        assert summary.metrics["test"]["accuracy"].last == 0.75
        loss = run.series("loss")
        np.testing.assert_equal([loss.steps, loss.values], [[1, 2], [2, np.nan]])
        assert loss.epochs.tolist() == [0.5, 1]
        assert [each.step for each in run.resumes()] == [1]
        assert [each.machine for each in run.workers()] == ["host"]
        assert [each.type for each in run.graph().layers] == ["Conv2d", "ReLU"]
        means = {(each.kind, each.name): each.mean.tolist() for each in run.statistics()}
        assert (means["gradient", "0.weight"], means["update", "0.weight"]) == ([0.5], [-0.25])
        assert [each.counts.sum() for each in run.histograms("0.weight", "parameter")] == [2]
        items = {each.kind: run.content(each) for each in run.items()}
    assert items["text"] == "To be"
    assert items["histogram"].counts.tolist() == [2, 2]
    assert items["image"][:4] == items["feature_maps"][:4] == b"\x89PNG"


def test_a_run_record_can_be_continued():
    with rl.runs.Run("run", resume_step=2) as run:
        run.log(3, {"loss": 1.0})
    assert rl.runs.read("run").series("loss").steps.tolist() == [1, 2, 3]


# Files from a later version


def replace(path, old, new):
    content = Path(path).read_bytes()
    assert old in content
    Path(path).write_bytes(content.replace(old, new, 1))


def test_later_saved_tensors_are_refused():
    with zipfile.ZipFile("saved.pt") as old, zipfile.ZipFile("later.pt", "w") as new:
        for name in old.namelist():
            new.writestr(name, b"99\n" if name.endswith(".rushlight_version") else old.read(name))
    with pytest.raises(RuntimeError, match=r"later\.pt.*version '?99.*upgrade Rushlight"):
        rl.load("later.pt")


def test_later_pickled_tensors_are_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(copying, "FORMAT_VERSION", 99)
        later = pickle.dumps(rl.ones(2))
    with pytest.raises(RuntimeError, match=r"tensor.*format 99.*upgrade Rushlight"):
        pickle.loads(later)


def test_a_later_store_is_refused():
    for path in Path("store").iterdir():
        replace(path, b"rushlight tensor 1\n", b"rushlight tensor 99\n")
    with pytest.raises(rl.io.FormatError, match=r"'scalar'.*version '?99.*upgrade Rushlight"):
        rl.io.Store("store")["scalar"]


def test_later_settings_are_refused():
    replace("settings.toml", b"version = 1", b"version = 99\nunheard_of = true")
    with pytest.raises(ValueError, match=r"settings\.toml.*version 99.*upgrade Rushlight"):
        Settings().load("settings.toml")


def test_a_later_generator_is_refused():
    replace("generator.bin", b"generator 1\n", b"generator 99\n")
    with pytest.raises(RuntimeError, match=r"set_state.*version 99; upgrade Rushlight"):
        generator_from_its_file()


def test_a_later_position_is_refused():
    replace("loader.json", b'"version": 1', b'"version": 99')
    with pytest.raises(ValueError, match=r"DataLoader.*format 99; upgrade Rushlight"):
        loader_from_its_file()


@pytest.mark.parametrize(
    ("folder", "index", "name"),
    [("checkpoint", "checkpoint.json", "checkpoint"), ("sharded", "shards.json", "sharded state")],
)
def test_a_later_checkpoint_is_refused_and_left_as_it_is(folder, index, name, capsys):
    replace(f"{folder}/{MIDDLE}/{index}", b'"version": 1', b'"version": 99')
    assert resume(folder) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{MIDDLE} is a rushlight {name} of version 99" in line
    assert [each.name for each in Path(folder).iterdir() if each.is_dir()] == [MIDDLE]


def test_a_later_run_record_is_refused():
    with closing(sqlite3.connect("run/run.db")) as db:
        db.execute("PRAGMA user_version = 99")
    message = r"run\.db is a Rushlight run of format version 99.*upgrade Rushlight"
    with pytest.raises(rl.runs.RunFileError, match=message):
        rl.runs.read("run").summary()
    with pytest.raises(rl.runs.RunFileError, match=message):
        rl.runs.Run("run", resume_step=2)
