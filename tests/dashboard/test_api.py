"""The server, asked over HTTP."""

import csv
import io
import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from benchmarks.browsing import ask, serving
from rushlight.dashboard import _catalog, _plotly
from rushlight.dashboard._access import Access
from rushlight.dashboard._catalog import Catalog
from rushlight.io._formulas import restored
from support.broken_runs import FORMULA, MARKUP

TOKEN = "a-token-for-this-test"


def listed(address):
    return {each["id"]: each for each in ask(address, "/api/runs").json()["runs"]}


def test_the_listing_has_best_metrics_and_reports_damage(address, root):
    runs = listed(address)
    metrics = runs["conv"]["metrics"]["train"]
    assert (metrics["loss"]["best"], metrics["accuracy"]["best"]) == (0.25, 0.8)
    assert runs["conv"]["examples_per_second"] == 500
    assert runs[FORMULA]["metrics"]["train"]["loss"]["last"] == "NaN"
    problems = {name: each["problem"] for name, each in runs.items() if "problem" in each}
    assert set(problems) == {"torn", "blank", "noise"}
    assert str(root) not in str(problems)
    assert ask(address, "/api/series", run="torn", name="loss").status == 422


@pytest.mark.parametrize("buckets", [1, 7, 1000])
def test_downsampling_keeps_a_spike_and_a_nan(address, buckets):
    series = ask(address, "/api/series", run="sweep/spiked", name="loss", buckets=buckets).json()
    points = dict(zip(series["steps"], series["values"], strict=True))
    assert (points[4321], points[7654], series["count"]) == (50, "NaN", 10_000)
    assert len(points) <= 2 * buckets + 3
    width = -(-10_000 // buckets)
    values = [50 if n == 4321 else 1 / n for n in range(1, width + 1) if n != 7654]
    assert series["means"]["values"][0] == pytest.approx(sum(values) / len(values))


@pytest.mark.parametrize("table", ["runs", "series", "layers"])
def test_no_text_in_csv_is_a_formula(address, table):
    reply = ask(address, f"/api/{table}.csv", run=MARKUP)
    cells = [cell for row in csv.reader(io.StringIO(reply.body.decode())) for cell in row]
    assert not [each for each in cells if each.startswith("=")]
    assert {FORMULA, MARKUP} <= set(map(restored, cells))


def test_csv_has_every_point(address):
    reply = ask(address, "/api/series.csv", run="sweep/spiked", name="loss")
    rows = list(csv.DictReader(io.StringIO(reply.body.decode())))
    assert [int(each["step"]) for each in rows] == list(range(1, 10_001))
    assert (float(rows[2]["value"]), rows[7653]["value"]) == (1 / 3, "nan")


@pytest.mark.parametrize(
    ("path", "query", "status", "words"),
    [
        ("series", {}, 400, "name is missing"),
        ("series", {"name": "los"}, 404, "did you mean 'loss'"),
        ("series", {"name": "loss", "buckets": 10_001}, 400, "from 1 to 10,000"),
        ("series", {"name": "loss", "first": 5, "last": 4}, 400, "last must be"),
        ("series.csv", {"name": "los"}, 404, "no series"),
        ("layers", {"worker": "9" * 5000}, 400, "worker must be"),
        ("item", {"id": 10**6}, 404, "no item"),
        ("nothing", {}, 404, "nothing at this address"),
    ],
)
def test_a_bad_request_is_explained(address, path, query, status, words):
    reply = ask(address, f"/api/{path}", run="conv", **query)
    assert reply.status == status
    assert words in reply.json()["error"]


def test_no_mixture_of_parameters_breaks_the_server(address):
    rng = random.Random(0)
    names = [
        "worker",
        "name",
        "split",
        "kind",
        "id",
        "buckets",
        "first",
        "last",
        "most",
        "layer",
        "curves",
    ]
    values = ["", "0", "1", "-1", "٣", "1e3", "\0", "loss", "logged", "stem", str(2**63), "9" * 18]
    paths = [
        "run",
        "series",
        "layers",
        "histograms",
        "items",
        "item",
        "findings",
        "series.csv",
        "layers.csv",
    ]
    for _ in range(200):
        query = {"name": "loss"} | {each: rng.choice(values) for each in rng.sample(names, 2)}
        reply = ask(address, f"/api/{rng.choice(paths)}", run="conv", **query)
        assert reply.status in (200, 400, 404), query


def test_requests_are_limited_in_size_and_only_read(address):
    assert ask(address, "/api/run", run="x" * 9000).status == 400
    assert ask(address, "/api/runs", headers={"Padding": "x" * 17_000}).status == 400
    assert ask(address, "/api/runs", headers={f"N{n}": "x" for n in range(70)}).status == 400
    assert ask(address, "/api/runs", body=b"x").status == 413
    assert ask(address, "/api/runs", method="DELETE").status == 405


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1234", 200),
        ("[::1]", 200),
        ("site.test", 403),
        ("localhost.site.test", 403),
        ("127.0.0.1.site.test", 403),
        ("localhost@site.test", 403),
        ("", 403),
    ],
)
def test_the_host_header_must_name_loopback(address, host, status):
    for path in ("/", "/api/runs"):
        assert ask(address, path, headers={"Host": host}).status == status


def test_any_other_address_gets_a_token():
    assert Access.at("127.0.0.1").token is None
    first, second = Access.at("0.0.0.0"), Access.at("::")
    assert first.allows_token(first.token)
    assert not any(map(first.allows_token, ["", "é", second.token]))


def test_a_token_is_taken_from_the_address_a_header_or_its_cookie(tmp_path):
    (file := tmp_path / "token").write_text(f"{TOKEN}\n")
    with serving(tmp_path, "--token-file", file) as address:
        assert address.endswith(f"/?token={TOKEN}")
        for path in ("/", "/api/runs", "/static/main.js"):
            assert ask(address, path).status == ask(address, path, token=TOKEN[:-1]).status == 401
        cookie = ask(address, "/", token=TOKEN).headers["Set-Cookie"]
        assert "HttpOnly" in cookie
        for headers in ({"Cookie": cookie.split(";")[0]}, {"Authorization": f"Bearer {TOKEN}"}):
            assert ask(address, "/api/runs", headers=headers).status == 200


def test_no_path_leads_outside_and_odd_files_harm_no_other_run(root, tmp_path):
    outside, inside = tmp_path / "outside", tmp_path / "inside"
    shutil.copytree(root / "pair", outside)
    for name in ("good", "log", "swapped", "facts", os.fsdecode(b"caf\xe9")):
        shutil.copytree(outside, inside / name)
    for name in ("file", "pipe", "loop"):
        (inside / name).mkdir()
    (inside / "folder").symlink_to(outside)
    (inside / "file" / "run.db").symlink_to(outside / "run.db")
    (inside / "loop" / "run.db").symlink_to("run.db")
    (inside / "log" / "run.db-wal").symlink_to(outside / "run.db")
    os.mkfifo(inside / "pipe" / "run.db")
    with closing(sqlite3.connect(inside / "facts" / "run.db")) as db, db:
        db.execute("UPDATE facts SET value = '[]' WHERE name = 'started'")
    with serving(inside) as address:
        runs = listed(address)
        assert {x for x in runs if "problem" not in runs[x]} == {"good", "swapped", "caf?"}
        shutil.rmtree(inside / "swapped")
        (inside / "swapped").symlink_to(outside)
        for run in ("../outside", outside, "good/../../outside", "folder", "file", "swapped"):
            assert ask(address, "/api/series", run=run, name="loss").status in (404, 422)
        for path in ("/static/../_server.py", "/static/%2e%2e/_server.py", "/good/run.db"):
            assert ask(address, path).status == 404


def test_reading_changes_no_file(address, root):
    def state():
        return {each.name: each.read_bytes() for each in (root / "conv").iterdir()}

    before = state()
    for path in ("run", "layers", "items", "findings", "series.csv"):
        assert ask(address, f"/api/{path}", run="conv").status == 200
    assert state() == before


@pytest.mark.parametrize("limit", ["MOST_RUNS", "MOST_ENTRIES"])
def test_a_search_that_was_cut_short_says_so(root, monkeypatch, limit):
    assert Catalog(root).listing().is_complete
    monkeypatch.setattr(_catalog, limit, 3)
    assert not Catalog(root).listing().is_complete


def test_plotly_is_sent_once(address):
    first = ask(address, "/static/plotly.js")
    assert b"Copyright" in first.body[:200]
    assert len(first.body) < len(_plotly.whole()) / 3
    again = ask(address, "/static/plotly.js", headers={"If-None-Match": first.headers["ETag"]})
    assert (again.status, again.body) == (304, b"")


def test_plotly_keeps_the_modules_that_lines_call_or_else_all():
    kinds = ",".join(["bar()"] * 40)
    head, tail = "var P=(()=>{var M=x=>x;", "return main();})();"
    used = "var a=M(()=>{});var z,es=E(()=>{});var core=M(()=>{[...es()]});"
    script = (
        f"{head}var bar=M(()=>{{a()}});{used}var main=M(()=>{{core().register([{kinds}])}});{tail}"
    )
    cut = _plotly.for_lines(script.encode()).decode()
    assert cut.endswith(f"\n{head}{used}var main=M(()=>{{core().register([])}});{tail}")
    for word in ("register", "return", "var main"):
        other = script.replace(word, "else").encode()
        assert _plotly.for_lines(other) == other
