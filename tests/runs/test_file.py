"""A run's file among other processes, and when things go wrong with it."""

import contextlib
import random
import sqlite3
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest

import rushlight as rl
from rushlight import runs
from rushlight.runs import _store, _writer


def connect(folder):
    return contextlib.closing(sqlite3.connect(folder / "run.db", isolation_level=None))


def write_run(folder):
    model = rl.nn.Linear(2, 2)
    with runs.Run(folder) as run:
        with run.watch(model).observing(1):
            model(rl.ones(2))
        run.log_histogram(1, "values", [1, 2])
        for step in range(600):
            run.log(step, {"loss": float(step)})
    return (folder / "run.db").read_bytes()


def read_everything(folder):
    with runs.read(folder) as reader:
        reader.summary(), reader.workers(), reader.resumes(), reader.graph()
        for split, names in reader.names().items():
            for name in names:
                with contextlib.suppress(KeyError):  # its points may be what is lost
                    reader.series(name, split, buckets=10)
        for each in reader.statistics():
            reader.histograms(each.name, each.kind)
        for item in reader.items():
            with contextlib.suppress(KeyError):
                reader.content(item)


def python(code, *arguments):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], stdout=-1)


@pytest.mark.parametrize("is_run", [True, False])
def test_an_existing_file_is_refused_and_left_alone(tmp_path, is_run):
    content = write_run(tmp_path) if is_run else b"notes" * 100
    (tmp_path / "run.db").write_bytes(content)
    with pytest.raises(FileExistsError, match="resume_step"):
        runs.Run(tmp_path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [content]


def test_a_newer_format_is_refused(tmp_path):
    write_run(tmp_path)
    with connect(tmp_path) as db:
        db.execute("PRAGMA user_version = 7")
    for call in (runs.read, lambda folder: runs.Run(folder, resume_step=1)):
        with pytest.raises(runs.RunFileError, match=r"run\.db is a Rushlight run of .* version 7"):
            call(tmp_path)


def test_what_is_no_run(tmp_path):
    with pytest.raises(FileNotFoundError):
        runs.read(tmp_path)
    (tmp_path / "run.db").touch()
    with pytest.raises(runs.RunFileError, match="empty or half-written"):
        runs.read(tmp_path)
    with connect(tmp_path) as db:
        db.execute("CREATE TABLE other (x)")
    with pytest.raises(runs.RunFileError, match="not a Rushlight run"):
        runs.read(tmp_path)


def test_damage_gives_one_kind_of_error(tmp_path):
    whole, rng, refused = write_run(tmp_path), random.Random(0), 0
    written = [n for n, byte in enumerate(whole) if byte]
    for turn in range(150):
        content = bytearray(whole[: rng.randrange(len(whole))] if turn % 5 == 0 else whole)
        for at in rng.sample(written, 3) if turn % 5 else ():
            content[at] = rng.randrange(256)
        (tmp_path / "run.db").write_bytes(content)
        try:
            read_everything(tmp_path)
        except runs.RunFileError:
            refused += 1
    assert refused >= 30


@pytest.mark.parametrize(
    "place", ["series.name", "workers.machine", "observations.step", "items.kind"]
)
def test_a_value_of_the_wrong_type_is_damage(tmp_path, place):
    write_run(tmp_path)
    table, column = place.split(".")
    with connect(tmp_path) as db:
        db.execute(f"UPDATE {table} SET {column} = CAST({column} AS BLOB)")
        db.commit()
    with pytest.raises(runs.RunFileError, match="wrong type"):
        read_everything(tmp_path)


def test_a_reader_in_mid_read_does_not_block_the_writer(tmp_path):
    with runs.Run(tmp_path) as run, connect(tmp_path) as db, warnings.catch_warnings():
        warnings.simplefilter("error")
        db.execute("BEGIN")
        db.execute("SELECT * FROM facts").fetchall()
        run.log(1, {"loss": 1.0})
        assert len(runs.read(run).series("loss")) == 1


def test_a_locked_file_warns_once_and_is_caught_up(tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(_store, "_PATIENCE_SECONDS", 0.0)
    with runs.Run(tmp_path) as run, connect(tmp_path) as db:
        db.execute("BEGIN IMMEDIATE")
        for step in range(3):
            run.log(step, {"loss": 1.0})
            run.flush()
    assert ["is locked" in str(each.message) for each in recwarn] == [True]
    assert runs.read(tmp_path).series("loss").steps.tolist() == [0, 1, 2]


def test_a_full_disk_warns_once_and_bounds_what_waits(tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(_writer, "MOST_BYTES", 1 << 18)
    with runs.Run(tmp_path) as run:
        run.log(0, {"loss": 1.0})
        run.flush()
        run._store.connection().execute("PRAGMA max_page_count = 1")
        for step in range(1, 50):
            run.log_text(step, "long", "x" * 50_000)
            run.flush()
        assert sum(len(each.body) for each in run._writer._backlog) < 2 << 18
        assert len(runs.read(tmp_path).series("loss")) == 1
        run._store.connection().execute("PRAGMA max_page_count = 100000")
    assert ["is full" in str(each.message) for each in recwarn] == [True]
    assert runs.read(tmp_path).summary().status == "finished"


_ENDLESS = """
import itertools, sys
from rushlight import runs
first = int(sys.argv[2])
run = runs.Run(sys.argv[1], resume_step=first)
for step in itertools.count(first + 1):
    run.log(step, {"loss": float(step)})
    if step % 100 == 0:
        run.flush()
    if step == first + 200:
        print(flush=True)
"""


def test_a_killed_run_can_be_read_and_resumed(tmp_path):
    rng, step = random.Random(0), 0
    for _ in range(3):
        with python(_ENDLESS, tmp_path, step) as child:
            child.stdout.readline()
            time.sleep(rng.random() / 20)
            child.kill()
        series = runs.read(tmp_path).series("loss")
        np.testing.assert_array_equal(series.values, np.arange(1, len(series) + 1))
        assert runs.read(tmp_path).summary().steps == len(series) >= step + 200
        step = len(series) - 50
    assert len(runs.read(tmp_path).resumes()) == 2


_FORKING = """
import os, sys
from rushlight import runs
run = runs.Run(sys.argv[1])
for step in range(5):
    run.log(step, {"loss": 1.0})
    if os.fork() == 0:
        for _ in range(20_000):
            run.log(99, {"loss": 2.0})
        run.flush()
        sys.exit()
    assert os.wait()[1] == 0
    assert runs.read(run).summary().status == "running"
run.log(5, {"loss": 1.0})
1 / 0
"""


def test_forked_children_leave_the_file_alone_and_exit_closes_it(tmp_path):
    with python(_FORKING, tmp_path) as child:
        assert child.wait(120) == 1
    assert [each.name for each in tmp_path.iterdir()] == ["run.db"]
    assert runs.read(tmp_path).series("loss").steps.tolist() == [0, 1, 2, 3, 4, 5]
    assert runs.read(tmp_path).summary().status == "failed"
