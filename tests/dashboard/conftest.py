"""One folder of runs, one server and one browser for all of the dashboard's tests."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import rushlight as rl
from benchmarks import browsing
from rushlight import nn, runs
from rushlight.runs._relay import RelayedRun, adopt
from support import broken_runs, devices
from support.broken_runs import FORMULA, MARKUP


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.inner = nn.Conv2d(2, 4, 1), nn.Conv2d(4, 4, 3, padding=1)
        self.head = nn.Linear(16, 2)

    def forward(self, x):
        x = self.stem(x.view(-1, 2, 2, 2))
        return self.head((x + self.inner(x.relu())).flatten(1))


def _resumed(folder):
    """It is killed at step 60, and goes on from a checkpoint of step 40."""
    broken_runs.train(folder, Residual, steps=60, examples=32)
    with runs.Run(folder, comment="The baseline", resume_step=40) as run:
        for step in range(41, 81):
            run.log(step, {"loss": 20 / step, "accuracy": step / 100}, epoch=step / 20)
        run.log_progress(80, examples=1000, seconds=2.0, learning_rates=[3e-3])
        run.log_image(80, "inputs", np.eye(8)[None])
        run.log_text(80, "sample", "To be, or not")
        run.log_histogram(80, "scores", np.arange(100.0))


def _spiked(folder):
    with runs.Run(folder, flags={"lr": 10}) as run:
        for step in range(1, 10_001):
            value = {4321: 50.0, 7654: math.nan}.get(step, 1 / step)
            run.log(step, {"loss": value}, epoch=step / 1000)


def _marked_up(folder):
    def build():
        model = broken_runs.FAULTS["no_gradient"]["build"]()
        model._modules = dict(zip([MARKUP, FORMULA, "constructor"], model, strict=True))
        return model

    broken_runs.train(folder, build)
    flags = {MARKUP: MARKUP, FORMULA: FORMULA}
    with runs.Run(folder, flags=flags, comment=FORMULA + MARKUP, resume_step=40) as run:
        run.log(41, {MARKUP: 1.0, FORMULA: -2.0})
        run.log_text(41, MARKUP, MARKUP)


def _with_a_second_machine(folder):
    with runs.Run(folder) as run:
        run.log(1, {"loss": 1.0})
        run.log(1, {"peer_waiting_share": 0.5, "staleness": 0}, "progress")
        with RelayedRun(2) as server:
            server.log(1, {"updates_per_second": 40, "staleness": 1.5}, "progress")
        adopt(run, server.take())
    with runs.Run(other := folder / ".other") as run:
        run.log(1, {"loss": 7.0})
        run.log(1, {"peer_waiting_share": 0.25, "staleness": 3}, "progress")
    with closing(sqlite3.connect(folder / "run.db")) as db, db:
        db.execute("ATTACH ? AS other", [str(other / "run.db")])
        db.execute("INSERT INTO workers SELECT 1, 'far', about FROM other.workers")
        db.execute("INSERT INTO series SELECT id + 99, 1, split, name, digest FROM other.series")
        db.execute(
            "INSERT INTO chunks SELECT NULL, series + 99, last_step, points FROM other.chunks"
        )
        gpu = "UPDATE series SET name = ? WHERE worker = 1 AND name = 'processor_percent'"
        db.execute(gpu, ["cuda:0/memory_percent"])


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("served")
    with rl.settings.override(engine="interpreted"):
        _resumed(root / "conv")
        _spiked(root / "sweep" / "spiked")
        _marked_up(root / MARKUP)
        _with_a_second_machine(root / "pair")
        broken_runs.train(root / FORMULA, **broken_runs.FAULTS["nan_activation"])
    whole = (root / "conv" / "run.db").read_bytes()
    for name, content in {"torn": whole[:9000], "blank": b"", "noise": b"not a run" * 99}.items():
        (root / name).mkdir()
        (root / name / "run.db").write_bytes(content)
    return root


@pytest.fixture(scope="session")
def address(root):
    with browsing.serving(root) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop, which must not outlast the tests that use it."""
    if browsing.chromium_path() is None:
        devices.missing("the dashboard's pages are tested in Chromium, which is not on PATH")
    with browsing.chromium() as browser:
        yield browser.new_context(locale="en-US")


@pytest.fixture
def page(browser):
    """It must log no error, and ask nothing of any other host."""
    page, faults = browser.new_page(), []
    page.faults = faults
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda x: x.url.startswith("http://127.0.0.1:") or faults.append(x.url))
    yield page
    if not page.is_closed():
        page.evaluate("localStorage.clear()")
        page.close()
    assert faults == []
